// The chart's controls: which group, kind and columns are drawn, the zoom, and the exact values under the pointer.

import { button, byId, element, setOptions } from "./dom.js";
import { draw, resize, zoom } from "./plot.js";
import { alike, findSeries } from "./series.js";

// Plotly makes an SVG element of each candle and bar, and slows with their number.
const MOST_CANDLES = 3000;
const MOST_BARS = 100;
const MOST_GROUPS = 1000;
/** The colours that theme.css has for lines. */
const SHADES = 8;
const ZOOMS = [["Earlier", "‹", 1, -0.25], ["Later", "›", 1, 0.25], ["Zoom out", "−", 2], ["Zoom in", "+", 0.5], ["Show all", "All"]];

export class Chart {
  #series;
  #columns;
  #shown;

  constructor() {
    byId("chart-group").addEventListener("change", () => this.#chooseGroup());
    byId("chart-kind").addEventListener("change", () => this.#chooseKind());
    byId("zoom").append(...ZOOMS.map(([name, sign, ...move]) => (
      button(sign, () => zoom(byId("plot"), ...move), { class: "quiet", "aria-label": name, title: name })
    )));
    new ResizeObserver(() => resize(byId("plot"))).observe(byId("plot"));
  }

  async show(result, keyNames = []) {
    const series = findSeries(result, keyNames);
    this.#series = series && (series.time || result.rows.length <= MOST_BARS) ? series : null;
    this.#columns = result.columns;
    byId("chart").hidden = !this.#series;
    if (!this.#series) return;
    const keys = [...series.groups.keys()].slice(0, MOST_GROUPS);
    setOptions(byId("chart-group"), keys);
    if (keys.length > 1 && keys.length <= SHADES) byId("chart-group").append(element("option", { class: "all" }, "All groups"));
    byId("chart-group").hidden = keys.length === 1 && keys[0] === "";
    await this.#chooseGroup();
  }

  /** The rows of each group that is drawn. */
  get #groups() {
    const [chosen] = byId("chart-group").selectedOptions;
    const { groups } = this.#series;
    return chosen.className === "all" ? [...groups] : [[chosen.value, groups.get(chosen.value)]];
  }

  get #candle() {
    return byId("chart-kind").value === "Candles" ? this.#series.candle : undefined;
  }

  #chooseGroup() {
    const { time, candle } = this.#series;
    const [[, rows], another] = this.#groups;
    const hasCandles = candle && !another && rows.length <= MOST_CANDLES;
    setOptions(byId("chart-kind"), [...(hasCandles ? ["Candles"] : []), time ? "Lines" : "Bars"]);
    return this.#chooseKind();
  }

  #chooseKind() {
    const { numbers, volume, candle } = this.#series;
    const [[, rows], another] = this.#groups;
    const others = numbers.filter((column) => column !== volume && !candle?.includes(column));
    const prices = alike([...(candle?.slice(3) ?? []), ...others], rows);
    this.#shown = new Set(another ? prices.slice(0, 1) : [...prices, volume]);
    return this.redraw();
  }

  async redraw() {
    if (!this.#series) return;
    const [series, groups, candle] = [this.#series, this.#groups, this.#candle];
    const isOverlay = groups.length > 1;
    const offered = series.numbers.filter((column) => !candle?.includes(column));
    const shadeOf = (column) => (column === series.volume || isOverlay ? "muted" : `line-${offered.indexOf(column) % SHADES}`);
    const volume = !isOverlay && this.#shown.has(series.volume) ? series.volume : undefined;
    const lines = offered.filter((column) => this.#shown.has(column) && column !== volume).flatMap((column) => (
      groups.map(([, rows], place) => ({ column, rows, shade: isOverlay ? `line-${place}` : shadeOf(column) }))
    ));
    const toggles = offered.map((column) => this.#toggle(column, shadeOf(column)));
    const keys = isOverlay ? groups.map(([key], place) => swatch(element("span", {}, key), `line-${place}`)) : [];
    const focused = [...byId("legend").children].indexOf(document.activeElement);
    byId("legend").replaceChildren(...toggles, ...keys);
    toggles[focused]?.focus();

    const rows = groups.map(([, rows]) => rows).reduce((most, rows) => (rows.length > most.length ? rows : most));
    this.#readOut(rows.at(-1));
    await draw(byId("plot"), { ...series, candle, volume, lines, rows }, (row) => this.#readOut(row));
  }

  #toggle(column, shade) {
    const flip = () => {
      if (!this.#shown.delete(column)) this.#shown.add(column);
      this.redraw();
    };
    return swatch(button(column.name, flip, { class: "quiet", "aria-pressed": String(this.#shown.has(column)) }), shade);
  }

  #readOut(row) {
    const pair = ({ name }, place) => element("span", {}, `${name} `, element("b", {}, String(row[place] ?? "")));
    byId("readout").replaceChildren(...this.#columns.map(pair));
  }
}

function swatch(label, shade) {
  label.style.setProperty("--swatch", `var(--${shade})`);
  return label;
}
