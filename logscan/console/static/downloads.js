// Downloads of every row. Each goes on whatever the page does next, and says how it ended.
//
// Chromium takes one file from a page for each click or key, and holds back or drops any more. No browser tells the
// page whether it saved a file. So a file with no click of its own waits for one, and none is ever said to be saved.

import { messageOf } from "./activity.js";
import { $, banner, h, keepChildren } from "./dom.js";
import { size, usageOf, visible } from "./format.js";
import { begin } from "./requests.js";
import { ordering, state, update } from "./state.js";

const URL_LIFE_MILLIS = 60000;

const menu = $("#download");

function sendToBrowser(request, file) {
  const href = URL.createObjectURL(file.blob);
  h("a", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), URL_LIFE_MILLIS);
  file.isSent = true;
  // The word that all went well goes with the next question.
  request.outlastsQuestion = !file.isComplete;
  update({ hasUnusedClick: false });
}

async function readFile(response, request) {
  const { store, format } = request.parameters;
  const isComplete = response.headers.get("X-Logscan-Complete") === "true";
  const name = `${store}${isComplete ? "" : "-incomplete"}.${format === "raw" ? "log" : format}`;
  const usage = request.withEstimate(JSON.parse(response.headers.get("X-Logscan-Report")));
  const file = { name, isComplete, usage, blob: await response.blob(), isSent: false };
  if (state.hasUnusedClick) sendToBrowser(request, file);
  return file;
}

function fileBanner(request, dismiss) {
  const file = request.answer;
  const outcome = `${file.name}, ${size(file.blob.size)}, ${file.isSent ? "was sent to the browser" : "is ready"}.`;
  const caveat = !file.isComplete && h("strong", {}, " It is incomplete, since some logs could not be read.");
  const onclick = () => sendToBrowser(request, file);
  const save = h(
    "button",
    { class: file.isSent ? "save" : "save primary", onclick },
    file.isSent ? "Save again" : "Save",
  );
  return banner(
    file.isComplete ? "plain" : "incomplete",
    h("div", {}, `${outcome} ${usageOf(file.usage)}.`, caveat),
    save,
    dismiss,
  );
}

function outcomeOf(request) {
  const onclick = () => {
    request.drop();
    update();
  };
  const dismiss = h("button", { class: "dismiss", onclick }, "Dismiss");
  if (request.status === "done") return fileBanner(request, dismiss);
  if (request.status === "failed" && request.error.isMistake) {
    return banner("error", h("div", {}, `The download failed. ${visible(request.error.message)}`), dismiss);
  }
  return messageOf(request, dismiss);
}

export function showDownloads() {
  const downloads = [...state.requests.values()].filter(
    ({ endpoint, isActive }) => endpoint === "download" && !isActive,
  );
  const keys = downloads.map(({ id, status, answer }) => `${id} ${status} ${answer?.isSent}`);
  keepChildren($("#downloads"), keys, (place) => outcomeOf(downloads[place]));
}

function closeMenu() {
  menu.open = false;
  menu.querySelector("summary").focus();
}

function download(format) {
  const number = state.downloadsBegun + 1;
  const parameters = { ...state.question, format, ...ordering() };
  begin(`download-${number}`, "download", parameters, {
    label: "The download",
    read: readFile,
    outlastsQuestion: true,
  });
  update({ downloadsBegun: number, hasUnusedClick: true });
}

for (const button of menu.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    closeMenu();
    download(button.value);
  });
}
menu.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") closeMenu();
});
addEventListener("click", ({ target }) => {
  if (!menu.contains(target)) menu.open = false;
});
