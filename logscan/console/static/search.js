// The search tab. One request gives the histogram, the fields and a window of several pages of rows.

import { account, notesOf, showMessages } from "./activity.js";
import { chartOf } from "./chart.js";
import { $, banner, h, hasChanged, nothing, refill } from "./dom.js";
import { eventTable } from "./events.js";
import { showFields } from "./fields.js";
import { highlighter, usageOf, whole } from "./format.js";
import { showHistogram } from "./histogram.js";
import { answerOf, begin, forget, replyTo, want } from "./requests.js";
import { rowOf } from "./rows.js";
import { go, ordering, state, view } from "./state.js";
import { columnsOf, tableOf } from "./table.js";

// The rows on a page, and in a window of events or of a table, whose chart needs them all.
// Large rows get the next size.
const SIZES = [
  { pageRows: 50, eventRows: 500, tableRows: 10000 },
  { pageRows: 50, eventRows: 50, tableRows: 500 },
  { pageRows: 5, eventRows: 5, tableRows: 5 },
  { pageRows: 1, eventRows: 1, tableRows: 1 },
];

const ORDERS = { newest: "Newest first", oldest: "Oldest first", source: "Source order" };

const parsed = new WeakMap();

// Until the server has said which the statement gives, both windows are asked for.
function wantedWindow(search) {
  const { pageRows, eventRows, tableRows } = SIZES[state.rowSize];
  const first = (view.page - 1) * pageRows;
  // One more row shows whether there is a next window.
  const ofEvents = { offset: first - (first % eventRows), lines: eventRows + 1, ...ordering() };
  const ofTable = {
    table_offset: first - (first % tableRows),
    table_lines: tableRows + 1,
    fewer_table_lines: SIZES[1].tableRows + 1,
  };
  if (!replyTo(search)) return { ...ofEvents, ...ofTable };
  return replyTo(search).is_events ? ofEvents : ofTable;
}

function windowOf({ parameters }, { is_events: isEvents }) {
  const [start, lines] = isEvents
    ? [parameters.offset, parameters.lines]
    : [parameters.table_offset, parameters.table_lines];
  return { start, windowRows: lines - 1 };
}

const holds = (request, wanted) => Object.entries(wanted).every(([name, value]) => request.parameters[name] === value);

// Until it has given rows, it is the search that must fetch those that are wanted. After that its counts stand, unless
// the order has changed which events there are, as it does under a limit.
function isOutdated(search, wanted) {
  const reply = replyTo(search);
  if (!reply) return !holds(search, wanted);
  return reply.is_events && reply.depends_on_order && !holds(search, ordering());
}

function shrinkWindowIfTooLarge() {
  const requests = ["search", "rows"].map((part) => state.requests.get(part)).filter(Boolean);
  const refused = requests.filter(({ status, error }) => status === "failed" && error.code === "ResultTooLarge");
  if (refused.length && state.rowSize < SIZES.length - 1) {
    state.rowSize++;
    for (const request of refused) request.drop();
  }
  // A table that the server cut short is taken as a window of the next size.
  for (const request of requests.filter((each) => replyTo(each)?.is_cut)) {
    request.parameters.table_lines = request.parameters.fewer_table_lines;
    state.rowSize ||= 1;
  }
}

function wantRows() {
  shrinkWindowIfTooLarge();
  let search = state.requests.get("search");
  const wanted = wantedWindow(search);
  const parameters = { ...state.question, ...wanted };
  if (!search || isOutdated(search, wanted)) search = begin("search", "search", parameters, { label: "The search" });
  if (!holds(search, wanted)) return [search, want("rows", "rows", parameters, { label: "This page" })];
  if (!answerOf(state.requests.get("rows"))) forget("rows");
  return [search, undefined];
}

// The rows that a request has given. Those that came ahead of its answer are the same, and are not made again.
function loadedBy(request) {
  const reply = replyTo(request);
  if (!reply || request.status === "failed") return undefined;
  if (!parsed.has(reply)) parsed.set(reply, { ...reply, rows: reply.rows.map(rowOf), ...windowOf(request, reply) });
  return parsed.get(reply);
}

// Stands for later rows that were refused or have failed, so that the pager still leads back.
function unreadBy(later, search) {
  if (!later || later.isActive || !loadedBy(search)) return undefined;
  return { ...loadedBy(search), rows: [], ...windowOf(later, replyTo(search)), isUnread: true };
}

function showPager(loaded, eventCount) {
  const { pageRows } = SIZES[state.rowSize];
  const first = (view.page - 1) * pageRows;
  const end = loaded.start + loaded.rows.length;
  const isLast =
    !loaded.isUnread && loaded.rows.length <= loaded.windowRows && (loaded.rows.length > 0 || loaded.start === 0);
  const total = isLast ? end : loaded.is_events && eventCount;
  const last = Math.min(first + pageRows, end);
  $("#place").textContent =
    last > first ? `${whole(first + 1)} to ${whole(last)}${total ? ` of ${whole(total)}` : ""}` : "";
  $("#pager output").textContent = total ? `of ${whole(Math.ceil(total / pageRows))}` : "";
  if (hasChanged($("#page"), [view.page, loaded])) $("#page").value = view.page;
  $("#previous").disabled = first === 0;
  $("#next").disabled = end <= first + pageRows;
  $("#pager").hidden = $("#previous").disabled && $("#next").disabled;
}

function pageOf(loaded) {
  const { pageRows } = SIZES[state.rowSize];
  if (loaded.isUnread) return null;
  const page = loaded.rows.slice((view.page - 1) * pageRows - loaded.start).slice(0, pageRows);
  if (!page.length) return nothing(view.page > 1 ? "This page is past the last row." : "Nothing matches.");
  const mark = highlighter(loaded.terms);
  return loaded.is_events ? eventTable(page, mark) : tableOf(columnsOf(loaded), page, mark);
}

function chartAbove(loaded) {
  const { rows, start, windowRows } = loaded;
  const charted = rows.slice(0, windowRows);
  const chart = !loaded.is_events && charted.length > 0 && chartOf(columnsOf(loaded), charted);
  const isPartial = chart?.isOverTime && (start > 0 || rows.length > charted.length);
  const range = `${whole(start + 1)} to ${whole(start + charted.length)}`;
  const caveat = `The chart has only rows ${range}. A longer span makes fewer.`;
  return [isPartial && banner("incomplete", caveat), chart?.contents];
}

// A new page starts at its top, which is also where the keyboard goes on from.
function showPageTop() {
  if ($("#result").getBoundingClientRect().top < 0) $("#result").scrollIntoView();
  if ($("#pager").contains(document.activeElement) || document.activeElement === document.body) {
    $("#rows").focus({ preventScroll: true });
  }
}

// A statement's own sort has the last word. The choice still settles its ties, and what a limit before it keeps.
function showOrder({ is_events: isEvents, has_own_order: hasOwnOrder }) {
  const textOf = (name) => (hasOwnOrder ? `Statement's order (input: ${name.toLowerCase()})` : name);
  refill($("#order"), [hasOwnOrder], () =>
    Object.entries(ORDERS).map(([value, name]) => h("option", { value }, textOf(name))),
  );
  $("#order").value = view.order;
  $("#order").hidden = !isEvents;
}

function showRows(loaded, search, later) {
  const { report, total } = answerOf(search) ?? {};
  const laterReport = answerOf(later)?.report;
  const isNewQuestion = hasChanged($("#result"), [state.question]);
  const isTurned = hasChanged($("#pager"), [view.page]) && !isNewQuestion;
  refill($("#account"), [report, search.status], () =>
    report ? account(report) : h("small", {}, search.isActive ? "Still counting…" : "Not counted."),
  );
  refill($("#notes"), [report, laterReport], () =>
    notesOf([...new Set([report, laterReport].flatMap((each) => each?.notes ?? []))]),
  );
  refill($("#chart"), [loaded, view.zone], () => chartAbove(loaded));
  refill($("#rows"), [loaded, view.page, view.zone, view.columns], () => pageOf(loaded));
  $("#later").textContent = laterReport ? `To fetch these rows: ${usageOf(laterReport)}` : "";
  showPager(loaded, total);
  if (isTurned) showPageTop();
}

export function showSearch() {
  const [search, later] = wantRows();
  const source = later ?? search;
  const loaded = loadedBy(source) ?? unreadBy(later, search);
  showMessages($("#search > .messages"), search);
  showMessages($("#result > .messages"), later);
  showHistogram(search);
  showFields(search);
  if (replyTo(search)) showOrder(replyTo(search));
  // The last rows stay, dimmed, only while the next are on their way.
  // They never stand under a question that they do not answer.
  $("#result").hidden = !loaded && (!source.isActive || $("#result").hidden);
  $("#result").classList.toggle("stale", !loaded);
  if (loaded) showRows(loaded, search, later);
  return [search, later];
}

$("#previous").addEventListener("click", () => go({ page: String(view.page - 1) }));
$("#next").addEventListener("click", () => go({ page: String(Number(view.page) + 1) }));
$("#page").addEventListener("change", () => $("#pager").requestSubmit());
$("#pager").addEventListener("submit", (event) => {
  event.preventDefault();
  if ($("#page").valueAsNumber !== Number(view.page)) go({ page: String($("#page").valueAsNumber) });
});
$("#order").addEventListener("change", ({ target }) => go({ order: target.value, page: "1" }));
