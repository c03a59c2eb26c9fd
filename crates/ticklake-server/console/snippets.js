// A request as a command or a program. Neither holds the token, since they get pasted and shared: both read it from the
// environment.

import { inline, lines } from "./json.js";
import { address } from "./server.js";
import { token } from "./token.js";

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function curl(api, request) {
  return [
    `curl -sS ${shellWord(`${address}/api/${api}`)}`,
    ...(token() ? ['-H "Authorization: Bearer $TICKLAKE_TOKEN"'] : []),
    "-H 'Content-Type: application/json'",
    `-d ${shellWord(lines(request))}`,
  ].join(" \\\n  ");
}

export function python(api, request) {
  const spell = (word) => ({ true: "True", false: "False", null: "None" })[word];
  return [
    ...(token() ? ["import os"] : []),
    "import ticklake",
    "",
    `db = ticklake.connect(${inline(address)}${token() ? ', token=os.environ["TICKLAKE_TOKEN"]' : ""})`,
    `result = db.query(${inline(api)}, ${lines(request, "    ", spell)})`,
  ].join("\n");
}
