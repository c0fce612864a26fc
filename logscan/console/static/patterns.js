// The patterns tab: the few things that the question's events say, and which of them are new.

import { account, notesOf, showMessages } from "./activity.js";
import { $, h, nothing, quietButton, refill, table } from "./dom.js";
import { levelTag } from "./events.js";
import { narrow } from "./filters.js";
import { clipped, percent, visible, whole } from "./format.js";
import { answerOf, want } from "./requests.js";
import { go, ordering, state, update, view } from "./state.js";
import { clock, zoneName } from "./times.js";

const AT_ONCE = 200;

function changeOf({ count, earlier }) {
  if (!earlier || !count) return h("span", { class: `tag ${earlier ? "gone" : "new"}` }, earlier ? "gone" : "new");
  if (count >= 3 * earlier) return h("span", { class: "tag grown" }, `${whole(Math.round(count / earlier))}×`);
  return `${count < earlier ? "−" : "+"}${Math.round((100 * Math.abs(count - earlier)) / earlier)}%`;
}

function templateOf({ pattern, example }) {
  const pieces = visible(pattern ?? "")
    .split(/(<\*>)/)
    .map((text, place) => (place % 2 ? h("var", {}, text) : text));
  const shown = h("span", { class: "template" }, pattern === null ? h("small", {}, "no message") : pieces);
  if (!example) return shown;
  return h(
    "details",
    {},
    h("summary", {}, shown, h("small", {}, visible(clipped(example, 300)))),
    h("pre", {}, visible(example)),
  );
}

function filtersOf({ pattern, can_filter: canFilter = true }) {
  const leaf = { path: [], text: pattern, kind: "pattern" };
  const keep = quietButton("+", () => narrow(leaf, false, { tab: "search" }), {
    label: "Show this pattern's events",
    kind: "keep",
  });
  const drop = quietButton("−", () => narrow(leaf, true), { label: "Leave out this pattern", kind: "drop" });
  return h("span", { class: "filters" }, canFilter && pattern !== null && [keep, drop]);
}

function seenOf({ first, last }) {
  if (first === null) return null;
  const [from, to] = [first, last].map((seconds) => clock(seconds));
  return h(
    "time",
    {},
    from,
    from !== to && h("span", {}, ` to ${to.slice(from.slice(0, 10) === to.slice(0, 10) ? 11 : 0)}`),
  );
}

function listOf({ patterns }, { compare, offset }) {
  if (!patterns.length) {
    return nothing(
      compare ? "Nothing matches in either period. With no time range, the later one ends now." : "Nothing matches.",
    );
  }
  const shown = patterns.slice(0, AT_ONCE);
  const rows = shown.map((each) => [
    whole(each.count),
    ...(compare ? [whole(each.earlier), changeOf(each)] : []),
    percent(each.share ?? 0),
    levelTag(each.level),
    templateOf(each),
    seenOf(each),
    filtersOf(each),
  ]);
  const figures = ["Count", ...(compare ? ["Earlier", "Change"] : []), "Share"];
  const list = table([...figures, "Level", "Pattern", `Seen (${zoneName()})`, "Filter"], rows, {
    numeric: [...figures.keys()],
    stacks: true,
  });
  const turn = (text, to, disabled) =>
    h("button", { disabled, onclick: () => update({ patternsPage: { compare, offset: to } }) }, text);
  const isLast = shown.length === patterns.length;
  const place = h("span", {}, `${whole(offset + 1)} to ${whole(offset + shown.length)}`);
  const why =
    shown[0].can_filter === false &&
    notesOf(["To filter by a pattern, use a statement that gives whole events, with their own message."]);
  return [
    why,
    list,
    (offset > 0 || !isLast) &&
      h(
        "p",
        { class: "pager" },
        place,
        turn("Previous", offset - AT_ONCE, !offset),
        turn("Next", offset + AT_ONCE, isLast),
      ),
  ];
}

export function showPatterns() {
  const offset = state.patternsPage?.compare === view.compare ? state.patternsPage.offset : 0;
  const parameters = { ...state.question, ...ordering(), compare: view.compare, offset, lines: AT_ONCE + 1 };
  const request = want("patterns", "patterns", parameters, { label: "Finding the patterns" });
  const answer = answerOf(request);
  $("#compare").value = view.compare;
  showMessages($("#patterns .messages"), request);
  refill($("#patterns .used"), [answer], () => answer && account(answer.report));
  refill(
    $("#patterns .body"),
    [answer, view.zone],
    () => answer && [notesOf(answer.report.notes), listOf(answer, parameters)],
  );
  return [request];
}

$("#compare").addEventListener("change", ({ target }) => go({ compare: target.value }));
