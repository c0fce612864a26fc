// All that the page knows, but for what is being typed. Every part draws itself from `view` and `state`.
// Only `go` and `run` change the view, and a handler that changes the state ends with `update`.

const DEFAULTS = {
  tab: "search",
  store: "",
  dialect: "sls",
  q: "",
  from: "",
  to: "",
  scan: "",
  order: "newest",
  page: "1",
  zone: "utc",
  compare: "",
  around: "",
};
const CHOICES = {
  tab: /^(search|patterns|live|inspector|cost|jobs)$/,
  dialect: /^(sls|athena|splunk)$/,
  order: /^(newest|oldest|source)$/,
  page: /^[1-9]\d{0,11}$/,
  zone: /^(utc|local)$/,
  compare: /^(15m|1h|4h|1d|7d)$/,
  around: /^\d+:./s,
};
const AGO = /^-(\d+)([smhdw])$/;
const UNIT_SECONDS = { s: 1, m: 60, h: 3600, d: 86400, w: 604800 };
const MAX_COLUMNS = 20;

// What the page shows. It lives in the URL's fragment, which no server or proxy sees.
export const view = { ...DEFAULTS, columns: [] };

// What lasts for one question. Asking another, or the same again, starts it afresh.
const fresh = () => ({ rowSize: 0, patternsPage: null, values: null, isMeasuring: false, live: null });

// What a link does not restore.
export const state = {
  setup: null,
  question: null,
  // The latest request of each part, by name. requests.js fills it.
  requests: new Map(),
  // For each store, the names of the fields that have been seen in it.
  names: new Map(),
  openFields: new Set(),
  fieldFilter: "",
  // The rows that are open, so that they stay so when their list is drawn again.
  openRows: new WeakSet(),
  // How many surrounding events are wanted on each side, and which side last grew.
  reach: null,
  downloadsBegun: 0,
  // Whether a download has been chosen since a file was last sent to the browser.
  hasUnusedClick: false,
  ...fresh(),
};

// What puts events in the chosen order. Every request for them takes it, since a limit keeps other events in another.
export const ordering = () => ({ reverse: view.order === "newest", by_time: view.order === "oldest" });

let draw;
let questionKey;

export function update(changes = {}) {
  Object.assign(state, changes);
  draw();
}

// A relative time is fixed here, so that the search, its later pages and its download agree.
function pinned(bound, now) {
  const [, count, unit] = AGO.exec(bound) ?? [];
  if (count) return String(Math.max(0, now - count * UNIT_SECONDS[unit]));
  return bound === "now" ? String(now + 1) : bound;
}

const dependsOnZone = (bound) => !/^(\d*|now|.*\dZ)$/.test(bound) && !AGO.test(bound);

function settleQuestion() {
  const { stores } = state.setup;
  view.store = view.store ? (stores.find((name) => name === view.store.toLowerCase()) ?? view.store) : stores[0];
  const { store, dialect, q: statement, from, to, scan } = view;
  const zone = view.zone === "local" ? Intl.DateTimeFormat().resolvedOptions().timeZone : "UTC";
  const key = JSON.stringify([store, dialect, statement, from, to, scan, [from, to].some(dependsOnZone) && zone]);
  if (key === questionKey) return;
  questionKey = key;
  const now = Math.floor(Date.now() / 1000);
  const [start, end] = [from, to || (from.startsWith("-") ? "now" : "")].map((bound) => pinned(bound, now));
  Object.assign(state, fresh(), { question: { store, dialect, statement, start, end, zone, scan: Boolean(scan) } });
  for (const request of state.requests.values()) if (!request.outlastsQuestion) request.drop();
}

function restore() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const [name, usual] of Object.entries(DEFAULTS)) {
    view[name] = given.has(name) && (CHOICES[name]?.test(given.get(name)) ?? true) ? given.get(name) : usual;
  }
  view.columns = [...new Set(given.getAll("column"))].slice(0, MAX_COLUMNS);
  settleQuestion();
  draw();
}

export function load(setup, drawPage) {
  state.setup = setup;
  draw = drawPage;
  addEventListener("popstate", restore);
  restore();
}

// Changes the view, as a step that Back undoes.
export function go(changes) {
  Object.assign(view, changes);
  const chosen = Object.keys(DEFAULTS)
    .filter((name) => view[name] !== DEFAULTS[name])
    .map((name) => [name, view[name]]);
  const hash = `#${new URLSearchParams([...chosen, ...view.columns.map((name) => ["column", name])])}`;
  if (hash !== (location.hash || "#")) history.pushState(null, "", hash);
  settleQuestion();
  draw();
}

// Asks a question from its first page, even if it is the one that was last asked.
export function run(changes) {
  questionKey = undefined;
  go({ page: "1", ...changes });
}

export function toggleColumn(name) {
  const others = view.columns.filter((each) => each !== name);
  go({ columns: others.length < view.columns.length ? others : [...others, name].slice(-MAX_COLUMNS) });
}
