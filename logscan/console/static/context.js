// The events around one event, in its own log's order and whatever the question is.

import { showMessages, showProgress } from "./activity.js";
import { $, h, nothing, refill } from "./dom.js";
import { eventTable } from "./events.js";
import { highlighter, usageOf, visible } from "./format.js";
import { answerOf, forget, want } from "./requests.js";
import { rowOf } from "./rows.js";
import { go, state, update, view } from "./state.js";

const FIRST_REACH = 20;
const MAX_REACH = 1000;

const dialog = $("#context");

// Each step more than doubles the reach, since each reads the object again.
function edgeOf(side, found, reach) {
  if (found < reach[side]) return h("p", { class: "edge" }, `The ${side === "before" ? "start" : "end"} of the log.`);
  if (found >= MAX_REACH) {
    return h("p", { class: "edge" }, "To go further, open the last event here and ask for its surroundings.");
  }
  const onclick = () => update({ reach: { ...reach, [side]: Math.min(MAX_REACH, 2 * reach[side] + 10), grown: side } });
  return h("p", { class: "edge" }, h("button", { id: `more-${side}`, onclick }, `More ${side}`));
}

function surroundings({ rows, hit, report }, reach) {
  if (hit === null) return nothing("That event is no longer there. Its log has changed or gone.");
  const list = eventTable(rows.map(rowOf), highlighter(answerOf(state.requests.get("search"))?.terms ?? []));
  list.querySelectorAll(".event")[hit].ariaCurrent = "true";
  $("#context .used").textContent = usageOf(report);
  return [edgeOf("before", hit, reach), list, edgeOf("after", rows.length - hit - 1, reach)];
}

// At first the hit is in the middle. After more have come, the view stays on the event that was at that edge.
function keepPlace({ grown }, shownBefore) {
  const events = [...dialog.querySelectorAll(".event")];
  const edge =
    { before: events.at(-shownBefore), after: events[shownBefore - 1] }[grown] ??
    dialog.querySelector("[aria-current]");
  edge?.scrollIntoView({ block: "center" });
  edge?.querySelector(".opener").focus({ preventScroll: true });
}

export function showContext() {
  if (!view.around) {
    dialog.close();
    state.reach = null;
    forget("context");
    return;
  }
  if (state.reach?.around !== view.around) {
    state.reach = { around: view.around, before: FIRST_REACH, after: FIRST_REACH };
  }
  const { reach } = state;
  const [, position, source] = /^(\d+):(.*)$/s.exec(view.around);
  const parameters = {
    store: view.store,
    scan: state.question.scan,
    source,
    position,
    before: reach.before,
    after: reach.after,
  };
  const request = want("context", "context", parameters, { label: "Finding the surrounding events" });
  const answer = answerOf(request);
  if (!dialog.open) dialog.showModal();
  $("#context .source").textContent = visible(source);
  showMessages($("#context .messages"), request);
  showProgress($("#context .progress"), [request]);
  // What is shown stays while more of the same is fetched.
  if (!answer && reach.grown) return;
  $("#context .used").hidden = !answer;
  const shownBefore = dialog.querySelectorAll(".event").length;
  if (refill($("#context .body"), [answer, view.columns], () => answer && surroundings(answer, reach))) {
    keepPlace(reach, shownBefore);
  }
}

dialog.addEventListener("close", () => {
  if (view.around && !dialog.open) go({ around: "" });
});
