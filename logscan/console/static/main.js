// Draws the whole page from its state, whenever that changes.

import { reasonOf, showActivity, showMessages } from "./activity.js";
import { send } from "./api.js";
import { showContext } from "./context.js";
import { showCost } from "./cost.js";
import { $, banner, fill, refill } from "./dom.js";
import { showDownloads } from "./downloads.js";
import { showValues } from "./fields.js";
import { visible } from "./format.js";
import { showInspector } from "./inspector.js";
import { showJobs } from "./jobs.js";
import { isFollowing, showLive } from "./live.js";
import { showPatterns } from "./patterns.js";
import { formValues, isEdited, isServed, showQuestion } from "./question.js";
import { forget } from "./requests.js";
import { showSearch } from "./search.js";
import { go, load, state, view } from "./state.js";

// Each draws its tab, and gives the requests that it made for the question.
const TABS = {
  search: showSearch,
  patterns: showPatterns,
  live: showLive,
  inspector: showInspector,
  cost: showCost,
  jobs: showJobs,
};
const WITHOUT_QUESTION = ["cost", "jobs"];

const tabButtons = [...document.querySelectorAll("nav button")];

function draw() {
  const hasQuestion = !WITHOUT_QUESTION.includes(view.tab);
  const isLost = hasQuestion && !isServed();
  for (const button of tabButtons) {
    button.ariaCurrent = String(button.dataset.tab === view.tab);
    $(`#${button.dataset.tab}`).hidden = button.dataset.tab !== view.tab || isLost;
  }
  // These read no logs, and are asked for again at each visit.
  WITHOUT_QUESTION.filter((tab) => tab !== view.tab).forEach(forget);
  $("#question").hidden = !hasQuestion;
  const unknown = `This server has no store ${visible(view.store)}. It has ${state.setup.stores.join(", ")}.`;
  refill($("#trouble"), [isLost && view.store], () => isLost && banner("error", unknown));
  const narrowing = state.requests.get("narrow");
  showQuestion([narrowing, ...(isLost ? [] : TABS[view.tab]())]);
  const sampling = state.requests.get("names");
  showMessages(
    $("#asides"),
    narrowing,
    sampling?.status === "failed" && sampling.parameters.store === view.store ? sampling : undefined,
  );
  showValues();
  showContext();
  showDownloads();
  showActivity();
  $('[data-tab="live"]').classList.toggle("following", isFollowing());
  document.title = `${view.q.slice(0, 60) || view.store} · logscan`;
}

// A tab shows the statement that is in the editor, unless to ask it would end something that is running.
function changeTab(tab) {
  const isRunning = [...state.requests.values()].some((request) => request.isActive && !request.outlastsQuestion);
  const takesEdit = isEdited() && !isRunning && ![tab, view.tab].some((each) => WITHOUT_QUESTION.includes(each));
  go({ ...(takesEdit && { ...formValues(), page: "1" }), tab });
}

for (const button of tabButtons) button.addEventListener("click", () => changeTab(button.dataset.tab));
for (const dialog of document.querySelectorAll("dialog.panel")) {
  dialog.addEventListener("click", ({ target }) => {
    if (target === dialog || target.matches(".close")) dialog.close();
  });
}
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  $("#statement").focus();
});

const setup = await send("setup").then(
  (response) => response.json(),
  (error) => {
    fill($("#trouble"), banner("error", reasonOf(error)));
  },
);
if (setup) load(setup, draw);
