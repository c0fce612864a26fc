// The fields of the whole result with their commonest values, and the dialog that pages through one field's values.

import { showMessages, showProgress } from "./activity.js";
import { $, h, nothing, quietButton, refill } from "./dom.js";
import { insertField } from "./editor.js";
import { columnButton, filterButtons } from "./filters.js";
import { clipped, counted, delimited, percent, usageOf, visible, whole, wrappableName } from "./format.js";
import { knownNames, sampleNames } from "./names.js";
import { answerOf, forget, want } from "./requests.js";
import { ordering, state, update, view } from "./state.js";

const MAX_NAMES = 300;
const VALUES_AT_ONCE = 500;
const UNLISTED = ["_raw", "_time"];

const isSought = (name) => name.toLowerCase().includes(state.fieldFilter.trim().toLowerCase());

function valueList({ path, in_array: inArray }, values, total) {
  return h(
    "ul",
    { class: "values" },
    values.map(([text, count]) => {
      const kind = /^-?\d+(\.\d+)?$/.test(text) ? "number" : "text";
      return h(
        "li",
        {},
        h("code", { title: visible(clipped(text, 2000)) }, text ? visible(delimited(clipped(text, 300))) : "(empty)"),
        h("span", { class: "count" }, whole(count)),
        h("small", {}, percent(count / total)),
        filterButtons({ path, text, kind, inArray }),
        h("i", { style: { width: `${(100 * count) / total}%` } }),
      );
    }),
  );
}

function fieldOf(field, total) {
  const { name, distinct, values, events } = field;
  const ontoggle = ({ target }) => (target.open ? state.openFields.add(name) : state.openFields.delete(name));
  const inArray = field.in_array && h("small", { title: "In an array: a filter tests every element" }, " [ ]");
  const summary = h(
    "summary",
    {},
    h("span", {}, wrappableName(name), inArray),
    h("small", { title: "Distinct values" }, distinct === null ? "many" : whole(distinct)),
  );
  const rest =
    distinct === null ? "Count its values" : distinct > values.length && `${whole(distinct - values.length)} more`;
  const more = rest && quietButton(rest, () => update({ values: { field, total, offset: 0 } }), { kind: "more" });
  const footer = h("p", {}, h("small", {}, `In ${counted(events, "event")}`), more);
  const details = h(
    "details",
    { open: state.openFields.has(name), ontoggle },
    summary,
    valueList(field, values, total),
    footer,
  );
  return h("div", { class: "field" }, details, columnButton(name));
}

function countedFields({ fields, total, more_fields: hasMore }) {
  const listed = fields.filter(({ name }) => !UNLISTED.includes(name) && isSought(name));
  const caveat = hasMore ? " Rarer fields are not listed." : "";
  const scope = `Counted in ${total === 1 ? "the" : "all"} ${counted(total, "event")}.${caveat}`;
  return [listed.map((field) => fieldOf(field, total)), h("small", {}, total ? scope : "No events.")];
}

// Beside a table there is nothing to count, so the store's names are listed, to click into the statement.
function namedFields(names) {
  const buttons = names
    .filter(isSought)
    .slice(0, MAX_NAMES)
    .map((name) => quietButton(wrappableName(name), () => insertField(name), { kind: "known" }));
  return names.length
    ? [buttons, h("small", {}, "Seen in this store so far.")]
    : quietButton("List the store's fields", sampleNames, { id: "sample" });
}

export function showFields(search) {
  const [answer, names] = [answerOf(search), knownNames()];
  const contents = () => {
    if (answer?.fields) return countedFields(answer);
    return search.isActive ? h("small", {}, "Counting…") : namedFields(names);
  };
  refill($("#field-list"), [answer?.fields ?? names, search.isActive, state.fieldFilter, view.columns], contents);
}

function valuesPage({ field, total, offset }, { values, distinct, report }) {
  const turn = (text, to) =>
    h(
      "button",
      { disabled: to < 0 || to >= distinct, onclick: () => update({ values: { field, total, offset: to } }) },
      text,
    );
  const place = `${whole(offset + 1)} to ${whole(offset + values.length)} of ${counted(distinct, "value")}.`;
  const turns = distinct > VALUES_AT_ONCE && [
    turn("Previous", offset - VALUES_AT_ONCE),
    turn("Next", offset + VALUES_AT_ONCE),
  ];
  return values.length
    ? [
        valueList(field, values, total),
        h("p", { class: "pager" }, h("span", {}, `${place} ${usageOf(report)}.`), turns),
      ]
    : nothing("No values.");
}

export function showValues() {
  const dialog = $("#values");
  if (!state.values) {
    dialog.close();
    forget("values");
    return;
  }
  const { field, offset } = state.values;
  const request = want(
    "values",
    "values",
    { ...state.question, ...ordering(), path: field.path, offset, lines: VALUES_AT_ONCE },
    { label: "Counting the values" },
  );
  const answer = answerOf(request);
  refill($("#values h2"), [field], () => h("span", {}, "Values of ", wrappableName(field.name)));
  showMessages($("#values .messages"), request);
  showProgress($("#values .progress"), [request]);
  refill($("#values .body"), [answer], () => answer && valuesPage(state.values, answer));
  if (!dialog.open) dialog.showModal();
}

$("#values").addEventListener("close", () => update({ values: null }));
$("#field-filter").addEventListener("input", ({ target }) => update({ fieldFilter: target.value }));
$("#fields").open = matchMedia("(min-width: 821px)").matches;
