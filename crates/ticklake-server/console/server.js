// Calls to the server that the page came from.

import { inline, parseValid } from "./json.js";
import { askForToken, token } from "./token.js";

/** Where the page is, which behind a proxy may be below the root. */
export const address = new URL(".", location.href).href.slice(0, -1);

/** The server's own account of why it did not answer. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function send(path, { accept = "application/json", ...options } = {}) {
  const headers = { Accept: accept, "Content-Type": "application/json" };
  if (token()) headers.Authorization = `Bearer ${token()}`;
  const reply = await fetch(`${address}/${path}`, { ...options, headers }).catch(explain("The server cannot be reached."));
  if (reply.ok) return reply;
  if (reply.status === 401) askForToken(token() ? "The server refused this token." : "");
  const envelope = await reply.json().catch(() => undefined);
  throw new Refusal(envelope?.header?.ai ?? `The server answered with status ${reply.status}.`, reply.status);
}

/** A handler that rewords a failure of the network, about which a browser says little. */
const explain = (message) => (error) => {
  throw error.name === "AbortError" ? error : new Error(message);
};
const cutShort = explain("The answer was cut short. The query log may say why.");

const post = (api, request, options) => send(`api/${api}`, { method: "POST", body: inline(request), ...options });

export async function listTables() {
  return (await (await send("tables")).json()).payload;
}

/**
 * An answer's columns, and at most `mostRows` of its rows. The server writes a row to a line, and computes only as it is
 * read, so hanging up after those lines spares it the rest.
 */
export async function query(api, request, { mostRows = 10_000, signal } = {}) {
  const reader = (await post(api, request, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  // The first line is the header's.
  let [text, lines, end] = ["", -1, 0];
  while (lines < mostRows) {
    const { value, done } = await reader.read().catch(cutShort);
    if (done) break;
    for (let at = value.indexOf("\n"); at >= 0 && lines < mostRows; at = value.indexOf("\n", at + 1)) {
      [lines, end] = [lines + 1, text.length + at];
    }
    text += value;
  }
  reader.cancel().catch(() => {});
  // This closes an answer that was cut after a row, and is ignored after a whole one.
  const envelope = parseValid(`${text.slice(0, end)}]}`);
  const columns = envelope.get("header").get("columns").map((column) => Object.fromEntries(column));
  const rows = envelope.get("payload").map((row) => [...row.values()]);
  return { columns, rows, isWhole: text[end - 1] !== "," };
}

export async function download(api, request, accept, signal) {
  return (await post(api, request, { accept, signal })).blob().catch(cutShort);
}
