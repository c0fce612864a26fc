// Downloads of every row. Each goes on whatever the page does next, and says how it ended.

import { messageOf } from "./activity.js";
import { $, banner, h, keepChildren } from "./dom.js";
import { reading, size } from "./format.js";
import { begin } from "./requests.js";
import { ordering, state, update } from "./state.js";

const KEPT_MILLIS = 60000;

let serial = 0;

async function save(response, request) {
  const { store, format } = request.parameters;
  const isComplete = response.headers.get("X-Logscan-Complete") === "true";
  const name = `${store}${isComplete ? "" : "-incomplete"}.${format === "raw" ? "log" : format}`;
  const blob = await response.blob();
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MILLIS);
  // The word that all went well goes with the next question.
  request.outlastsQuestion = !isComplete;
  return { name, isComplete, bytes: blob.size, used: JSON.parse(response.headers.get("X-Logscan-Report")) };
}

function outcomeOf(request) {
  const onclick = () => {
    request.drop();
    update();
  };
  const dismiss = h("button", { class: "dismiss", onclick }, "Dismiss");
  if (request.status === "failed" && request.error.isMistake) return banner("error", h("div", {}, `The download failed. ${request.error.message}`), dismiss);
  if (request.status !== "done") return messageOf(request, dismiss);
  const { name, isComplete, bytes, used } = request.answer;
  const caveat = !isComplete && h("strong", {}, " It is incomplete, since some logs could not be read.");
  return banner(isComplete ? "plain" : "incomplete", h("div", {}, `Saved ${name}, ${size(bytes)}.`, used && ` ${reading(used)}.`, caveat), dismiss);
}

export function showDownloads() {
  const downloads = [...state.requests.values()].filter(({ endpoint, isActive }) => endpoint === "download" && !isActive);
  keepChildren($("#downloads"), downloads.map(({ id, status }) => `${id} ${status}`), (place) => outcomeOf(downloads[place]));
}

$("#download").addEventListener("change", ({ target }) => {
  const parameters = { ...state.question, format: target.value, ...ordering() };
  target.value = "";
  begin(`download-${++serial}`, "download", parameters, { label: "The download", read: save, outlastsQuestion: true });
  update();
});
