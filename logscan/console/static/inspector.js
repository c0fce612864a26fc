// The inspector tab: a statement's plan, and on request what each of its stages did.

import { account, showMessages } from "./activity.js";
import { $, h, refill, table } from "./dom.js";
import { visible, whole } from "./format.js";
import { answerOf, forget, want } from "./requests.js";
import { state, update } from "./state.js";

const SUMMARY = [
  "schema",
  "remoteSearch",
  "reportSearch",
  "scanCount",
  "eventCount",
  "resultCount",
  "runDuration",
  "hint",
];

function factOf({ stage, detail, rows_out: count, seconds }) {
  if (stage === "runDuration") return `${seconds.toFixed(3)} s`;
  return Number.isInteger(count) ? [whole(count), h("small", {}, ` ${detail}`)] : visible(detail) || "nothing";
}

function inspection(steps, isMeasured) {
  const figure = (number) => (number === null ? "" : whole(number));
  const summary = steps
    .filter((step) => SUMMARY.includes(step.stage))
    .map((step) =>
      h("div", { class: step.stage === "hint" && "hint" }, h("dt", {}, step.stage), h("dd", {}, factOf(step))),
    );
  const rows = steps
    .filter((step) => !SUMMARY.includes(step.stage))
    .map((step) => [
      h("span", { class: `tag ${step.place}` }, step.place),
      h("b", {}, step.stage),
      h("small", {}, step.type),
      ...(isMeasured ? [figure(step.rows_in), figure(step.rows_out), step.seconds?.toFixed(3)] : []),
      visible(step.detail),
    ]);
  const headings = ["Place", "Stage", "Type", ...(isMeasured ? ["Rows in", "Rows out", "Seconds"] : []), "Detail"];
  return [
    h("dl", { class: "facts" }, summary),
    table(headings, rows, { numeric: isMeasured ? [3, 4, 5] : [], stacks: true }),
  ];
}

export function showInspector() {
  const plan = want("plan", "explain", state.question, { label: "Planning" });
  const measuring = state.isMeasuring
    ? want("measure", "explain", { ...state.question, analyze: true }, { label: "Measuring" })
    : undefined;
  const measured = answerOf(measuring);
  const answer = measured ?? answerOf(plan);
  showMessages($("#inspector .messages"), plan, measuring);
  $("#inspector .card").hidden = !answer;
  refill($("#inspector .used"), [measured], () =>
    measured ? account(measured.report) : "The plan. No logs have been read.",
  );
  refill($("#inspector .body"), [answer], () => answer && inspection(answer.steps, Boolean(measured)));
  return [plan, measuring];
}

$("#analyze").addEventListener("click", () => {
  forget("measure");
  update({ isMeasuring: true });
});
