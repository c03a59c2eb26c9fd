// A table that holds only the rows in view, so that scrolling costs the same for any number of them.

import { element } from "./dom.js";
import { Numeral } from "./json.js";

/** As in result.css. */
const ROW_HEIGHT = 26;
const SPARE_ROWS = 10;
const WIDEST = 64;

/** The digits after a number's point, and the point. */
const fractionLength = (cell) => (cell instanceof Numeral && /\.\d+$/.exec(cell.digits)?.[0].length) || 0;

/** The width of a column, and of its longest fraction, by which its points are lined up. */
function measure(name, place, rows) {
  let [whole, fraction, isNumeric] = [0, 0, false];
  for (const row of rows) {
    const cell = row[place] ?? "";
    const after = fractionLength(cell);
    whole = Math.max(whole, String(cell).length - after);
    fraction = Math.max(fraction, after);
    isNumeric ||= cell instanceof Numeral;
  }
  return { name, fraction, isNumeric, width: Math.min(Math.max(whole + fraction, name.length), WIDEST) };
}

export class Grid {
  #rows = [];
  #columns = [];
  #body = element("tbody");
  #extent = element("div");

  /** `onChoice`, if given, is called with a row that is clicked or entered. */
  constructor(viewport, onChoice) {
    Object.assign(this, { viewport, onChoice });
    viewport.addEventListener("scroll", () => this.#draw(), { passive: true });
    new ResizeObserver(() => this.#draw()).observe(viewport);
  }

  show({ columns, rows }) {
    this.#rows = rows;
    this.#columns = columns.map(({ name }, place) => measure(name, place, rows));
    this.#body.replaceChildren();
    const heads = this.#columns.map(({ name, isNumeric, width }) => {
      const head = element("th", { scope: "col", class: isNumeric && "number" }, name);
      head.style.width = `${width + 1}ch`;
      return head;
    });
    const header = element("thead", {}, element("tr", { "aria-rowindex": 1 }, ...heads, element("td")));
    this.#extent.replaceChildren(element("table", { "aria-rowcount": rows.length + 1 }, header, this.#body));
    this.#extent.style.height = `${(rows.length + 1) * ROW_HEIGHT}px`;
    this.viewport.replaceChildren(...(rows.length ? [this.#extent] : []));
    this.viewport.scrollTop = 0;
    this.#draw();
  }

  /** Rows that stay in view keep their elements, and with them any selection or focus. */
  #draw() {
    const { scrollTop, clientHeight } = this.viewport;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.min(this.#rows.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS);
    const body = this.#body;
    for (const line of [...body.children]) if (line.place < first || line.place >= end) line.remove();
    for (let place = (body.firstChild?.place ?? first) - 1; place >= first; place--) body.prepend(this.#line(place));
    for (let place = (body.lastChild?.place ?? first - 1) + 1; place < end; place++) body.append(this.#line(place));
    this.#extent.style.paddingTop = `${first * ROW_HEIGHT}px`;
  }

  #line(place) {
    const row = this.#rows[place];
    const cells = this.#columns.map(({ isNumeric, fraction, width }, column) => {
      const text = String(row[column] ?? "");
      const cell = element("td", { class: isNumeric && "number", title: text.length > width && text }, text);
      if (isNumeric) cell.style.setProperty("--shortfall", fraction - fractionLength(row[column]));
      return cell;
    });
    const choose = () => this.onChoice(row);
    const actions = this.onChoice && { tabindex: 0, click: choose, keydown: ({ key }) => key === "Enter" && choose() };
    const line = element("tr", { "aria-rowindex": place + 2, ...actions }, ...cells, element("td"));
    return Object.assign(line, { place });
  }
}
