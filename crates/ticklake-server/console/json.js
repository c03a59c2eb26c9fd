// JSON that keeps what `JSON.parse` loses: a number's digits, since a long may not fit in a double, and the order of keys
// that look like integers. An object is a Map, and a number is a Numeral.

export class Numeral {
  constructor(digits) {
    this.digits = String(digits);
  }

  toString() {
    return this.digits;
  }
}

// In valid JSON, commas and colons say nothing that the other tokens do not.
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}]+/g;
const WORDS = new Map([["true", true], ["false", false], ["null", null]]);

/** Reads a user's JSON, or throws the browser's account of what is wrong with it. */
export function parse(text) {
  JSON.parse(text);
  return parseValid(text);
}

export function parseValid(text) {
  const tokens = text.match(TOKEN);
  let next = 0;
  const read = () => {
    const token = tokens[next++];
    if (token[0] === '"') return token.includes("\\") ? JSON.parse(token) : token.slice(1, -1);
    if (token !== "[" && token !== "{") return WORDS.has(token) ? WORDS.get(token) : new Numeral(token);
    const nested = token === "[" ? [] : new Map();
    while (tokens[next] !== "]" && tokens[next] !== "}") {
      if (token === "[") nested.push(read());
      else nested.set(read(), read());
    }
    next++;
    return nested;
  };
  return read();
}

/** A value on one line. `spell` gives another language's words for true, false and null. */
export function inline(value, spell = String) {
  const show = (item) => inline(item, spell);
  if (value instanceof Map) return `{${[...value].map(([key, item]) => `${show(key)}: ${show(item)}`).join(", ")}}`;
  if (Array.isArray(value)) return `[${value.map(show).join(", ")}]`;
  if (value instanceof Numeral) return value.digits;
  return typeof value === "string" ? JSON.stringify(value) : spell(value);
}

/** A request, with a line for each argument, and more lines for a long list. */
export function lines(request, indent = "  ", spell = String) {
  const WIDTH = 44;
  const members = [...request].map(([key, value]) => {
    const start = `\n${indent}${inline(key)}: `;
    if (!Array.isArray(value)) return start + inline(value, spell);
    const filled = [`${start}[`];
    value.map((item) => inline(item, spell)).forEach((item, place) => {
      if (place > 0 && filled.at(-1).length + item.length > WIDTH) filled.push(`,\n${indent}${indent}${item}`);
      else filled[filled.length - 1] += place > 0 ? `, ${item}` : item;
    });
    return `${filled.join("")}]`;
  });
  return `{${members.join(",")}\n}`;
}
