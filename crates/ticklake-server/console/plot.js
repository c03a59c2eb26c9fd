// Drawing with Plotly. It reads a subset of HTML in labels, so the legend and the readout are the page's own, and the only
// user's text that it is given, the names of bars, is escaped.

import { element } from "./dom.js";
import { findGaps, toFloat, toMilliseconds } from "./series.js";

/** Each bar is an SVG element. Beyond this many, volumes are drawn as one outline. */
const MOST_BARS = 1000;

let loading;

/** Plotly is large, so the page works before it has come. */
export function loadPlotly() {
  loading ??= new Promise((load, error) => {
    document.head.append(element("script", { src: "console/plotly.js", load, error }));
  });
  return loading;
}

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

const escaped = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const axisTime = (milliseconds) => new Date(milliseconds).toISOString().slice(0, 23);

function traces({ time, candle, volume, lines, rows }) {
  const of = (rows) => ({
    rows,
    x: rows.map((row, place) => (time ? time.cellOf(row).slice(0, 23) : place)),
    hoverinfo: "none",
  });
  const values = (column, from = rows) => from.map((row) => toFloat(column.cellOf(row)));
  const all = lines.map(({ column, rows, shade }) => ({
    ...of(rows),
    y: values(column, rows),
    ...(time ? { type: "scatter", mode: rows.length > 1 ? "lines" : "markers" } : { type: "bar" }),
    line: { color: colour(shade), width: 1.4 },
    marker: { color: colour(shade) },
  }));
  if (candle) {
    const [open, high, low, close] = candle.map((column) => values(column));
    const side = (name) => ({ fillcolor: colour(name), line: { color: colour(name), width: 1 } });
    all.unshift({ ...of(rows), type: "candlestick", open, high, low, close, increasing: side("up"), decreasing: side("down") });
  }
  if (volume) {
    const direction = (place) => (all[0].close[place] >= all[0].open[place] ? "up" : "down");
    const color = candle ? rows.map((_, place) => colour(direction(place))) : colour("muted");
    const shape = rows.length > MOST_BARS || !candle
      ? { type: "scatter", mode: "lines", fill: "tozeroy", line: { shape: "hvh", width: 1, color: colour("muted") } }
      : { type: "bar", marker: { color } };
    all.push({ ...of(rows), ...shape, y: values(volume), yaxis: "y2", opacity: 0.45 });
  }
  return all;
}

/** Plotly's own labels crowd at a gap, so across one they are put on evenly spaced rows. */
function timeLabels(times, hasGap) {
  const stride = Math.ceil(times.length / 8);
  const tickvals = times.filter((_, place) => place % stride === stride >> 1);
  const isDaily = tickvals.every((time) => time.length === 10 || time.endsWith("T00:00:00.000"));
  const tickformat = isDaily ? "%b %-d, %Y" : "%H:%M<br>%b %-d";
  return hasGap ? { tickmode: "array", tickvals, tickformat } : { tickmode: "auto", tickvals: null, tickformat: "" };
}

function layout({ time, volume, rows, keyOf }) {
  const axis = { gridcolor: colour("faint"), linecolor: colour("border"), zeroline: false, automargin: true };
  const upright = { ...axis, side: "right", fixedrange: true, nticks: 6, exponentformat: "e", minexponent: 8 };
  const gaps = time ? findGaps(rows.map((row) => toMilliseconds(time.cellOf(row)))) : [];
  const along = time
    ? {
      type: "date",
      rangebreaks: gaps.map((gap) => ({ bounds: gap.map(axisTime) })),
      ...timeLabels(rows.map((row) => time.cellOf(row).slice(0, 23)), gaps.length > 0),
      showspikes: true, spikemode: "across", spikethickness: -1, spikedash: "dot", spikecolor: colour("muted"),
    }
    : { tickvals: rows.map((_, place) => place), ticktext: rows.map((row) => escaped(keyOf(row))), showgrid: false };
  return {
    xaxis: { ...axis, ...along, anchor: volume ? "y2" : "y", rangeslider: { visible: false } },
    yaxis: { ...upright, domain: [volume ? 0.25 : 0, 1] },
    yaxis2: { ...upright, domain: [0, 0.2], nticks: 3, rangemode: "tozero", tickformat: "~s" },
    margin: { t: 6, r: 56, b: 24, l: 14 },
    font: { family: colour("sans"), size: 11, color: colour("muted") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    showlegend: false,
    bargap: time ? 0.2 : 0.5,
    hovermode: "x",
    hoverdistance: 200,
  };
}

/** `figure` has `rows`, `lines` of `{ column, rows, shade }`, and perhaps `time`, `candle` and `volume` columns. */
export async function draw(host, figure, onHover) {
  await loadPlotly();
  const settings = { displayModeBar: false, showTips: false, scrollZoom: true, doubleClick: "autosize", showAxisRangeEntryBoxes: false };
  await Plotly.newPlot(host, traces(figure), layout(figure), settings);
  host.on("plotly_hover", ({ points: [point] }) => onHover(point.data.rows[point.pointNumber]));
  host.on("plotly_relayout", (change) => {
    if (figure.time && Object.keys(change).some((key) => /^xaxis\.(auto)?range/.test(key))) fitToView(host);
  });
}

/** Plotly would keep the whole result's range of prices and labels of times, however few of them are in view. */
function fitToView(host) {
  const [from, to] = host.layout.xaxis.range.map((time) => String(time).replace(" ", "T"));
  let [low, high] = [Infinity, -Infinity];
  for (const trace of host.data.filter((trace) => !trace.yaxis)) {
    trace.x.forEach((time, place) => {
      if (time < from || time > to) return;
      low = Math.min(low, (trace.low ?? trace.y)[place] ?? low);
      high = Math.max(high, (trace.high ?? trace.y)[place] ?? high);
    });
  }
  const margin = (high - low) / 20;
  const hasGap = host.layout.xaxis.rangebreaks?.some(({ bounds }) => bounds[0] < to && bounds[1] > from);
  const labels = timeLabels(host.data[0]?.x.filter((time) => time >= from && time <= to) ?? [], hasGap);
  Plotly.relayout(host, {
    ...Object.fromEntries(Object.entries(labels).map(([name, value]) => [`xaxis.${name}`, value])),
    ...(margin > 0 && { "yaxis.range": [low - margin, high + margin] }),
  });
}

/** Scales the axis about its middle, and moves it by a share of its length. With no scale, shows everything. */
export function zoom(host, scale, shift = 0) {
  if (!scale) return Plotly.relayout(host, { "xaxis.autorange": true });
  const { type, range } = host.layout.xaxis;
  const [from, to] = range.map((end) => (type === "date" ? toMilliseconds(end.replace(" ", "T")) : end));
  const [middle, half] = [(from + to) / 2 + shift * (to - from), (scale * (to - from)) / 2];
  return Plotly.relayout(host, { "xaxis.range": [middle - half, middle + half].map(type === "date" ? axisTime : Number) });
}

export function resize(host) {
  if (host.data && host.offsetParent) Plotly.Plots.resize(host);
}
