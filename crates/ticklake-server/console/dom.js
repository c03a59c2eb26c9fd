// Making elements. Strings only ever become text nodes or attribute values, so nothing from a database is read as markup.

export const byId = (id) => document.getElementById(id);

/** An element. A function among the attributes is a listener for that event, and `false` leaves an attribute out. */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== false && value !== undefined) made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

export const button = (label, click, attributes) => element("button", { type: "button", click, ...attributes }, label);

export function setOptions(list, values) {
  list.replaceChildren(...values.map((value) => new Option(value, value)));
}

/** Fills a tab list, whose tabs the arrow keys move between. Returns a function that marks one as chosen. */
export function tabs(list, names, onChoice) {
  const mark = (chosen) => {
    buttons.forEach((tab, place) => {
      tab.ariaSelected = names[place] === chosen;
      tab.tabIndex = names[place] === chosen ? 0 : -1;
    });
  };
  const buttons = names.map((name, place) => {
    const click = () => {
      mark(name);
      onChoice(name);
    };
    const keydown = ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      const next = step && buttons.at((place + step) % names.length);
      next?.focus();
      next?.click();
    };
    return button(name, click, { role: "tab", keydown });
  });
  list.append(...buttons);
  mark(names[0]);
  return mark;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
