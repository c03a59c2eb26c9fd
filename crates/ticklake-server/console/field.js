// One argument's control. Whatever a kind of field cannot spell plainly is shown, and may be typed, as JSON, so every
// value survives the trip from the request to the form and back.

import { element } from "./dom.js";
import { inline, parse } from "./json.js";

const LISTS = ["ids", "columns", "names", "analytics"];
const SUGGESTIONS = { table: "tables", ids: "ids", column: "columns", columns: "columns", time: "dates", zone: "zones" };

function read(text, kind) {
  const typed = text.trim();
  if (typed === "") return undefined;
  const isNumber = kind === "number" && /^-?(0|[1-9]\d*)(\.\d+)?$/.test(typed);
  const isFlag = kind === "flagOrText" && /^(true|false)$/.test(typed);
  if (isNumber || isFlag || Array.isArray(kind) || /^[[{"]/.test(typed)) return parse(typed);
  return LISTS.includes(kind) ? typed.split(",").map((name) => name.trim()).filter(Boolean) : typed;
}

function spell(value, kind) {
  if (value === undefined || value === null) return "";
  const plain = [value].flat().join(", ");
  const isSpelt = !Array.isArray(kind) && /^[^\s[{"].*$/.test(plain)
    && [value, [value]].some((meant) => inline(meant) === inline(read(plain, kind)));
  return isSpelt ? plain : inline(value);
}

export class Field {
  /** `onEdit` is given the new value, which is undefined if the field is empty. */
  constructor([name, kind, hint], onEdit) {
    Object.assign(this, { name, kind, isReadable: true });
    const id = `field-${name}`;
    const input = () => {
      try {
        const value = read(this.control.value, kind);
        this.isReadable = true;
        this.blame("");
        onEdit(value);
      } catch (error) {
        this.isReadable = false;
        this.blame(error.message);
      }
    };
    const attributes = { id, input, "aria-describedby": `${id}-error` };
    const list = SUGGESTIONS[kind] && `suggested-${SUGGESTIONS[kind]}`;
    this.control = Array.isArray(kind)
      ? element("select", attributes)
      : element("input", { ...attributes, list, placeholder: hint, spellcheck: "false", autocomplete: "off" });
    this.error = element("p", { id: `${id}-error`, class: "error", role: "alert" });
    const width = { long: "two", analytics: "all" }[kind] ?? "one";
    this.element = element("div", { class: `field ${width}` }, element("label", { for: id }, name), this.control, this.error);
  }

  show(value) {
    const text = spell(value, this.kind);
    if (Array.isArray(this.kind)) {
      const choices = new Set(["", ...this.kind.map((choice) => inline(choice)), text]);
      this.control.replaceChildren(...[...choices].map((json) => new Option(json.replace(/^"(\w+)"$/, "$1"), json)));
    }
    this.control.value = text;
    this.isReadable = true;
    this.blame("");
  }

  /** Shows what is wrong with this argument, or with "" that nothing is. */
  blame(message) {
    this.error.textContent = message;
    this.control.ariaInvalid = message !== "";
  }
}
