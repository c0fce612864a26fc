// A list of events: each with its time, its level, and a summary or the chosen columns. A click opens one.

import { fill, h, quiet } from "./dom.js";
import { columnButton, filterButtons } from "./filters.js";
import { clipped, indented, visible, whole, wrapping } from "./format.js";
import { addressOf, jsonOf, leavesOf, levelOf, ownCells, secondsOf, textOf, timeOf } from "./rows.js";
import { go, toggleColumn, view } from "./state.js";
import { zoneName } from "./times.js";

const SUMMARY_CHARACTERS = 700;
const MAX_SHOWN_CHARACTERS = 200000;
const LEADING_TIME = /^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| UTC)? /;

// The rows that are open, so that they stay so when their list is drawn again.
const opened = new WeakSet();

export const levelTag = (level) => level && h("span", { class: `level ${level}` }, level);

// The time and the level have columns of their own, and a line of text already holds the fields that were cut from it.
function summaryCells(row) {
  const isTime = (text) => text.length > 15 && text.length < 40 && Math.floor(Date.parse(text) / 1000) === Number(secondsOf(row));
  const message = row.get("message")?.text ?? "";
  const isRepeated = (name, { text }) =>
    (name !== "message" && LEADING_TIME.test(message) && message.includes(text) && !view.q.includes(name)) ||
    (name === "level" && text.toLowerCase() === levelOf(row)) ||
    isTime(text);
  const cells = ownCells(row).filter(([name], _, all) => name !== "_time" && (name !== "_raw" || all.length <= 2));
  const telling = cells.filter(([name, cell]) => !isRepeated(name, cell));
  return (telling.length ? telling : cells).sort(([a], [b]) => (b === "message") - (a === "message"));
}

function summaryOf(row, mark) {
  let room = SUMMARY_CHARACTERS;
  return summaryCells(row).map(([name, { text }]) => {
    if (room <= 0) return null;
    const shown = clipped(name === "message" && secondsOf(row) ? text.replace(LEADING_TIME, "") : text, room);
    room -= name.length + shown.length + 2;
    return [name !== "message" && name !== "_raw" && h("span", { class: "name" }, visible(name)), mark(shown), " "];
  });
}

function longText(text, mark) {
  const rest = text.length - MAX_SHOWN_CHARACTERS;
  return [mark(text.slice(0, MAX_SHOWN_CHARACTERS)), rest > 0 && h("small", {}, ` … ${whole(rest)} more characters are in the download`)];
}

function fieldsOf(row, mark) {
  const fields = leavesOf(row).map((leaf) => h(
    "div",
    {},
    h("dt", {}, wrapping(leaf.label)),
    h("dd", { class: `value ${leaf.kind}` }, longText(leaf.kind === "json" ? indented(leaf.text) : leaf.text, mark)),
    h("dd", { class: "tools" }, filterButtons(leaf), columnButton(leaf.path.join("."))),
  ));
  return h("dl", { class: "document" }, fields);
}

function detailOf(row, mark, width) {
  const body = h("div", {}, fieldsOf(row, mark));
  const flip = ({ target }) => {
    const isJson = target.ariaPressed !== "true";
    target.ariaPressed = String(isJson);
    fill(body, isJson ? h("pre", { class: "document" }, longText(indented(jsonOf(row)), mark)) : fieldsOf(row, mark));
  };
  const copy = async ({ target }) => {
    target.textContent = await navigator.clipboard.writeText(jsonOf(row)).then(() => "Copied", () => "The browser would not copy");
  };
  const actions = h(
    "p",
    { class: "actions" },
    addressOf(row) && quiet("Surrounding events", () => go({ around: addressOf(row) }), undefined, { class: "quiet around" }),
    quiet("JSON", flip, undefined, { class: "quiet as-json", "aria-pressed": "false" }),
    navigator.clipboard && quiet("Copy", copy),
  );
  return h("tr", { class: "detail" }, h("td", { colspan: width }, actions, body));
}

// The table's rows for one event: its line, and its fields if it is open.
export function eventLines(row, mark, { hasTimes, hasLevels }) {
  const level = levelOf(row);
  const opener = h("button", { class: "opener", "aria-label": "Fields of this event", "aria-expanded": String(opened.has(row)) });
  const chosen = view.columns.map((name) => {
    const text = textOf(row, name);
    return h("td", { class: "chosen", "data-label": visible(name) }, h("span", { class: "line" }, text === undefined ? h("small", {}, "–") : mark(clipped(text, SUMMARY_CHARACTERS))));
  });
  const line = h(
    "tr",
    { class: `event ${level ?? ""}` },
    h("td", { class: "tight" }, opener),
    hasTimes && h("td", { class: "tight" }, h("time", {}, timeOf(row) ?? "no time")),
    hasLevels && h("td", { class: "tight" }, levelTag(level)),
    chosen.length ? chosen : h("td", { class: "summary" }, h("span", { class: "line" }, summaryOf(row, mark))),
  );
  line.addEventListener("click", ({ target }) => {
    if (target !== opener && !getSelection().isCollapsed && line.contains(getSelection().anchorNode)) return;
    if (opened.delete(row)) line.nextElementSibling.remove();
    else line.after(detailOf(opened.add(row) && row, mark, line.cells.length));
    opener.ariaExpanded = String(opened.has(row));
  });
  return [line, opened.has(row) && detailOf(row, mark, line.cells.length)];
}

function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const openers = [...event.currentTarget.querySelectorAll(".opener")];
  if (!step || !openers.includes(event.target)) return;
  event.preventDefault();
  openers[openers.indexOf(event.target) + step]?.focus();
}

export const layoutOf = (rows) => ({ hasTimes: rows.some(secondsOf), hasLevels: rows.some(levelOf) });

export function eventTable(rows, mark, layout = layoutOf(rows)) {
  const chosen = view.columns.map((name) => h("th", {}, visible(name), quiet("×", () => toggleColumn(name), `Remove the column ${visible(name)}`)));
  const headings = [
    h("td"),
    layout.hasTimes && h("th", {}, `Time (${zoneName()})`),
    layout.hasLevels && h("th", {}, "Level"),
    chosen.length ? chosen : h("th", {}, "Event"),
  ];
  const body = h("tbody", { onkeydown: moveFocus }, rows.map((row) => eventLines(row, mark, layout)));
  return h("div", { class: "scroll" }, h("table", { class: "events" }, h("thead", {}, h("tr", {}, headings)), body));
}
