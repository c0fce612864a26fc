// A list of events: each with its time, its level, and a summary or the chosen columns. A click opens one.

import { fill, h, quietButton } from "./dom.js";
import { columnButton, filterButtons } from "./filters.js";
import { clipped, indented, visible, whole, wrappableName } from "./format.js";
import { addressOf, jsonOf, leavesOf, levelOf, ownCells, secondsOf, textOf, timeOf } from "./rows.js";
import { go, state, toggleColumn, view } from "./state.js";
import { zoneName } from "./times.js";

const SUMMARY_CHARACTERS = 700;
const MAX_SHOWN_CHARACTERS = 200000;
const LEADING_TIME =
  /^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d| (?:UTC|GMT|[ECMP][SD]T|[CEW]ES?T))? /;
const UNIX_TIME = /^\d{10}(\d{3}){0,3}(\.\d+)?$/;

export const levelTag = (level) => level && h("span", { class: `level ${level}` }, level);

// Whether a text only spells the row's time, as a date or as a number since the epoch.
function isTimeOf(row, text) {
  const seconds = secondsOf(row);
  if (UNIX_TIME.test(text)) return text.slice(0, 10) === seconds;
  return text.length > 15 && text.length < 40 && Math.floor(Date.parse(text) / 1000) === Number(seconds);
}

// A summary has room for little, so the message comes first and nested values last.
function rankOf([name, { kind }]) {
  if (name === "message") return 0;
  if (name === "msg") return 1;
  return kind === "json" ? 3 : 2;
}

// The time and the level have columns of their own, and a line of text already holds the fields that were cut from it.
function summaryCells(row) {
  const message = row.get("message")?.text ?? "";
  const spaced = ` ${message} `;
  const isInMessage = (name, text) =>
    [text, `"${text}"`].some((value) => spaced.includes(` ${name}=${value} `)) ||
    (LEADING_TIME.test(message) && message.includes(text));
  const isRepeated = (name, { text }) =>
    (name !== "message" && isInMessage(name, text) && !view.q.includes(name)) ||
    (name === "level" && text.toLowerCase() === levelOf(row)) ||
    isTimeOf(row, text);
  const cells = ownCells(row).filter(([name], _, all) => name !== "_time" && (name !== "_raw" || all.length <= 2));
  const telling = cells.filter(([name, cell]) => !isRepeated(name, cell));
  return (telling.length ? telling : cells).sort((a, b) => rankOf(a) - rankOf(b));
}

function summaryOf(row, mark) {
  const pairs = [];
  let room = SUMMARY_CHARACTERS;
  for (const [name, { text }] of summaryCells(row)) {
    if (room <= 0) break;
    const shown = clipped(name === "message" && secondsOf(row) ? text.replace(LEADING_TIME, "") : text, room);
    const label = name !== "message" && name !== "_raw" && h("span", { class: "name" }, visible(name));
    pairs.push(h("span", { class: "pair" }, label, mark(shown)), " ");
    room -= name.length + shown.length + 2;
  }
  return pairs;
}

function longText(text, mark) {
  const rest = text.length - MAX_SHOWN_CHARACTERS;
  return [
    mark(text.slice(0, MAX_SHOWN_CHARACTERS)),
    rest > 0 && h("small", {}, ` … ${whole(rest)} more characters are in the download`),
  ];
}

function fieldsOf(row, mark) {
  const fields = leavesOf(row).map((leaf) =>
    h(
      "div",
      {},
      h("dt", {}, wrappableName(leaf.label)),
      h("dd", { class: `value ${leaf.kind}` }, longText(leaf.kind === "json" ? indented(leaf.text) : leaf.text, mark)),
      h("dd", { class: "tools" }, filterButtons(leaf), columnButton(leaf.path.join("."))),
    ),
  );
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
    target.textContent = await navigator.clipboard.writeText(jsonOf(row)).then(
      () => "Copied",
      () => "The browser would not copy",
    );
  };
  const actions = h(
    "p",
    { class: "actions" },
    addressOf(row) && quietButton("Surrounding events", () => go({ around: addressOf(row) }), { kind: "around" }),
    quietButton("JSON", flip, { kind: "as-json", "aria-pressed": "false" }),
    navigator.clipboard && quietButton("Copy", copy),
  );
  return h("tr", { class: "detail" }, h("td", { colspan: width }, actions, body));
}

// The table's rows for one event: its line, and its fields if it is open.
export function eventLines(row, mark, { hasTimes, hasLevels }) {
  const level = levelOf(row);
  const opener = h("button", {
    class: "opener",
    "aria-label": "Fields of this event",
    "aria-expanded": String(state.openRows.has(row)),
  });
  const chosen = view.columns.map((name) => {
    const text = textOf(row, name);
    return h(
      "td",
      { class: "chosen", "data-label": visible(name) },
      h("span", { class: "line" }, text === undefined ? h("small", {}, "–") : mark(clipped(text, SUMMARY_CHARACTERS))),
    );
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
    if (state.openRows.has(row)) {
      state.openRows.delete(row);
      line.nextElementSibling.remove();
    } else {
      state.openRows.add(row);
      line.after(detailOf(row, mark, line.cells.length));
    }
    opener.ariaExpanded = String(state.openRows.has(row));
  });
  return [line, state.openRows.has(row) && detailOf(row, mark, line.cells.length)];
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
  const chosen = view.columns.map((name) =>
    h(
      "th",
      {},
      visible(name),
      quietButton("×", () => toggleColumn(name), { label: `Remove the column ${visible(name)}` }),
    ),
  );
  const headings = [
    h("td"),
    layout.hasTimes && h("th", {}, `Time (${zoneName()})`),
    layout.hasLevels && h("th", {}, "Level"),
    chosen.length ? chosen : h("th", {}, "Event"),
  ];
  const body = h(
    "tbody",
    { onkeydown: moveFocus },
    rows.map((row) => eventLines(row, mark, layout)),
  );
  return h("div", { class: "scroll" }, h("table", { class: "events" }, h("thead", {}, h("tr", {}, headings)), body));
}
