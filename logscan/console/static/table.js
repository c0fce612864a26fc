// A result that is a table, and what kind of thing each of its columns holds.

import { h, table } from "./dom.js";
import { clipped, visible } from "./format.js";
import { view } from "./state.js";
import { clock, zoneName } from "./times.js";

const MAX_CELL_CHARACTERS = 5000;
const UNIX_TIME = /^1\d{9}(\.\d+)?$/;
const TIME = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d(?:\.\d+)?)?))? ?(Z|UTC|[+-]\d\d:\d\d|[A-Z]\w+\/[\w/+-]+)?$/;
const NAMED_AS_TIME = /^(t|ts|second|minute|hour|day|bucket)$|time/i;

// The time that a cell holds. One in a named zone is taken as it is written.
export function secondsIn(text) {
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text);
  const [, day, time = "00:00", zone = ""] = TIME.exec(text) ?? [];
  return Date.parse(`${day}T${time}${/^[+-]/.test(zone) ? zone : "Z"}`) / 1000;
}

// "instant" for times that can be shown in any zone, and "written" for dates and for texts whose zone is not known.
function timeKindOf(name, type, cells, place) {
  if (!cells.length) return undefined;
  if (name === "_time" && cells.every(({ kind }) => kind === "number")) return "instant";
  if (cells.every(({ text }) => UNIX_TIME.test(text))) {
    return place === 0 || NAMED_AS_TIME.test(name) ? "instant" : undefined;
  }
  const times = cells.map(({ text }) => TIME.exec(text));
  if (!times.every((found) => found && secondsIn(found[0]) > 0)) return undefined;
  return times.every(([, , time, zone]) => time && (zone ? !zone.includes("/") : type === "timestamp"))
    ? "instant"
    : "written";
}

export function columnsOf({ columns, rows }) {
  const types = new Map(columns);
  return [...new Set([...types.keys(), ...rows.flatMap((row) => [...row.keys()])])].map((name, place) => {
    const cells = rows.map((row) => row.get(name)).filter(Boolean);
    const time = timeKindOf(name, types.get(name), cells, place);
    // Logs' own texts, and numbers, are shown as they are.
    const isShifted = time === "instant" && (name === "_time" || types.get(name) === "timestamp");
    return { name, cells, time, isShifted, isNumber: cells.length > 0 && cells.every(({ kind }) => kind === "number") };
  });
}

function headingOf({ name, time, isShifted }) {
  const zone = isShifted ? zoneName() : time === "written" && view.zone === "local" && "as written";
  return [visible(name), zone && h("small", {}, ` (${zone})`)];
}

function cellOf(cell, { isShifted }, mark) {
  if (!cell) return h("small", {}, "null");
  if (isShifted) return clock(secondsIn(cell.text)) + (/\.\d*[1-9]\d*/.exec(cell.text)?.[0] ?? "");
  return mark(clipped(cell.text, MAX_CELL_CHARACTERS));
}

export function tableOf(columns, rows, mark) {
  const numeric = columns.flatMap(({ isNumber, isShifted }, place) => (isNumber && !isShifted ? [place] : []));
  return table(
    columns.map(headingOf),
    rows.map((row) => columns.map((column) => cellOf(row.get(column.name), column, mark))),
    { numeric },
  );
}
