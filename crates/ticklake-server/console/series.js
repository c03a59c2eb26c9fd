// What a result can be charted as. Only here do numbers become doubles and times lose their nanoseconds.

import { Numeral } from "./json.js";
import { isNumeric, isVolume } from "./starters.js";

const CANDLE_NAMES = [["first", "max", "min", "last"], ["open", "high", "low", "close"]];

export const toFloat = (cell) => (cell instanceof Numeral ? Number(cell.digits) : null);

/** A wall-clock time, counted as if it were UTC, so that the browser's own zone never moves it. */
export const toMilliseconds = (time) => Date.parse(time.length > 10 ? `${time.slice(0, 23)}Z` : time);

/** The four columns of a candle: firstBid, maxBid, minBid and lastBid, say. */
function findCandle(numbers) {
  const named = (name) => numbers.find((column) => column.name.toLowerCase() === name);
  for (const prefixes of CANDLE_NAMES) {
    for (const name of numbers.map((column) => column.name.toLowerCase())) {
      const candle = prefixes.map((prefix) => named(prefix + name.slice(prefixes[0].length)));
      if (candle.every(Boolean)) return candle;
    }
  }
}

/**
 * A result's parts, or null if it has nothing to chart. `groups` maps each key to its rows in time order, and `keyNames`
 * are the columns by which the request grouped.
 */
export function findSeries({ columns, rows }, keyNames) {
  const all = columns.map((column, place) => ({ ...column, cellOf: (row) => row[place] }));
  const time = all.find(({ type }) => type === "timestamp") ?? all.find(({ type }) => type === "date");
  const isKey = (column) => column !== time && keyNames.includes(column.name);
  const numbers = all.filter((column) => isNumeric(column) && !isKey(column));
  const keys = all.some(isKey) ? all.filter(isKey) : all.filter((column) => column !== time && !numbers.includes(column)).slice(0, 1);
  if (rows.length < 2 || numbers.length === 0 || (!time && keys.length === 0)) return null;

  const keyOf = (row) => keys.map((key) => String(key.cellOf(row) ?? "")).join(" · ");
  const timed = time ? rows.filter(time.cellOf) : [];
  timed.sort((a, b) => (time.cellOf(a) > time.cellOf(b)) - (time.cellOf(a) < time.cellOf(b)));
  const groups = new Map([...Map.groupBy(timed, keyOf)].sort(([a], [b]) => (a < b ? -1 : 1)));
  const isOverTime = groups.size < timed.length;
  const volume = isOverTime && numbers.length > 1 ? numbers.find(({ name }) => isVolume(name)) : undefined;
  return isOverTime
    ? { time, groups, numbers, volume, candle: findCandle(numbers), keyOf }
    : { groups: new Map([["", rows]]), numbers, keyOf };
}

/** The columns to show at first: those on about the scale of the first, since they share an axis. */
export function alike(columns, rows) {
  const scale = (column) => {
    const sizes = rows.slice(0, 200).map((row) => Math.abs(toFloat(column.cellOf(row)))).filter(Boolean);
    return sizes.sort((a, b) => a - b)[sizes.length >> 1];
  };
  return columns.filter((column, place) => place === 0 || Math.abs(scale(column) / scale(columns[0]) - 1) < 0.2);
}

/** The nights and weekends among ascending times, as pairs of times to cut out of the axis. */
export function findGaps(times) {
  const [HOUR, MOST_GAPS] = [3_600_000, 60];
  const steps = times.slice(1).map((time, place) => time - times[place]);
  const usual = steps.filter(Boolean).sort((a, b) => a - b);
  const step = usual[usual.length >> 1];
  const gaps = steps.flatMap((length, place) => (
    length > Math.max(2 * step, 4 * HOUR) ? [[times[place] + step / 2, times[place + 1] - step / 2]] : []
  ));
  return gaps.length <= MOST_GAPS ? gaps : [];
}
