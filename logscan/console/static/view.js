// What the page shows. It lives in the URL's fragment, which no server or proxy sees.

const DEFAULTS = {
  tab: "search", store: "", dialect: "sls", q: "", from: "", to: "", scan: "", order: "newest", page: "1", zone: "utc",
};
const CHOICES = {
  tab: /^(search|inspector|cost|jobs)$/, dialect: /^(sls|athena|splunk)$/, order: /^(newest|source)$/,
  page: /^[1-9]\d{0,11}$/, zone: /^(utc|local)$/,
};

export const view = { ...DEFAULTS };
let show;

function restore() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const [name, usual] of Object.entries(DEFAULTS)) {
    view[name] = given.has(name) && (CHOICES[name]?.test(given.get(name)) ?? true) ? given.get(name) : usual;
  }
  show();
}

export function follow(onChange) {
  show = onChange;
  addEventListener("popstate", restore);
  restore();
}

export function go(changes) {
  Object.assign(view, changes);
  const hash = `#${new URLSearchParams(Object.entries(view).filter(([name, value]) => value !== DEFAULTS[name]))}`;
  if (hash !== (location.hash || "#")) history.pushState(null, "", hash);
  show();
}

// A relative time is fixed here, so that the histogram and every page agree.
function moment(written, now) {
  const [, count, unit] = /^-(\d+)([smhdw])$/.exec(written) ?? [];
  if (count) return String(Math.max(0, now - count * { s: 1, m: 60, h: 3600, d: 86400, w: 604800 }[unit]));
  return written === "now" ? String(now + 1) : written;
}

export function question(now) {
  const to = view.to || (view.from.startsWith("-") ? "now" : "");
  const { store, dialect, q: statement } = view;
  return { store, dialect, statement, start: moment(view.from, now), end: moment(to, now), scan: Boolean(view.scan) };
}
