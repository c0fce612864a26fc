// The search tab. Rows come in windows of several pages, and the histogram once for each question.

import { account, banner, perform, showProblems } from "./activity.js";
import { send } from "./api.js";
import { chartOf } from "./chart.js";
import { $, fill, h, table } from "./dom.js";
import { eventsOf, showFieldNames, showFields } from "./events.js";
import { clock, counted, highlighter, money, size, visible, whole } from "./format.js";
import { showHistogram, totalOf } from "./histogram.js";
import { go, question, view } from "./view.js";

const PAGE_ROWS = 50;
const WINDOW_ROWS = 500;
const MAX_CELL_CHARACTERS = 5000;

// What is known of the latest question.
let known = {};

export function forget() {
  known = {};
}

export function currentQuestion() {
  const key = JSON.stringify(question(0));
  if (known.key !== key) known = { key, question: question(Math.floor(Date.now() / 1000)), windowRows: WINDOW_ROWS };
  return known.question;
}

// Says whether the scan may start. If not, it has asked, and calls `resume` on a yes.
export async function mayScan(ask, confirmOver, resume) {
  const own = known;
  if (own.isAllowed) return true;
  const { estimate } = await ask("estimate", own.question);
  if (estimate.bytes_scanned <= confirmOver) return (own.isAllowed = true);
  const bound = estimate.is_upper_bound ? "up to " : estimate.is_sampled ? "about " : "";
  const price = estimate.cost.prices === "free" ? "" : ` and cost ${bound}${money(estimate.cost)}`;
  const objects = `${size(estimate.bytes_fetched)} stored, in ${counted(estimate.objects_read, "object")}`;
  const onclick = () => ((own.isAllowed = true), resume());
  banner(
    "estimate",
    h("div", {}, h("strong", {}, `This will scan ${bound}${size(estimate.bytes_scanned)}${price}.`),
      ` That is ${objects}. The histogram, and each ${WINDOW_ROWS} rows, may read it again. A shorter time range may read less.`),
    h("button", { class: "primary", onclick }, "Scan"),
  );
  return false;
}

async function narrow(field, { text, kind }, excludes) {
  const parameters = { statement: view.q, dialect: view.dialect, field, value: text, kind, excludes };
  await perform(async () => go({ q: (await (await send("narrow", parameters)).json()).statement, page: "1" }));
}

async function loadWindow(own, ask) {
  const offset = (view.page - 1) * PAGE_ROWS;
  const { loaded } = own;
  if (loaded?.order === view.order && offset >= loaded.start && offset < loaded.start + own.windowRows) return;
  const start = offset - (offset % own.windowRows);
  const page = { offset: start, lines: own.windowRows + 1, reverse: view.order === "newest" };
  try {
    const answer = await ask("rows", { ...own.question, ...page });
    const rows = answer.rows.map((cells) => new Map(cells.map(([name, text, kind]) => [name, { text, kind }])));
    own.loaded = { ...answer, rows, start, order: view.order };
  } catch (error) {
    if (error.code !== "ResultTooLarge" || own.windowRows === PAGE_ROWS) throw error;
    own.windowRows = PAGE_ROWS;
    await loadWindow(own, ask);
  }
}

function tableOf(columns, rows, mark) {
  const shown = (name, cell) => {
    if (!cell) return h("small", {}, "null");
    if (name === "_time" && cell.kind === "number") return clock(Math.floor(cell.text));
    return mark(cell.text.length > MAX_CELL_CHARACTERS ? `${cell.text.slice(0, MAX_CELL_CHARACTERS)}…` : cell.text);
  };
  const isNumber = (name) => name !== "_time" && rows.every((row) => (row.get(name)?.kind ?? "number") === "number");
  const cells = rows.map((row) => columns.map((name) => shown(name, row.get(name))));
  return table(columns.map(visible), cells, columns.flatMap((name, place) => (isNumber(name) ? [place] : [])));
}

function showPager({ loaded, histogram, windowRows }) {
  const first = (view.page - 1) * PAGE_ROWS;
  const end = loaded.start + loaded.rows.length;
  const isLast = loaded.rows.length <= windowRows && (loaded.rows.length > 0 || loaded.start === 0);
  const total = isLast ? end : loaded.is_events && histogram ? totalOf(histogram) : undefined;
  const last = Math.min(first + PAGE_ROWS, end);
  $("#pager span").textContent = last > first ? `${whole(first + 1)} to ${whole(last)}${total ? ` of ${whole(total)}` : ""}` : "";
  $("#pager output").textContent = total ? `of ${whole(Math.ceil(total / PAGE_ROWS))}` : "";
  $("#page").value = view.page;
  $("#previous").disabled = first === 0;
  $("#next").disabled = end <= first + PAGE_ROWS;
  $("#pager").hidden = $("#previous").disabled && $("#next").disabled;
}

function showRows(own, fieldNames) {
  const { rows, start, report, terms, columns, is_events: isEvents } = own.loaded;
  const page = rows.slice((view.page - 1) * PAGE_ROWS - start).slice(0, PAGE_ROWS);
  const all = rows.slice(0, own.windowRows);
  const names = isEvents ? [] : [...new Set([...columns.map(([name]) => name), ...all.flatMap((row) => [...row.keys()])])];
  const mark = highlighter(terms);
  const nothing = h("p", { class: "nothing" }, view.page > 1 ? "This page is past the last row." : "Nothing matches.");
  fill($("#rows"), !page.length ? nothing : isEvents ? eventsOf(page, mark, narrow) : tableOf(names, page, mark));
  fill($("#chart"), !isEvents && page.length > 0 && chartOf(names, all));
  fill($("#account"), account(report));
  fill($("#notes"), report.notes.map((note) => h("li", {}, visible(note))));
  if (isEvents) showFields(all, narrow);
  else fieldNames.then((found) => known === own && showFieldNames(found));
  $("#order").hidden = !isEvents;
  $("#result").hidden = false;
  $("#result").classList.remove("stale");
  showProblems(report);
  showPager(own);
}

export function showSearch(confirmOver, fieldNames) {
  currentQuestion();
  const own = known;
  if (!own.histogram) showHistogram(null);
  $("#result").classList.toggle("stale", !own.loaded);
  return perform(async (ask, signal) => {
    let isShown = false;
    try {
      if (!(await mayScan(ask, confirmOver, () => showSearch(confirmOver, fieldNames)))) return;
      // A join has no histogram, and the rows' own request tells of any other mistake.
      const counting = own.histogram ?? ask("histogram", own.question).catch((error) => ({ error }));
      await loadWindow(own, ask);
      showRows(own, fieldNames);
      isShown = true;
      const answer = await counting;
      if (answer.error && !answer.error.isMistake) throw answer.error;
      if (answer.error) return;
      showHistogram((own.histogram = answer));
      showProblems(answer.report, "histogram");
      showPager(own);
    } finally {
      // Rows must never stand under a question that they do not answer.
      if (!isShown && known === own && (!signal.aborted || !own.loaded)) {
        $("#result").hidden = true;
        fieldNames.then((found) => $("#result").hidden && showFieldNames(found));
      }
    }
  });
}

$("#previous").addEventListener("click", () => go({ page: String(view.page - 1) }));
$("#next").addEventListener("click", () => go({ page: String(Number(view.page) + 1) }));
$("#page").addEventListener("change", () => $("#pager").requestSubmit());
$("#pager").addEventListener("submit", (event) => {
  event.preventDefault();
  if ($("#page").valueAsNumber !== Number(view.page)) go({ page: String($("#page").valueAsNumber) });
});
$("#order").addEventListener("change", ({ target }) => go({ order: target.value, page: "1" }));
$("#download").addEventListener("change", ({ target }) => {
  const format = target.value;
  target.value = "";
  const work = async (_, signal) => {
    const response = await send("download", { ...known.question, format, reverse: view.order === "newest" }, signal);
    const isComplete = response.headers.get("X-Logscan-Complete") === "true";
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: `${view.store}${isComplete ? "" : "-incomplete"}.${format === "raw" ? "log" : format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    if (!isComplete) banner("incomplete", "The download is incomplete, since some logs could not be read.");
  };
  perform(work, { keepsMessages: true });
});
