// The + and − that keep or leave out a value, and the button that makes a field a column.

import { h, quietButton } from "./dom.js";
import { setStatement } from "./editor.js";
import { clipped, visible } from "./format.js";
import { formValues } from "./question.js";
import { begin, replyTo } from "./requests.js";
import { run, state, toggleColumn, update, view } from "./state.js";

const MAX_VALUE_CHARACTERS = 2000;

// The filter goes on the statement as it stands in the editor, so an edit that has not been run is run with it.
export function narrow({ path, text, kind }, excludes, changes = {}) {
  const { q: statement, dialect } = formValues();
  const read = async (response) => {
    const narrowed = (await response.json()).statement;
    // The view may have this statement already, if its filter was only deleted in the editor.
    setStatement(narrowed);
    run({ ...formValues(), around: "", ...changes });
  };
  begin("narrow", "narrow", { statement, dialect, path, value: text, kind, excludes }, { label: "The filter", read });
  update();
}

// A log's own fields are text, whatever their JSON type. Only a column that the statement made has another.
function kindOf({ path, kind, inArray }) {
  const columns = replyTo(state.requests.get("search"))?.columns ?? [];
  const isMade = path.length === 1 && columns.some(([name, type]) => name === path[0] && type !== "member");
  if (inArray) return "element";
  return isMade ? kind : "text";
}

// Splunk's dialect cannot name an event's source, or a field with an empty key. To it a backtick starts a macro.
function canBeNamed(path) {
  if (view.dialect !== "splunk") return true;
  const parts = path.join(".").replaceAll("{}", "").split(".");
  return path[0] !== "__source__" && parts.every((part) => part && !part.includes("`"));
}

export function filterButtons(leaf) {
  const { path, text, kind } = leaf;
  const canFilter = kind !== "json" && text.length <= MAX_VALUE_CHARACTERS && canBeNamed(path);
  const what = visible(`${path.join(".")} is ${clipped(text, 60)}`);
  const button = (sign, verb, excludes) =>
    quietButton(sign, () => narrow({ path, text, kind: kindOf(leaf) }, excludes), {
      label: `${verb} events where ${what}`,
      kind: excludes ? "drop" : "keep",
    });
  return h(
    "span",
    { class: "filters" },
    canFilter && [button("+", "Keep only", false), button("−", "Leave out", true)],
  );
}

export function columnButton(name) {
  const attributes = {
    label: `Show ${visible(name)} as a column`,
    kind: "column",
    "aria-pressed": String(view.columns.includes(name)),
  };
  return quietButton(null, () => toggleColumn(name), attributes);
}
