// The jobs tab. It refreshes itself for as long as it can be seen.

import { showMessages } from "./activity.js";
import { $, banner, h, refill, table } from "./dom.js";
import { counted, money, size, visible, whole } from "./format.js";
import { answerOf, begin, readJson, want } from "./requests.js";
import { state, update, view } from "./state.js";
import { duration } from "./times.js";

const REFRESH_MILLIS = 10000;
const SHARD_COLUMNS = {
  shard: "Shard",
  checkpoint: "Checkpoint",
  lag_seconds: "Lag, s",
  objects_waiting: "Waiting",
  events_in: "In",
  events_out: "Out",
  events_dropped: "Dropped",
  errors: "Errors",
};

function figuresOf(shards) {
  const total = (key) => shards.reduce((sum, shard) => sum + shard[key], 0);
  const figures = {
    "Events in": whole(total("events_in")),
    "Events out": whole(total("events_out")),
    Dropped: whole(total("events_dropped")),
    Waiting: size(total("bytes_waiting")),
    Lag: duration(Math.max(0, ...shards.map((shard) => shard.lag_seconds))),
  };
  const keys = Object.keys(SHARD_COLUMNS);
  const used = shards.filter((shard) => keys.slice(1).some((key) => shard[key]));
  const rows = used.map((shard) => [...keys.map((key) => whole(shard[key])), visible(shard.last_object ?? "")]);
  return [
    h(
      "dl",
      { class: "figures" },
      Object.entries(figures).map(([term, text]) => h("div", {}, h("dt", {}, term), h("dd", {}, text))),
    ),
    rows.length > 0 &&
      table([...Object.values(SHARD_COLUMNS), "Last object"], rows, { numeric: [...keys.keys()], stacks: true }),
  ];
}

function cardOf({ name, state: condition, shards, listing, errors, notes, problem }) {
  const cost =
    listing?.currency &&
    `Listing: ${counted(listing.requests, "request")}, ${money({ ...listing, amount: listing.cost_a_day })} a day`;
  return h(
    "div",
    { class: "card job" },
    h(
      "div",
      { class: "toolbar" },
      h("h2", {}, visible(name), h("span", { class: `tag ${condition}` }, condition)),
      h("small", {}, cost),
    ),
    [...new Set([problem, ...(errors ?? [])])].map((error) => error && banner("error", visible(error))),
    notes?.map((note) => banner("plain", visible(note))),
    condition === "unknown"
      ? banner("plain", "Its state cannot be reached, so its figures are not known.")
      : figuresOf(shards),
  );
}

const noJobs = () =>
  h(
    "p",
    { class: "card nothing" },
    "No job for these logs has run on this machine. Start one with ",
    h("code", {}, "logscan transform run JOB.toml"),
    ".",
  );

export function showJobs() {
  const request = want("jobs", "jobs", {}, { label: "Asking for the jobs", read: readJson });
  if (request.isQuiet && request.isActive) return [];
  const jobs = answerOf(request)?.jobs;
  showMessages($("#jobs .messages"), request);
  refill($("#jobs .body"), [JSON.stringify(jobs)], () => jobs && (jobs.length ? jobs.map(cardOf) : noJobs()));
  return [];
}

function refresh() {
  if (view.tab !== "jobs" || document.hidden || state.requests.get("jobs")?.isActive !== false) return;
  begin("jobs", "jobs", {}, { label: "Asking for the jobs", read: readJson, isQuiet: true });
  update();
}

setInterval(refresh, REFRESH_MILLIS);
document.addEventListener("visibilitychange", refresh);
