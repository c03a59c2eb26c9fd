// Puts the console's parts together.

import { APIS, tableOf } from "./apis.js";
import { byId, tabs } from "./dom.js";
import { Editor } from "./editor.js";
import { inline } from "./json.js";
import { Log } from "./log.js";
import { loadPlotly } from "./plot.js";
import { Result } from "./result.js";
import { starter } from "./starters.js";
import { Tables } from "./tables.js";
import { followTheme } from "./theme.js";
import { followToken } from "./token.js";

/** What was last written for each API, so that a look at another loses nothing. */
const drafts = new Map();
let opening;

const tables = new Tables((table) => {
  drafts.clear();
  showView("Query");
  openStarter(editor.api, table);
});
const editor = new Editor({ onApi: openApi, onRun: run, onEdit: (request) => tables.suggestFrom(tables.named(tableOf(request))) });
const result = new Result((message) => editor.blame(message));
const log = new Log((api, json) => {
  showView("Query");
  editor.open(api, json);
});
const markView = tabs(byId("views"), ["Query", "Log"], showView);

function showView(name) {
  markView(name);
  byId("query-view").hidden = name !== "Query";
  byId("log-view").hidden = name !== "Log";
  if (name === "Log") log.load();
}

function run() {
  const [api, request] = [editor.api, new Map(editor.request)];
  const keys = [tables.named(tableOf(request))?.id, request.get("groupBy"), request.get("grouping")].flat();
  editor.clearErrors();
  history.replaceState(null, "", `#${new URLSearchParams({ api, request: inline(request) })}`);
  result.run({ api, request, keys });
}

function open(api, json) {
  editor.open(api, json);
  editor.submit();
}

function openApi(api) {
  drafts.set(editor.api, byId("json").value);
  opening = undefined;
  if (drafts.has(api)) editor.open(api, drafts.get(api));
  else openStarter(api, tables.named(tableOf(editor.request)));
}

async function openStarter(api, table = firstTable()) {
  if (!table) return editor.open(api, "{}");
  const mine = (opening = {});
  const [id] = await tables.ids(table);
  if (opening === mine) open(api, JSON.stringify(starter(api, table, id, tables.ofTicks)));
}

function firstTable() {
  return tables.ofTicks.find((table) => /^trade/i.test(table.name)) ?? tables.ofTicks[0];
}

/** Opens the request in the page's address, so that a reload or a link shows the same answer. */
function openAddress() {
  const linked = new URLSearchParams(location.hash.slice(1));
  if (APIS.has(linked.get("api"))) open(linked.get("api"), linked.get("request") ?? "{}");
  else openStarter(editor.api);
}

async function connect() {
  if (await tables.load()) openAddress();
}

followTheme(() => result.chart.redraw());
followToken(connect);
addEventListener("hashchange", openAddress);
byId("tables-refresh").addEventListener("click", () => tables.load());
editor.open("getStats", "{}");
connect();
loadPlotly();
