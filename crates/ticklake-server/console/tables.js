// The list of tables, and what the form suggests from them.

import { button, byId, counted, element, setOptions } from "./dom.js";
import { parse } from "./json.js";
import { listTables, query } from "./server.js";
import { lastDate } from "./starters.js";

const MOST_SUGGESTIONS = 500;

function suggest(name, values) {
  const id = `suggested-${name}`;
  setOptions(byId(id) ?? document.body.appendChild(element("datalist", { id })), values);
}

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

export class Tables {
  all = [];
  #ids = new Map();
  #suggested;

  /** `onChoice` is given a table to query. */
  constructor(onChoice) {
    this.onChoice = onChoice;
    suggest("zones", ["UTC", ...Intl.supportedValuesOf("timeZone")]);
  }

  /** The tables that have ticks, as opposed to reference tables. */
  get ofTicks() {
    return this.all.filter((table) => table.time);
  }

  named(name) {
    return this.ofTicks.find((table) => table.name === name);
  }

  /** Says whether the server answered. */
  async load() {
    try {
      this.all = await listTables();
    } catch (error) {
      byId("tables").replaceChildren(element("p", { role: "alert" }, error.message));
      return false;
    }
    this.#ids.clear();
    this.#suggested = undefined;
    suggest("tables", this.ofTicks.map((table) => table.name));
    const none = element("p", {}, "There are none yet. Add one with ticklake ingest.");
    byId("tables").replaceChildren(...(this.all.length ? this.all.map((table) => this.#describe(table)) : [none]));
    return true;
  }

  /** The busiest ids of a table's last date, most ticks first. They are only a help, so a failure gives none. */
  ids(table) {
    if (!this.#ids.has(table)) {
      const count = { agg: { " ticks": "count i" }, sortCols: [" ticks", "desc"], limit: MOST_SUGGESTIONS };
      const request = parse(JSON.stringify({ table: table.name, ...lastDate(table), ...count }));
      this.#ids.set(table, query("getStats", request).then(({ rows }) => rows.map(([id]) => id).filter(Boolean), () => []));
    }
    return this.#ids.get(table);
  }

  async suggestFrom(table) {
    if (!table || table === this.#suggested) return;
    this.#suggested = table;
    suggest("columns", table.columns.map((column) => column.name));
    suggest("dates", table.dates.slice(-MOST_SUGGESTIONS).map((on) => on.date).reverse());
    const ids = await this.ids(table);
    if (table === this.#suggested) suggest("ids", ids);
  }

  #describe(table) {
    const columns = table.columns.flatMap(({ name, type }) => {
      const role = ["time", "id"].filter((role) => table[role] === name).map((role) => element("mark", {}, role));
      return [element("dt", {}, name, ...role), element("dd", {}, type)];
    });
    const [first, last] = [table.dates[0]?.date, table.dates.at(-1)?.date];
    const kind = table.source ? `Bars of ${table.source}` : table.time ? counted(table.dates.length, "date") : "Reference";
    // A SQL database does not tell its size.
    const sizes = table.rows > 0 && table.bytes === 0 ? [] : [size(table.bytes)];
    const isOpen = !table.source && this.all.filter((other) => !other.source).length <= 3;
    return element(
      "details",
      { open: isOpen && "" },
      element("summary", {}, table.name),
      element("p", {}, [counted(table.rows, "row"), ...sizes, kind].join(" · ")),
      element("p", {}, first === last ? first ?? "" : `${first} to ${last}`),
      element("p", { class: "error" }, table.fault ?? ""),
      element("dl", {}, ...columns),
      table.time ? button(`Query ${table.name}`, () => this.onChoice(table)) : "",
    );
  }
}
