// The form that asks the question. A control is written only when its part of the view changes, so edits stay.

import { $, fill, h, hasChanged } from "./dom.js";
import { setDialect, setFields, setStatement, showMistake } from "./editor.js";
import { knownNames, sampleNames } from "./names.js";
import { go, run, state, view } from "./state.js";
import { boundOf, shownBound } from "./times.js";

const [store, dialect, statement, range, scan] = ["#store", "#dialect", "#statement", "#range", "#scan"].map($);
const bounds = { from: $("#from"), to: $("#to") };

// The zone that the bounds are written in.
let zone = view.zone;

// An untouched bound is not read again, since a local time can occur twice.
const boundIn = (name) =>
  bounds[name].value === shownBound(view[name], zone) ? view[name] : boundOf(bounds[name].value, zone);

export function formValues() {
  const [from, to] = range.value === "custom" ? ["from", "to"].map(boundIn) : [range.value, ""];
  return { store: store.value, dialect: dialect.value, q: statement.value, from, to, scan: scan.checked ? "1" : "" };
}

// A text area makes every line end a newline.
export const isEdited = () =>
  Object.entries(formValues()).some(([name, value]) => value !== view[name].replace(/\r\n?/g, "\n"));

export const isServed = () => state.setup.stores.includes(view.store);

function showRange() {
  const isPreset = !view.to && view.from !== "custom" && [...range.options].some(({ value }) => value === view.from);
  range.value = isPreset ? view.from : "custom";
  $("#bounds").hidden = isPreset;
  for (const [name, input] of Object.entries(bounds)) input.value = shownBound(view[name], zone);
}

function showZone() {
  const instants = Object.keys(bounds).map((name) => [bounds[name], boundIn(name)]);
  zone = view.zone;
  for (const [input, instant] of instants) input.value = shownBound(instant, zone);
  $("#zone").value = zone;
}

function showEdited() {
  $("#edited").hidden = !isEdited();
}

export function showQuestion(requests) {
  if (hasChanged(store, [view.store])) {
    const unknown = !isServed() && h("option", { value: view.store, disabled: true }, "Choose…");
    fill(
      store,
      unknown,
      state.setup.stores.map((name) => h("option", { value: name }, name)),
    ).value = view.store;
  }
  if (hasChanged($("#zone"), [view.zone])) showZone();
  if (hasChanged(range, [view.from, view.to])) showRange();
  if (hasChanged(scan, [view.scan])) scan.checked = Boolean(view.scan);
  if (hasChanged(dialect, [view.dialect])) {
    dialect.value = view.dialect;
    setDialect(view.dialect, state.setup[view.dialect]);
  }
  if (hasChanged(statement, [view.q])) setStatement(view.q);
  const faulty = requests.find((request) => request?.status === "failed" && request.error.isMistake);
  if (hasChanged($("#mistake"), [faulty?.error])) showMistake(faulty?.error, faulty?.parameters.statement);
  setFields(knownNames());
  showEdited();
}

const submit = () => run(formValues());

$("#question").addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
$("#question").addEventListener("input", showEdited);
statement.addEventListener("focus", () => {
  const isComing = ["names", "search"].some((part) => state.requests.get(part)?.isActive);
  if (isServed() && !knownNames().length && !isComing) sampleNames();
});
store.addEventListener("change", () => run({ ...formValues(), columns: [] }));
scan.addEventListener("change", submit);
dialect.addEventListener("change", () => setDialect(dialect.value, state.setup[dialect.value]));
range.addEventListener("change", () => {
  $("#bounds").hidden = range.value !== "custom";
  if (range.value === "custom") bounds.from.focus();
  else submit();
});
$("#zone").addEventListener("change", ({ target }) => go({ zone: target.value }));
