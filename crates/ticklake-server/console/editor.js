// The request being written. Its form, its JSON and its code are views of one Map, and an edit of one redraws the others.

import { APIS } from "./apis.js";
import { byId, tabs } from "./dom.js";
import { Form } from "./form.js";
import { lines, parse } from "./json.js";
import { curl, python } from "./snippets.js";

const LANGUAGES = { JSON: null, curl, Python: python };

export class Editor {
  api;
  request = new Map();
  #form;
  #language = "JSON";
  #markApi;

  constructor({ onApi, onEdit, onRun }) {
    this.onEdit = onEdit;
    this.#markApi = tabs(byId("apis"), [...APIS.keys()], onApi);
    tabs(byId("languages"), Object.keys(LANGUAGES), (language) => {
      this.#language = language;
      this.showCode();
    });
    byId("json").addEventListener("input", () => this.#readJson());
    byId("copy").addEventListener("click", () => this.#copy());
    byId("request").addEventListener("submit", (event) => {
      event.preventDefault();
      if (byId("fields").disabled) byId("json").focus();
      else if (!this.#form.goToUnreadable()) onRun();
    });
    document.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || byId("query-view").hidden) return;
      event.preventDefault();
      this.submit();
    });
  }

  submit() {
    byId("request").requestSubmit();
  }

  open(api, json) {
    this.api = api;
    this.request = new Map();
    this.#markApi(api);
    this.#form = new Form(api, (name, value) => this.#set(name, value));
    byId("json").value = json;
    this.#readJson();
    if (!byId("fields").disabled) byId("json").value = lines(this.request);
  }

  clearErrors() {
    this.#form.clearErrors();
    this.#blameJson("");
  }

  /** Shows the server's refusal at its field, or else under the JSON. */
  blame(message) {
    if (!this.#form.blame(message)) this.#blameJson(message);
  }

  showCode() {
    const write = LANGUAGES[this.#language];
    byId("json").hidden = write !== null;
    byId("snippet").hidden = write === null;
    byId("snippet").value = write?.(this.api, this.request) ?? "";
    byId("copy").textContent = "Copy";
  }

  #set(name, value) {
    if (value === undefined) this.request.delete(name);
    else this.request.set(name, value);
    byId("json").value = lines(this.request);
    this.#changed();
  }

  /** While the JSON is broken the form is locked, since an edit there would overwrite what is being typed. */
  #readJson() {
    try {
      const request = parse(byId("json").value);
      if (!(request instanceof Map)) throw new SyntaxError("A request is an object, between { and }.");
      this.request = request;
    } catch (error) {
      byId("fields").disabled = true;
      return this.#blameJson(error.message);
    }
    byId("fields").disabled = false;
    this.#form.show(this.request);
    this.#changed();
  }

  #changed() {
    this.#blameJson("");
    this.#form.summarise(this.request);
    this.showCode();
    this.onEdit(this.request);
  }

  #blameJson(message) {
    byId("json-error").textContent = message;
    byId("json").ariaInvalid = message !== "";
  }

  async #copy() {
    const shown = byId(this.#language === "JSON" ? "json" : "snippet");
    try {
      await navigator.clipboard.writeText(shown.value);
      byId("copy").textContent = "Copied";
    } catch {
      // A page from another host has no clipboard without TLS.
      shown.select();
      byId("copy").textContent = "Press Ctrl+C";
    }
  }
}
