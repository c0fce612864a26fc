// Events as documents that open, and the list of their fields. Both offer filters.

import { $, fill, h } from "./dom.js";
import { insertField } from "./editor.js";
import { clock, counted, indented, visible, whole } from "./format.js";
import { view } from "./view.js";

const SYSTEM = ["__time__", "__time_ns_part__", "__source__", "__offset__", "__text_fields__"];
const SUMMARY_CHARACTERS = 700;
const MAX_SHOWN_CHARACTERS = 200000;
const TOP_VALUES = 5;
const MAX_DEPTH = 40;
const MAX_FIELDS = 300;

const opened = new Set();
const ownFields = (row) => [...row].filter(([name]) => !SYSTEM.includes(name));
// A text event's level and pairs are in the list of fields, and not in the event.
const textFields = (row) => Object.entries(JSON.parse(row.get("__text_fields__")?.text ?? "{}"))
  .filter(([name]) => !row.has(name)).map(([name, text]) => [name, { text, kind: "text" }]);

// An object gives its leaves, under dotted names, and an array each distinct value once, so that shares count events.
// Numbers are put in quotes first, to keep their digits.
function leavesOf([name, cell]) {
  if (cell.kind !== "json" || !"{[".includes(cell.text[0])) return [[name, cell]];
  const leaves = (value, path, kind) => {
    if (typeof value !== "object") return [[path.join("."), { text: String(value), kind, path }]];
    if (Array.isArray(value)) return value.flat(MAX_DEPTH).flatMap((element) => (Array.isArray(element) ? [] : leaves(element, path, "element")));
    return value && path.length < MAX_DEPTH ? Object.entries(value).flatMap(([key, inner]) => leaves(inner, [...path, key], kind)) : [];
  };
  const quoted = cell.text.replace(/"(?:\\.|[^"\\])*"|-?\d[\d.eE+-]*/g, (token) => (token[0] === '"' ? token : `"${token}"`));
  const found = new Map(leaves(JSON.parse(quoted), [name], "text").map((leaf) => [JSON.stringify([leaf[0], leaf[1].text]), leaf]));
  return found.size || cell.text[0] === "{" ? [...found.values()] : [[name, cell]];
}

function filters(name, cell, narrow) {
  const button = (sign, label, excludes) =>
    h("button", { class: "quiet", title: label, "aria-label": label, onclick: () => narrow(name, cell, excludes) }, sign);
  const canFilter = !["json", "element"].includes(cell.kind) && cell.text.length <= 2000 && (name !== "__source__" || view.dialect !== "splunk");
  return h("span", { class: "filters" }, canFilter && [button("+", "Keep only this value", false), button("−", "Leave out this value", true)]);
}

function timeOf(row) {
  const seconds = (row.get("__time__") ?? row.get("_time"))?.text;
  const millis = Math.floor((row.get("__time_ns_part__")?.text ?? 0) / 1e6);
  return seconds && clock(Math.floor(seconds)) + (millis ? `.${String(millis).padStart(3, "0")}` : "");
}

function summaryOf(row, mark) {
  let room = SUMMARY_CHARACTERS;
  const fields = ownFields(row).filter(([name], _, all) => name !== "_time" && (name !== "_raw" || all.length <= 2));
  return fields.map(([name, { text }]) => {
    const shown = text.slice(0, Math.max(0, room));
    if (room <= 0) return null;
    room -= name.length + shown.length + 2;
    return [h("span", { class: "name" }, visible(name)), mark(shown), " "];
  });
}

function documentOf(row, mark, narrow) {
  const fields = [...ownFields(row), ...[...row].filter(([name]) => name === "__source__")].map(([name, cell]) => {
    const text = cell.kind === "json" ? indented(cell.text) : cell.text;
    const rest = text.length > MAX_SHOWN_CHARACTERS && h("small", {}, ` … ${whole(text.length - MAX_SHOWN_CHARACTERS)} more characters are in the download`);
    const value = h("dd", { class: cell.kind }, mark(text.slice(0, MAX_SHOWN_CHARACTERS)), rest);
    return h("div", {}, filters(name, cell, narrow), h("dt", {}, visible(name)), value);
  });
  return h("dl", { class: "document" }, fields);
}

export function eventsOf(rows, mark, narrow) {
  const hasTimes = rows.some(timeOf);
  return rows.map((row) => {
    const ontoggle = ({ target }) => target.children.length === 1 && target.append(documentOf(row, mark, narrow));
    const summary = h("summary", {}, hasTimes && h("time", {}, timeOf(row) ?? "no time"), h("span", { class: "line" }, summaryOf(row, mark)));
    return h("details", { class: "event", ontoggle }, summary);
  });
}

function topValues(name, cells, total, narrow) {
  const groups = [...Map.groupBy(cells, (cell) => cell.text).values()].sort((a, b) => b.length - a.length);
  const items = groups.slice(0, TOP_VALUES).map(([cell, ...same]) => {
    const share = (100 * (same.length + 1)) / total;
    const text = visible(cell.text.slice(0, 200));
    const meter = h("i", { style: { width: `${share}%` } });
    return h("li", {}, h("code", { title: text }, text || "(empty)"), h("small", {}, `${Number(share.toPrecision(2))}%`), filters(name, cell, narrow), meter);
  });
  return [h("ul", {}, items), groups.length > TOP_VALUES && h("small", {}, `${whole(groups.length - TOP_VALUES)} other values`)];
}

export function showFields(rows, narrow) {
  const leaves = rows.flatMap((row) => [...ownFields(row), ...textFields(row)].flatMap(leavesOf).map((leaf) => [...leaf, row]));
  const byName = [...Map.groupBy(leaves, ([name]) => name)].filter(([name]) => !["_raw", "_time"].includes(name));
  const events = new Map(byName.map(([name, found]) => [name, new Set(found.map(([, , row]) => row)).size]));
  const fields = byName.sort(([a], [b]) => events.get(b) - events.get(a)).slice(0, MAX_FIELDS).map(([name, pairs]) => {
    const cells = pairs.map(([, cell]) => cell);
    const ontoggle = ({ target }) => (target.open ? opened.add(name) : opened.delete(name));
    const distinct = h("small", { title: "Distinct values" }, whole(new Set(cells.map((cell) => cell.text)).size));
    const inArray = cells.some((cell) => cell.kind === "element") && h("small", { title: "In an array: a search tests every element" }, " [ ]");
    const summary = h("summary", {}, h("span", {}, visible(name), inArray), distinct);
    return h("details", { class: "field", open: opened.has(name), ontoggle }, summary, topValues(name, cells, rows.length, narrow));
  });
  fill($("#fields > div"), fields, h("small", {}, rows.length ? `Counted in the ${counted(rows.length, "event")} loaded.` : "No events."));
}

// Lists the source's fields beside a result that is a table, to click into the statement.
export function showFieldNames(names) {
  const buttons = names.slice(0, MAX_FIELDS).map((name) => h("button", { class: "quiet field", onclick: () => insertField(name) }, visible(name)));
  fill($("#fields > div"), buttons, h("small", {}, "Seen in the source's first events."));
}
