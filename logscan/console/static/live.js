// The live tab: events as they arrive, the newest at the top. It keeps only the last few hundred.

import { notesOf, problemsOf, showMessages } from "./activity.js";
import { messagesIn } from "./api.js";
import { $, fill, hasChanged, nothing, refill } from "./dom.js";
import { eventLines, eventTable, layoutOf } from "./events.js";
import { counted, highlighter, usageOf, whole } from "./format.js";
import { forget, want } from "./requests.js";
import { rowOf } from "./rows.js";
import { state, update, view } from "./state.js";
import { columnsOf, tableOf } from "./table.js";

const MAX_ROWS = 500;
const MAX_NOTES = 5;
const TAIL_ROWS = 50;

// `paused` holds the rows and the count at the moment of the pause, while `rows` goes on.
const unstarted = () => ({
  rows: [],
  count: 0,
  skipped: 0,
  notes: [],
  lastBatch: null,
  report: null,
  paused: null,
  isStopped: false,
});

export const isFollowing = () => state.requests.get("follow")?.status === "running";

async function readArrivals(response, request) {
  const live = Object.assign(state.live, unstarted());
  // From here on it is waiting for the logs, and the page is not waiting for it.
  request.change({ isQuiet: true });
  for await (const message of messagesIn(response)) {
    const { rows, skipped = 0, note, report, ended } = message;
    if (rows) {
      live.rows = [...rows.map(rowOf).reverse(), ...live.rows].slice(0, MAX_ROWS);
      live.count += rows.length;
      live.skipped += skipped;
      live.lastBatch = message;
    }
    if (note || ended) live.notes = [...live.notes, note ?? ended].slice(-MAX_NOTES);
    if (report) live.report = request.withEstimate(report);
    if (ended) return {};
    if (!("progress" in message)) update();
  }
}

// New events go above those that are drawn, so that a selection or an open event is not disturbed.
function showArrivals({ rows, count }, lastBatch) {
  const body = $("#live .body");
  const [layout, mark] = [layoutOf(rows), highlighter(lastBatch.terms)];
  const added = count - body.dataset.count;
  body.dataset.count = count;
  const inputs = [
    state.requests.get("follow") ?? state.live,
    view.zone,
    view.columns,
    layout.hasTimes,
    layout.hasLevels,
    !lastBatch.is_events && count,
  ];
  if (hasChanged(body, inputs) || added < 0) {
    fill(
      body,
      lastBatch.is_events ? eventTable(rows, mark, layout) : tableOf(columnsOf({ ...lastBatch, rows }), rows, mark),
    );
  } else if (added > 0) {
    const list = body.querySelector("tbody");
    list.prepend(
      ...rows
        .slice(0, added)
        .flatMap((row) => eventLines(row, mark, layout))
        .filter(Boolean),
    );
    const surplus = list.querySelectorAll(".event")[MAX_ROWS];
    while (surplus?.isConnected) list.lastChild.remove();
  }
}

function statusOf({ count, skipped, paused, report }) {
  let doing = paused ? `Paused, with ${whole(count - paused.count)} new` : "Following";
  if (!isFollowing()) doing = "Stopped";
  const kept = count + skipped > MAX_ROWS ? `, of which the last ${whole(MAX_ROWS)} are kept` : "";
  return `${doing}. ${counted(count + skipped, "event")}${kept}.${report ? ` ${usageOf(report)}.` : ""}`;
}

export function showLive() {
  state.live ??= unstarted();
  const { live } = state;
  const parameters = { ...state.question, end: "", tail: TAIL_ROWS };
  const request = live.isStopped
    ? undefined
    : want("follow", "follow", parameters, { label: "Following", read: readArrivals });
  const isBusy = request?.isUnfinished;
  showMessages($("#live .messages"), request);
  $("#live .used").textContent = isBusy && !isFollowing() ? "Not started." : statusOf(live);
  $("#pause").textContent = live.paused ? "Resume" : "Pause";
  $("#pause").disabled = !isFollowing();
  $("#stop").textContent = isBusy ? "Stop" : "Start";
  const endless =
    view.to && view.to !== "now" ? ["Live follow has no end, so these events can be later than the time range."] : [];
  refill($("#live .remarks"), [live.notes, live.report?.problems.length, view.to], () => [
    live.report && problemsOf(live.report),
    notesOf([...endless, ...live.notes]),
  ]);
  const shown = (isFollowing() && live.paused) || live;
  if (shown.rows.length) showArrivals(shown, live.lastBatch);
  else refill($("#live .body"), [isFollowing()], () => nothing(isFollowing() ? "Waiting for events…" : "No events."));
  return [request];
}

function setPaused(isPaused) {
  const { rows, count } = state.live;
  state.live.paused = isPaused ? { rows, count } : null;
  update();
}

$("#pause").addEventListener("click", () => setPaused(!state.live.paused));
$("#stop").addEventListener("click", () => {
  Object.assign(state.live, { isStopped: Boolean(state.requests.get("follow")?.isUnfinished), paused: null });
  forget("follow");
  update();
});
// An event that is being read must not move away.
$("#live .body").addEventListener("click", ({ target }) => {
  if (target.closest(".event") && isFollowing() && !state.live.paused) setPaused(true);
});
