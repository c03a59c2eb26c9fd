// Running a request, and showing or saving its answer.

import { Chart } from "./chart.js";
import { button, byId, counted, element } from "./dom.js";
import { Grid } from "./grid.js";
import { download, query, Refusal } from "./server.js";

/** How many rows are fetched at first, and how many if the user asks for more. The rest are for downloading. */
const [FIRST_ROWS, MOST_ROWS] = [10_000, 200_000];
const FORMATS = [
  ["CSV", "csv", "text/csv"],
  ["JSON", "json", "application/json"],
  ["Arrow", "arrows", "application/vnd.apache.arrow.stream"],
  ["Parquet", "parquet", "application/vnd.apache.parquet"],
];
const NOTHING = { columns: [], rows: [] };

export class Result {
  chart = new Chart();
  #grid = new Grid(byId("rows"));
  /** The call whose answer is shown: its `api` and `request`, and the `keys` that tell its series apart. */
  #call;
  #running;

  /** `onRefusal` is given the message for a request that the server finds fault with. */
  constructor(onRefusal) {
    this.onRefusal = onRefusal;
    byId("stop").addEventListener("click", () => this.#running.abort());
    byId("more-rows").textContent = `Show up to ${counted(MOST_ROWS, "row")}`;
    byId("more-rows").addEventListener("click", () => this.run(this.#call, MOST_ROWS));
    byId("downloads").append(...FORMATS.map((format) => button(format[0], () => this.#save(format))));
  }

  run(call, mostRows = FIRST_ROWS) {
    return this.#work("Running…", async (signal) => {
      const started = performance.now();
      let answer;
      try {
        answer = await query(call.api, call.request, { mostRows, signal });
      } catch (error) {
        // The last answer must not pass for this request's.
        if (!signal.aborted) await this.#show(undefined, NOTHING);
        throw error;
      }
      const rows = counted(answer.rows.length, "row");
      const took = `${Math.ceil(performance.now() - started).toLocaleString("en")} ms`;
      byId("more-rows").hidden = answer.isWhole || mostRows === MOST_ROWS;
      await this.#show(call, answer);
      return answer.isWhole ? `${rows} in ${took}` : `Only the first ${rows}, in ${took}. A download has them all.`;
    });
  }

  #show(call, answer) {
    this.#call = call;
    byId("downloads").hidden = !call;
    byId("more-rows").hidden ||= !call;
    // A query's description is a few lines of text, which a row of the grid would cut.
    const descriptions = answer.columns.map(({ name }) => name).join() === "proc,query" ? answer.rows : [];
    byId("descriptions").replaceChildren(...descriptions.flatMap(([proc, text]) => [element("dt", {}, proc), element("dd", {}, text)]));
    this.#grid.show(descriptions.length ? NOTHING : answer);
    return this.chart.show(answer, call?.keys);
  }

  #save([name, extension, mediaType]) {
    const [{ api, request }, status] = [this.#call, byId("status").textContent];
    return this.#work(`Downloading ${name}…`, async (signal) => {
      const href = URL.createObjectURL(await download(api, request, mediaType, signal));
      element("a", { href, download: `${api}.${extension}` }).click();
      URL.revokeObjectURL(href);
      return status;
    });
  }

  /** Does one thing at a time: a task stops the one before it. Its value becomes the status. */
  async #work(status, task) {
    this.#running?.abort();
    const running = (this.#running = new AbortController());
    const report = (status, isBusy, failure = "") => {
      byId("status").textContent = status;
      byId("failure").textContent = failure;
      byId("result").ariaBusy = isBusy;
      byId("stop").hidden = !isBusy;
    };
    report(status, true);
    try {
      const outcome = await task(running.signal);
      if (running === this.#running) report(outcome, false);
    } catch (error) {
      if (running !== this.#running) return;
      if (running.signal.aborted) return report("Stopped", false);
      if (!(error instanceof Refusal && error.status === 400)) return report("Failed", false, error.message);
      report("The request was refused.", false);
      this.onRefusal(error.message);
    }
  }
}
