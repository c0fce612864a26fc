// Makes elements. Text only ever becomes text nodes, so nothing in a log can be markup.

export const $ = (selector) => document.querySelector(selector);

const drawnFrom = new WeakMap();
const resizeObservers = new WeakMap();

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export const h = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A button with no frame. If its content is a sign, `label` says what it does.
export const quietButton = (content, onclick, { label, kind = "", ...attributes } = {}) =>
  h(
    "button",
    { type: "button", class: `quiet ${kind}`, title: label, "aria-label": label, onclick, ...attributes },
    content,
  );

export const banner = (kind, ...content) =>
  h("div", { class: `banner ${kind}`, role: kind === "error" && "alert" }, content);

export const nothing = (...content) => h("p", { class: "nothing" }, content);

// Says whether an element's inputs differ from those that it was last drawn from.
export function hasChanged(element, inputs) {
  const last = drawnFrom.get(element);
  drawnFrom.set(element, inputs);
  return last?.length !== inputs.length || inputs.some((input, place) => input !== last[place]);
}

// Fills an element anew only if its inputs have changed, so that what is open or selected in it stays.
// It says whether it did. The focus goes back to the control with the same label.
export function refill(element, inputs, contents) {
  if (!hasChanged(element, inputs)) return false;
  const label = element.contains(document.activeElement) && document.activeElement.getAttribute("aria-label");
  fill(element, contents());
  if (label) element.querySelector(`[aria-label="${CSS.escape(label)}"]`)?.focus({ preventScroll: true });
  return true;
}

// Gives an element a child for each key, and leaves those that it has, since a button in one may be half clicked.
export function keepChildren(element, keys, childOf) {
  for (const child of [...element.children]) if (!keys.includes(child.dataset.key)) child.remove();
  for (const [place, key] of keys.entries()) {
    if (element.children[place]?.dataset.key === key) continue;
    element.insertBefore(childOf(place), element.children[place] ?? null).dataset.key = key;
  }
}

// A table, whose `headings` and rows are lists of contents. The columns in `numeric` align right.
// On a narrow screen, one that `stacks` shows each row as a block, with a heading beside each number.
export function table(headings, rows, { numeric = [], stacks = false } = {}) {
  const attributes = (place) =>
    numeric.includes(place) ? { class: "number", "data-label": stacks && headings[place] } : {};
  const cells = (tag, row) => row.map((cell, place) => h(tag, attributes(place), cell));
  const head = h("thead", {}, h("tr", {}, cells("th", headings)));
  const body = h(
    "tbody",
    {},
    rows.map((row) => h("tr", {}, cells("td", row))),
  );
  return h("div", { class: "scroll" }, h("table", { class: stacks && "stacks" }, head, body));
}

// Draws now, and whenever the element's width changes.
export function drawToWidth(element, draw) {
  let width;
  const redraw = () => {
    if (!element.clientWidth || element.clientWidth === width) return;
    width = element.clientWidth;
    draw(width);
  };
  resizeObservers.get(element)?.disconnect();
  const observer = new ResizeObserver(redraw);
  observer.observe(element);
  resizeObservers.set(element, observer);
  redraw();
}
