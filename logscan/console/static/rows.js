// What is in a row. The server sends a list of cells, each a name, a text and the kind of JSON value that it was.

import { clock } from "./times.js";

const SYSTEM = [
  "__time__",
  "__time_ns_part__",
  "__source__",
  "__offset__",
  "__text_fields__",
  "__level__",
  "__context__",
  "__group__",
];
const JSON_TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|[^\s{}[\],:"]+/g;
const MAX_LEAVES = 500;

export const LEVELS = ["fatal", "error", "warn", "info", "debug", "trace"];

export const rowOf = (cells) => new Map(cells.map(([name, text, kind]) => [name, { text, kind }]));

export const ownCells = (row) => [...row].filter(([name]) => !SYSTEM.includes(name));

export const levelOf = (row) => LEVELS.find((level) => level === row.get("__level__")?.text);

export const secondsOf = (row) => (row.get("__time__") ?? row.get("_time"))?.text;

export function timeOf(row) {
  const millis = Math.floor((row.get("__time_ns_part__")?.text ?? 0) / 1e6);
  return secondsOf(row) && clock(secondsOf(row)) + (millis ? `.${String(millis).padStart(3, "0")}` : "");
}

// What names the event in a link, if it is known where it came from.
export const addressOf = (row) =>
  row.has("__source__") && row.has("__offset__") && `${row.get("__offset__").text}:${row.get("__source__").text}`;

function scalarOf(token) {
  if (token[0] === '"') return { text: JSON.parse(token), kind: "text" };
  if (["null", "{}", "[]"].includes(token)) return { text: token, kind: "json" };
  return { text: token, kind: token === "true" || token === "false" ? "boolean" : "number" };
}

const asOneLeaf = (name, cell) => ({ label: name, path: [name], inArray: false, ...cell });

// The values inside a cell, in order. It walks the text, since parsing it would round long numbers.
function* leavesIn(name, cell) {
  if (cell.kind !== "json") {
    yield asOneLeaf(name, cell);
    return;
  }
  // For each open bracket, the index or the key that is being read. A key is null until it has been.
  const steps = [];
  for (const [token] of cell.text.matchAll(JSON_TOKENS)) {
    if (token === "{" || token === "[") steps.push(token === "[" ? 0 : null);
    else if (token === "}" || token === "]") steps.pop();
    else if (token === ",") steps[steps.length - 1] = typeof steps.at(-1) === "number" ? steps.at(-1) + 1 : null;
    else if (steps.at(-1) === null) steps[steps.length - 1] = JSON.parse(token);
    else if (token !== ":") {
      const keys = steps.filter((step) => typeof step === "string");
      const label = name + steps.map((step) => (typeof step === "string" ? `.${step}` : `[${step}]`)).join("");
      yield { label, path: [name, ...keys], inArray: keys.length < steps.length, ...scalarOf(token) };
    }
  }
}

// A text event's level and pairs, which a statement can name though the event does not hold them.
const pairsOf = (row) =>
  Object.entries(JSON.parse(row.get("__text_fields__")?.text ?? "{}"))
    .filter(([name]) => !row.has(name))
    .map(([name, text]) => [name, { text, kind: "text" }]);

// Every value in an event, with its path. A field with too many stays whole.
export function leavesOf(row, isWanted = () => true) {
  const source = [...row].filter(([name]) => name === "__source__");
  return [...ownCells(row), ...pairsOf(row), ...source]
    .filter(([name]) => isWanted(name))
    .flatMap(([name, cell]) => {
      const leaves = [];
      for (const leaf of leavesIn(name, cell)) {
        if (leaves.length === MAX_LEAVES) return [asOneLeaf(name, cell)];
        leaves.push(leaf);
      }
      return leaves;
    });
}

// The text of a field that may be nested, or in an array.
export function textOf(row, name) {
  if (row.has(name)) return row.get(name).text;
  const found = leavesOf(row, (first) => name.startsWith(first)).filter(({ path }) => path.join(".") === name);
  return found.length ? found.map(({ text }) => text).join(", ") : undefined;
}

export const jsonOf = (row) =>
  `{${ownCells(row)
    .map(([name, { text, kind }]) => `${JSON.stringify(name)}:${kind === "text" ? JSON.stringify(text) : text}`)
    .join(",")}}`;
