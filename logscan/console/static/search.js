// The search tab. Rows come in windows of several pages, and the histogram once for each question.

import { account, banner, perform, showProblems } from "./activity.js";
import { send } from "./api.js";
import { chartOf } from "./chart.js";
import { $, fill, h, table } from "./dom.js";
import { eventsOf, showFieldNames, showFields } from "./events.js";
import { clock, counted, highlighter, money, size, visible, whole } from "./format.js";
import { showHistogram, totalOf } from "./histogram.js";
import { go, question, view } from "./view.js";

// The rows in a window and on a page. Large events get the next size.
const SIZES = [[500, 50], [50, 50], [5, 5], [1, 1]];
const MAX_CELL_CHARACTERS = 5000;

// What is known of the latest question.
let known = {};

export function forget() {
  known = {};
}

export function currentQuestion() {
  const key = JSON.stringify(question(0));
  if (known.key !== key) known = { key, question: question(Math.floor(Date.now() / 1000)), size: 0 };
  return known.question;
}

// Says whether the scan may start. If not, it has asked, and calls `resume` on a yes.
export async function mayScan(ask, confirmOver, resume) {
  const own = known;
  if (own.isAllowed) return true;
  const { estimate } = await ask("estimate", own.question);
  const raw = estimate.bytes_scanned + estimate.bytes_materialised;
  if (raw <= confirmOver) return (own.isAllowed = true);
  const bound = estimate.is_upper_bound ? "up to " : estimate.is_sampled ? "about " : "";
  const price = estimate.cost.prices === "free" ? "" : ` and cost ${bound}${money(estimate.cost)}`;
  const objects = `${size(estimate.bytes_fetched)} stored, in ${counted(estimate.objects_read, "object")}`;
  const onclick = () => ((own.isAllowed = true), resume());
  banner(
    "estimate",
    h("div", {}, h("strong", {}, `This will scan ${bound}${size(raw)}${price}.`),
      ` That is ${objects}. The histogram, and each ${SIZES[0][0]} rows, may read it again. A shorter time range may read less.`),
    h("button", { class: "primary", onclick }, "Scan"),
  );
  return false;
}

// A log's own fields are text, whatever their JSON type. Only a column that the statement made has another.
async function narrow(field, { text, kind, path = [field] }, excludes) {
  const isMade = known.loaded.columns.some(([name, type]) => name === field && type !== "member");
  const parameters = { statement: view.q, dialect: view.dialect, path, value: text, kind: isMade ? kind : "text", excludes };
  await perform(async () => go({ q: (await (await send("narrow", parameters)).json()).statement, page: "1" }));
}

async function loadWindow(own, ask) {
  const [windowRows, pageRows] = SIZES[own.size];
  const offset = (view.page - 1) * pageRows;
  const { loaded } = own;
  if (loaded?.order === view.order && offset >= loaded.start && offset < loaded.start + windowRows) return;
  const start = offset - (offset % windowRows);
  const page = { offset: start, lines: windowRows + 1, reverse: view.order === "newest" };
  try {
    const answer = await ask("rows", { ...own.question, ...page });
    const rows = answer.rows.map((cells) => new Map(cells.map(([name, text, kind]) => [name, { text, kind }])));
    own.loaded = { ...answer, rows, start, order: view.order, windowRows, pageRows };
  } catch (error) {
    if (error.code !== "ResultTooLarge" || own.size === SIZES.length - 1) throw error;
    own.size++;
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

function showPager({ loaded, histogram }) {
  const { windowRows, pageRows } = loaded;
  const first = (view.page - 1) * pageRows;
  const end = loaded.start + loaded.rows.length;
  const isLast = loaded.rows.length <= windowRows && (loaded.rows.length > 0 || loaded.start === 0);
  const total = isLast ? end : loaded.is_events && histogram ? totalOf(histogram) : undefined;
  const last = Math.min(first + pageRows, end);
  $("#pager span").textContent = last > first ? `${whole(first + 1)} to ${whole(last)}${total ? ` of ${whole(total)}` : ""}` : "";
  $("#pager output").textContent = total ? `of ${whole(Math.ceil(total / pageRows))}` : "";
  $("#page").value = view.page;
  $("#previous").disabled = first === 0;
  $("#next").disabled = end <= first + pageRows;
  $("#pager").hidden = $("#previous").disabled && $("#next").disabled;
}

function showRows(own, fieldNames) {
  const { rows, start, report, terms, columns, windowRows, pageRows, is_events: isEvents } = own.loaded;
  const page = rows.slice((view.page - 1) * pageRows - start).slice(0, pageRows);
  const all = rows.slice(0, windowRows);
  const names = isEvents ? [] : [...new Set([...columns.map(([name]) => name), ...all.flatMap((row) => [...row.keys()])])];
  const mark = highlighter(terms);
  const nothing = h("p", { class: "nothing" }, view.page > 1 ? "This page is past the last row." : "Nothing matches.");
  fill($("#rows"), !page.length ? nothing : isEvents ? eventsOf(page, mark, narrow) : tableOf(names, page, mark));
  fill($("#chart"), !isEvents && page.length > 0 && chartOf(names, all));
  if ($("#chart .plot") && (start || rows.length > all.length)) {
    const shown = `The chart has only rows ${whole(start + 1)} to ${whole(start + all.length)}. A longer span makes fewer.`;
    $("#chart").prepend(h("p", { class: "banner incomplete" }, shown));
  }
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
  if (own.histogram?.order !== view.order) showHistogram((own.histogram = null));
  $("#result").classList.toggle("stale", !own.loaded);
  return perform(async (ask, signal) => {
    const { order } = view;
    let isShown = false;
    try {
      if (!(await mayScan(ask, confirmOver, () => showSearch(confirmOver, fieldNames)))) return;
      // A join has no histogram, and the rows' own request tells of any other mistake.
      const counting = own.histogram ?? ask("histogram", { ...own.question, reverse: order === "newest" }).catch((error) => ({ error }));
      await loadWindow(own, ask);
      showRows(own, fieldNames);
      isShown = true;
      const answer = await counting;
      if (answer.error && !answer.error.isMistake) throw answer.error;
      if (answer.error) return;
      showHistogram((own.histogram = { ...answer, order }));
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
