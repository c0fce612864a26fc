// The + and − that keep or leave out a value, and the button that makes a field a column.

import { h, quiet } from "./dom.js";
import { clipped, visible } from "./format.js";
import { formValues } from "./question.js";
import { answerOf, begin } from "./requests.js";
import { run, state, toggleColumn, update, view } from "./state.js";

const MAX_VALUE_CHARACTERS = 2000;

// The filter goes on the statement as it stands in the editor, so an edit that has not been run is run with it.
export function narrow({ path, text, kind }, excludes, changes = {}) {
  const { q: statement, dialect } = formValues();
  const read = async (response) => {
    const narrowed = (await response.json()).statement;
    run({ ...formValues(), q: narrowed, around: "", ...changes });
  };
  begin("narrow", "narrow", { statement, dialect, path, value: text, kind, excludes }, { label: "The filter", read });
  update();
}

// A log's own fields are text, whatever their JSON type. Only a column that the statement made has another.
function kindOf({ path, kind, inArray }) {
  const search = state.requests.get("search");
  const columns = (answerOf(search) ?? search?.page)?.columns ?? [];
  const isMade = path.length === 1 && columns.some(([name, type]) => name === path[0] && type !== "member");
  return inArray ? "element" : isMade ? kind : "text";
}

export function filterButtons(leaf) {
  const { path, text, kind } = leaf;
  const canFilter = kind !== "json" && text.length <= MAX_VALUE_CHARACTERS && (path[0] !== "__source__" || view.dialect !== "splunk");
  const what = visible(`${path.join(".")} is ${clipped(text, 60)}`);
  const button = (sign, verb, excludes) =>
    quiet(sign, () => narrow({ path, text, kind: kindOf(leaf) }, excludes), `${verb} events where ${what}`, { class: `quiet ${excludes ? "drop" : "keep"}` });
  return h("span", { class: "filters" }, canFilter && [button("+", "Keep only", false), button("−", "Leave out", true)]);
}

export function columnButton(name) {
  const attributes = { class: "quiet column", "aria-pressed": String(view.columns.includes(name)) };
  return quiet(null, () => toggleColumn(name), `Show ${visible(name)} as a column`, attributes);
}
