// Times in the zone that the page shows, written and read.

import { view } from "./state.js";

const WRITTEN = /^(\d{4}-\d\d-\d\d)(?:[ T](\d?\d:\d\d)(?:(:\d\d)(?:[.,](\d{1,9}))?)?)?(?: (UTC|local))?$/;
const INSTANT = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?Z$/;

export const zoneName = () => (view.zone === "local" ? "local" : "UTC");

export const iso = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");

export function clock(seconds, zone = view.zone) {
  const offset = zone === "local" ? new Date(seconds * 1000).getTimezoneOffset() * 60 : 0;
  const date = new Date((Math.floor(seconds) - offset) * 1000);
  return Number.isNaN(date.getTime()) ? String(seconds) : date.toISOString().slice(0, -5).replace("T", " ");
}

// A time's label on an axis that covers so many seconds in steps of that size.
export function tick(seconds, covered, step, zone = view.zone) {
  const text = clock(seconds, zone);
  if (step >= 86400) return text.slice(0, 10);
  return covered > 86400 ? text.slice(5, 16) : text.slice(11, step < 60 ? 19 : 16);
}

export function duration(seconds) {
  const [unit, name] = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([length]) => seconds >= length) ?? [1, "s"];
  return `${Number((seconds / unit).toFixed(1))} ${name}`;
}

// A typed date becomes an instant, so that a link means the same in every zone. The server reads any other bound.
export function boundOf(typed, shownZone) {
  const text = typed.trim();
  const [, day, minute = "00:00", second = ":00", fraction, named] = WRITTEN.exec(text) ?? [];
  const zone = named?.toLowerCase() ?? shownZone;
  const seconds = Date.parse(`${day}T${minute.padStart(5, "0")}${second}${zone === "utc" ? "Z" : ""}`) / 1000;
  if (!day || !clock(seconds, zone).startsWith(day)) return text;
  return iso(seconds).replace("Z", fraction ? `.${fraction}Z` : "Z");
}

export function shownBound(bound, zone) {
  const [, whole, fraction = ""] = INSTANT.exec(bound) ?? [];
  const seconds = Date.parse(`${whole}Z`) / 1000;
  return whole && !Number.isNaN(seconds) ? clock(seconds, zone) + fraction : bound;
}
