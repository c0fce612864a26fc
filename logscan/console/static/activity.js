// What is running: its progress, the way to cancel it, and how it went wrong.

import { ask } from "./api.js";
import { $, fill, h } from "./dom.js";
import { showMistake } from "./editor.js";
import { counted, money, scanned, size, visible } from "./format.js";

let current;

export function banner(kind, ...content) {
  $("#messages").append(h("div", { class: `banner ${kind}`, role: kind === "error" && "alert" }, content));
}

export function showProblems({ complete, problems, problem_count: count }, what = "result") {
  if (complete || $("#messages .incomplete")) return;
  const items = problems.map(({ object, reason }) => h("li", {}, h("code", {}, visible(object)), `: ${visible(reason)}`));
  const more = count > items.length && h("li", {}, `and ${count - items.length} more`);
  const heading = h("strong", {}, `This ${what} is incomplete.`);
  banner("incomplete", h("div", {}, heading, " Some logs could not be read.", h("ul", {}, items, more)));
}

export function account(report) {
  const item = (name, value, title) => h("div", { title }, h("dt", {}, name), h("dd", {}, value));
  const objects = `${counted(report.objects_read, "object")} read, ${report.objects_cached} cached, ${report.objects_indexed} indexed`;
  return [
    item("Analysis mode", report.mode[0].toUpperCase() + report.mode.slice(1), objects),
    item("Scanned data volume", scanned(report), `${size(report.bytes_fetched)} as stored`),
    report.bytes_materialised > 0 && item("Read to show events", size(report.bytes_materialised)),
    report.cost.prices !== "free" && item("Cost", money(report.cost)),
    item("Time", `${report.seconds.toFixed(2)} s`, `${counted(report.events_scanned, "event")} examined`),
  ];
}

function showProgress(all) {
  const sum = (key) => all.reduce((total, each) => total + each[key], 0);
  const bar = $("#running progress");
  if (all.length && all.every((each) => each.bytes_listed)) bar.value = sum("bytes_fetched") / sum("bytes_listed");
  else bar.removeAttribute("value");
  const shown = sum("bytes_materialised") ? `, ${size(sum("bytes_materialised"))} read to show events` : "";
  const done = `Scanned ${size(sum("bytes_scanned"))}${shown}, ${counted(sum("events_scanned"), "event")}`;
  $("#running span").textContent = all.length ? done : "Listing the source…";
}

// Runs `work(ask, signal)` in place of whatever was running.
export async function perform(work, { keepsMessages = false } = {}) {
  current?.abort();
  const own = (current = new AbortController());
  const progress = new Map();
  const timer = setTimeout(() => ($("#running").hidden = own !== current), 300);
  const askWithProgress = (name, parameters) =>
    ask(name, parameters, own.signal, (now) => showProgress([...progress.set(name, now).values()]));
  if (!keepsMessages) fill($("#messages"));
  showProgress([]);
  $("#running").hidden = true;
  document.body.setAttribute("aria-busy", "true");
  try {
    await work(askWithProgress, own.signal);
  } catch (error) {
    if (own !== current) return;
    if (own.signal.aborted) banner("plain", "The query was cancelled.");
    else if (error.isMistake) showMistake(error);
    else banner("error", error instanceof TypeError ? `The server cannot be reached: ${error.message}` : visible(error.message));
  } finally {
    clearTimeout(timer);
    own.abort();
    if (own === current) {
      $("#running").hidden = true;
      document.body.setAttribute("aria-busy", "false");
    }
  }
}

$("#cancel").addEventListener("click", () => current.abort());
