// An API's arguments as a form.

import { APIS } from "./apis.js";
import { byId, element } from "./dom.js";
import { Field } from "./field.js";

export class Form {
  /** `onEdit` is given an argument's name and its new value. */
  constructor(api, onEdit) {
    const make = (fields) => fields.map((field) => new Field(field, (value) => onEdit(field[0], value)));
    const grid = (fields) => element("div", { class: "fields" }, ...fields.map((field) => field.element));
    const main = make(APIS.get(api).main);
    this.more = make(APIS.get(api).more);
    this.fields = [...main, ...this.more];
    this.summary = element("summary");
    this.details = element("details", {}, this.summary, grid(this.more));
    byId("fields").replaceChildren(grid(main), this.details);
  }

  show(request) {
    for (const field of this.fields) field.show(request.get(field.name));
    this.summarise(request);
  }

  /** Names the arguments that are given but folded away. */
  summarise(request) {
    const given = this.more.map((field) => field.name).filter((name) => request.has(name));
    this.summary.textContent = `More arguments${given.length ? `: ${given.join(", ")}` : ""}`;
  }

  /** Goes to the first field whose text cannot be read, and says whether there is one. */
  goToUnreadable() {
    const field = this.fields.find((field) => !field.isReadable);
    if (field) this.#goTo(field);
    return field !== undefined;
  }

  clearErrors() {
    for (const field of this.fields) if (field.isReadable) field.blame("");
  }

  /** Shows a refusal at its field, and says whether it has one. A refusal begins with its argument, or says it is needed. */
  blame(message) {
    const names = [/^\w+ needs (\w+)/, /^(\w+)/].map((pattern) => pattern.exec(message)?.[1]);
    const field = names.map((name) => this.fields.find((field) => field.name === name)).find(Boolean);
    if (!field) return false;
    field.blame(message.replace(`${field.name}: `, ""));
    this.#goTo(field);
    return true;
  }

  #goTo(field) {
    this.details.open ||= this.more.includes(field);
    // Someone who is editing the JSON keeps their place.
    if (document.activeElement === byId("json")) field.element.scrollIntoView({ block: "nearest" });
    else field.control.focus();
  }
}
