// How requests are going: the question before a large read, progress, failure, and what was read.

import { $, banner, h, hasChanged, keepChildren, refill } from "./dom.js";
import { counted, money, scanned, size, visible } from "./format.js";
import { state } from "./state.js";

export function problemsOf({ complete, problems, problem_count: count = problems.length }) {
  if (complete) return null;
  const items = problems.map(({ object, reason }) =>
    h("li", {}, h("code", {}, visible(object)), `: ${visible(reason)}`),
  );
  const more = count > items.length && h("li", {}, `and ${count - items.length} more`);
  const heading = h("strong", {}, "This result is incomplete.");
  return banner("incomplete", h("div", {}, heading, " Some logs could not be read.", h("ul", {}, items, more)));
}

// Notes that come with most answers are not shown as warnings.
const noteOf = (note) =>
  h("li", { class: /^(Skipped \d.* by (remembered|known) times|Compared \d)/.test(note) && "usual" }, visible(note));

export const notesOf = (notes) => notes.length > 0 && h("ul", { class: "notes" }, notes.map(noteOf));

export function account(report) {
  const item = (name, value, title) => h("div", { title }, h("dt", {}, name), h("dd", {}, value));
  const { objects_read: read, objects_cached: cached, objects_indexed: indexed } = report;
  const objects = `${counted(read, "object")} read, ${cached} cached, ${indexed} indexed`;
  return h(
    "dl",
    { class: "account" },
    item("Analysis mode", report.mode[0].toUpperCase() + report.mode.slice(1), objects),
    item("Scanned data volume", scanned(report), `${size(report.bytes_fetched)} fetched`),
    report.bytes_materialised > 0 && item("Read to show events", size(report.bytes_materialised)),
    report.cost.prices !== "free" && item("Cost", money(report.cost)),
    item("Time", `${report.seconds.toFixed(2)} s`, `${counted(report.events_scanned, "event")} examined`),
  );
}

function qualifierOf(estimate) {
  if (estimate.is_upper_bound) return "up to ";
  return estimate.is_sampled ? "about " : "";
}

function confirmationOf(request) {
  const { estimate, label } = request;
  const bound = qualifierOf(estimate);
  const price = estimate.cost.prices === "free" ? "" : ` and cost ${bound}${money(estimate.cost)}`;
  const shown = estimate.bytes_materialised ? ` Of that, ${size(estimate.bytes_materialised)} is to show events.` : "";
  const fetched = estimate.bytes_fetched ? `with ${size(estimate.bytes_fetched)} to fetch` : "already fetched";
  const advice = request.endpoint === "context" ? "" : " A shorter time range may read less.";
  return banner(
    "estimate",
    h(
      "div",
      {},
      h(
        "strong",
        {},
        `${label} will read ${bound}${size(estimate.bytes_scanned + estimate.bytes_materialised)}${price}.`,
      ),
      `${shown} That is in ${counted(estimate.objects_read, "object")}, ${fetched}.${advice}`,
    ),
    h("button", { class: "primary", onclick: () => request.confirm() }, "Scan"),
    h("button", { onclick: () => request.cancel() }, "Cancel"),
  );
}

export const reasonOf = (error) =>
  error instanceof TypeError ? `The server cannot be reached: ${error.message}` : visible(error.message);

// What there is to say of a request, if anything. The editor shows a mistake in the statement.
export function messageOf(request, ...buttons) {
  const again = h("button", { class: "again", onclick: () => request.retry() }, "Try again");
  const { status, error, label = "The request" } = request ?? {};
  if (status === "asking") return confirmationOf(request);
  if (status === "cancelled") return banner("plain", h("div", {}, `${label} was cancelled.`), again, buttons);
  if (status === "failed") {
    return !error.isMistake && banner("error", h("div", {}, `${label} failed. ${reasonOf(error)}`), again, buttons);
  }
  return status === "done" && request.answer?.report && problemsOf(request.answer.report);
}

export function showMessages(element, ...requests) {
  refill(
    element,
    requests.flatMap((request) => [request, request?.status]),
    () => requests.map((request) => messageOf(request)),
  );
}

function progressText({ status, progress, endpoint }) {
  if (status === "estimating") return "estimating…";
  if (!progress) return endpoint === "download" ? "preparing the file…" : "listing the source…";
  const shown = progress.bytes_materialised ? `, ${size(progress.bytes_materialised)} read to show events` : "";
  return `${size(progress.bytes_scanned)} scanned${shown}, ${counted(progress.events_scanned, "event")}`;
}

// A line for each request that is taking a while. Its button stays put while its figures change.
export function showProgress(element, requests) {
  const slow = requests.filter((request) => request?.isActive && request.isSlow && request.label && !request.isQuiet);
  keepChildren(
    element,
    slow.map(({ id }) => id),
    (place) => {
      const request = slow[place];
      const cancel = h(
        "button",
        { "aria-label": `Cancel: ${request.label}`, onclick: () => request.cancel() },
        "Cancel",
      );
      return h(
        "div",
        { class: "banner running", "data-part": request.part },
        h("progress", { "aria-label": request.label }),
        h("span"),
        cancel,
      );
    },
  );
  for (const [place, request] of slow.entries()) {
    const [bar, text] = element.children[place].children;
    const { bytes_fetched: fetched = 0, bytes_listed: listed } = request.progress ?? {};
    // A bar with no value is drawn as full by some browsers.
    bar.value = listed ? fetched / listed : 0;
    if (hasChanged(text, [request.status, request.progress])) {
      text.textContent = `${request.label}: ${progressText(request)}`;
    }
  }
}

export function showActivity() {
  const requests = [...state.requests.values()];
  showProgress($("#running"), requests);
  document.body.setAttribute("aria-busy", String(requests.some((request) => request.isActive && !request.isQuiet)));
}
