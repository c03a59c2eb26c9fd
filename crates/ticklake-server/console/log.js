// The server's log of calls, newest first.

import { APIS } from "./apis.js";
import { byId, counted } from "./dom.js";
import { Grid } from "./grid.js";
import { Numeral } from "./json.js";
import { query } from "./server.js";
import { toMilliseconds } from "./series.js";

const SHOWN = ["querynumber", "starttime", "ms", "api", "outcome", "request", "error", "protocol", "address", "user"];

const microseconds = (time) => toMilliseconds(time) * 1000 + Number(time.slice(23, 26));

export class Log {
  /** `onChoice` is given the API and the JSON of a logged request. */
  constructor(onChoice) {
    this.grid = new Grid(byId("log"), (row) => {
      const [api, request] = ["api", "request"].map((name) => row[SHOWN.indexOf(name)]);
      if (APIS.has(api)) onChoice(api, request);
    });
    byId("log-refresh").addEventListener("click", () => this.load());
  }

  async load() {
    try {
      const { columns, rows } = await query("log", new Map(), { mostRows: Infinity });
      const calls = rows.reverse().map((row) => {
        const call = Object.fromEntries(columns.map(({ name }, place) => [name, row[place]]));
        call.ms = new Numeral(((microseconds(call.endtime) - microseconds(call.starttime)) / 1000).toFixed(1));
        return SHOWN.map((name) => call[name]);
      });
      this.grid.show({ columns: SHOWN.map((name) => ({ name })), rows: calls });
      byId("log-status").textContent = `${counted(calls.length, "call")}, newest first, in UTC. Choose one to edit its request.`;
    } catch (error) {
      byId("log-status").textContent = error.message;
    }
  }
}
