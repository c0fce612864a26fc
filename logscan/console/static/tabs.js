// The job inspector, the cost report and transformation jobs.

import { account, perform, showProblems } from "./activity.js";
import { send } from "./api.js";
import { $, fill, h, table } from "./dom.js";
import { counted, money, size, span, visible, whole } from "./format.js";
import { currentQuestion, mayScan } from "./search.js";
import { view } from "./view.js";

const JOBS_REFRESH_MILLIS = 10000;
const SUMMARY = ["schema", "remoteSearch", "reportSearch", "scanCount", "eventCount", "resultCount", "runDuration", "hint"];

let refresh;

function inspection(steps, analyze) {
  const figure = (number) => (number === null ? "" : whole(number));
  const said = ({ stage, detail, rows_out: count, seconds }) =>
    stage === "runDuration" ? `${seconds.toFixed(3)} s` : Number.isInteger(count) ? [whole(count), h("small", {}, ` ${detail}`)] : visible(detail) || "nothing";
  const summary = steps.filter((step) => SUMMARY.includes(step.stage)).map((step) =>
    h("div", { class: step.stage === "hint" && "hint" }, h("dt", {}, step.stage), h("dd", {}, said(step))));
  const rows = steps.filter((step) => !SUMMARY.includes(step.stage)).map((step) => [
    h("span", { class: `tag ${step.place}` }, step.place),
    h("b", {}, step.stage),
    h("small", {}, step.type),
    ...(analyze ? [figure(step.rows_in), figure(step.rows_out), step.seconds?.toFixed(3)] : []),
    visible(step.detail),
  ]);
  const headings = ["Place", "Stage", "Type", ...(analyze ? ["Rows in", "Rows out", "Seconds"] : []), "Detail"];
  return [h("dl", { class: "facts" }, summary), table(headings, rows, analyze ? [3, 4, 5] : [])];
}

export function showInspector(confirmOver, analyze = false) {
  const question = currentQuestion();
  const measure = () => showInspector(confirmOver, true);
  if (!analyze) fill($("#inspector"));
  return perform(async (ask) => {
    if (analyze && !(await mayScan(ask, confirmOver, measure))) return;
    const { steps, report } = await ask("explain", { ...question, analyze });
    const heading = analyze ? h("dl", { class: "account" }, account(report)) : h("p", {}, "The plan. No logs have been read.");
    const toolbar = h("div", { class: "toolbar" }, heading, h("button", { id: "analyze", onclick: measure }, "Run and measure"));
    fill($("#inspector"), h("div", { class: "card" }, toolbar, inspection(steps, analyze)));
    showProblems(report);
  });
}

export function showCost() {
  return perform(async (_, signal) => {
    const src = URL.createObjectURL(await (await send("cost", {}, signal)).blob());
    fill($("#cost"), h("iframe", { src, sandbox: "", title: "Cost report", onload: () => URL.revokeObjectURL(src) }));
  });
}

function jobCard({ name, state, shards, listing, errors, notes }) {
  const total = (key) => shards.reduce((sum, shard) => sum + shard[key], 0);
  const figures = {
    "Events in": whole(total("events_in")),
    "Events out": whole(total("events_out")),
    Dropped: whole(total("events_dropped")),
    Waiting: size(total("bytes_waiting")),
    Lag: span(Math.max(0, ...shards.map((shard) => shard.lag_seconds))),
  };
  const keys = ["shard", "checkpoint", "lag_seconds", "objects_waiting", "events_in", "events_out", "events_dropped", "errors"];
  const used = shards.filter((shard) => keys.slice(1).some((key) => shard[key]));
  const rows = used.map((shard) => [...keys.map((key) => whole(shard[key])), visible(shard.last_object ?? "")]);
  const headings = ["Shard", "Checkpoint", "Lag, s", "Waiting", "In", "Out", "Dropped", "Errors", "Last object"];
  const cost = listing.currency && `Listing: ${counted(listing.requests, "request")}, ${money({ ...listing, amount: listing.cost_a_day })} a day`;
  return h(
    "div",
    { class: "card job" },
    h("div", { class: "toolbar" }, h("h2", {}, name, h("span", { class: `tag ${state}` }, state)), h("small", {}, cost)),
    errors.map((error) => h("p", { class: "banner error" }, visible(error))),
    notes.map((note) => h("p", { class: "banner plain" }, visible(note))),
    h("dl", { class: "figures" }, Object.entries(figures).map(([term, text]) => h("div", {}, h("dt", {}, term), h("dd", {}, text)))),
    rows.length > 0 && table(headings, rows, [...keys.keys()]),
  );
}

export function showJobs() {
  clearTimeout(refresh);
  return perform(async (_, signal) => {
    const { jobs } = await (await send("jobs", {}, signal)).json();
    const nothing = h("p", { class: "card nothing" }, "No job for these logs has run on this machine. Start one with ", h("code", {}, "logscan transform run JOB.toml"), ".");
    fill($("#jobs"), jobs.length ? jobs.map(jobCard) : nothing);
    if (jobs.some((job) => job.state === "running")) {
      refresh = setTimeout(() => view.tab === "jobs" && !document.hidden && showJobs(), JOBS_REFRESH_MILLIS);
    }
  });
}
