// Numbers, sizes and log text as people read them.

import { h } from "./dom.js";

export const whole = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const compact = (number) => number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

export function size(bytes) {
  const power = Math.min(5, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return power ? `${(bytes / 1000 ** power).toFixed(1)} ${" kMGTP"[power]}B` : `${bytes} B`;
}

export function money({ amount, currency }) {
  const digits = Number(amount) < 0.1 && Number(amount) > 0 ? { maximumSignificantDigits: 2 } : {};
  const shown = Number(amount).toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2, ...digits });
  return { USD: `$${shown}`, CNY: `¥${shown}` }[currency] ?? `${shown} ${currency}`;
}

export function scanned({ bytes_scanned: bytes, objects_cached: cached }) {
  if (!cached) return size(bytes);
  return `${size(bytes)} (${bytes ? "partly cached" : "cached"})`;
}

// What a request read, in a few words.
export function usageOf(report) {
  const shown = report.bytes_materialised > 0 && `${size(report.bytes_materialised)} read to show events`;
  return [`${scanned(report)} scanned`, shown, report.cost.prices !== "free" && money(report.cost)]
    .filter(Boolean)
    .join(", ");
}

// A share is never rounded to all or to none.
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Number((100 * share).toPrecision(2))}%`;
}

// The text with its control characters, and those that reorder text, spelt out.
export const visible = (text) =>
  text.replace(
    // eslint-disable-next-line no-control-regex
    /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

// A text that is empty, or has space at an end, is quoted, since it would look like none or like another.
export const delimited = (text) => (text && text === text.trim() ? text : JSON.stringify(text));

// A field's name, which wraps after its dots and underscores, since long names often differ only at the end.
export const wrappableName = (name) =>
  visible(delimited(name))
    .split(/(?<=[._/])/)
    .map((piece) => [piece, h("wbr")]);

export const clipped = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

export function highlighter(terms) {
  const escaped = terms.slice(0, 200).map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(`(${escaped.sort((a, b) => b.length - a.length).join("|") || "(?!)"})`, "i");
  return (text) =>
    visible(text)
      .split(pattern)
      .map((piece, place) => (place % 2 ? h("mark", {}, piece) : piece));
}

// JSON text, indented. It is never parsed, since that would round long numbers.
export function indented(json) {
  let depth = 0;
  const line = () => "\n" + "  ".repeat(depth);
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + line();
    }
    if (token === "}" || token === "]") {
      depth--;
      return line() + token;
    }
    if (token === ",") return token + line();
    return token === ":" ? ": " : token;
  });
}
