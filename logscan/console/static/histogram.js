// Events over time, stacked by level. A click, a drag or the keyboard narrows the range.

import { $, drawToWidth, fill, h, hasChanged, quietButton, svg } from "./dom.js";
import { narrow } from "./filters.js";
import { counted, whole } from "./format.js";
import { frame } from "./plot.js";
import { answerOf } from "./requests.js";
import { LEVELS } from "./rows.js";
import { go, view } from "./state.js";
import { clock, duration, iso, tick, zoneName } from "./times.js";

const HEIGHT = 124;
const NO_LEVEL = "none";
const KEYS = "Arrow keys choose a bar, with Shift several, and Enter narrows the range to them.";

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

// Each level that these buckets have, with its count. The most severe comes first, and lies on the axis.
function levelsIn(buckets) {
  const known = LEVELS.map((level) => [level, sum(buckets.map(({ levels }) => levels[level] ?? 0))]);
  const rest = sum(buckets.map(({ count }) => count)) - sum(known.map(([, count]) => count));
  return [...known, [NO_LEVEL, rest]].filter(([, count]) => count > 0);
}

const hasLevels = (levels) => levels.some(([level]) => level !== NO_LEVEL);
const nameOf = (level) => (level === NO_LEVEL ? "no level" : level);

// A piece of a bar. The severe levels also have a texture, so that colour is not all that tells them apart.
function piece(level, box) {
  const texture = { fatal: "crossed", error: "hatched", warn: "dotted" }[level];
  return [
    svg("rect", { class: `piece ${level}`, ...box }),
    texture && svg("rect", { fill: `url(#${texture})`, ...box }),
  ];
}

function legendOf(levels, untimed) {
  const entries = levels.map(([level, count]) => {
    const content = [
      svg("svg", { width: 12, height: 12, "aria-hidden": "true" }, piece(level, { width: 12, height: 12, rx: 2 })),
      `${nameOf(level)} ${whole(count)}`,
    ];
    const keep = () => narrow({ path: ["__level__"], text: level, kind: "text" }, false);
    return level === NO_LEVEL
      ? h("span", {}, content)
      : quietButton(content, keep, { title: `Keep only ${level} events`, "data-level": level });
  });
  const caveat = untimed > 0 && h("small", {}, `not counting ${counted(untimed, "event")} with no time`);
  return h("p", { class: "legend" }, entries, caveat);
}

function barOf(bucket, across, y) {
  let top = y(0);
  return svg(
    "g",
    { class: "bar" },
    levelsIn([bucket]).map(([level, count]) => {
      // One error among a million events still shows.
      const height = Math.max(2, y(0) - y(count));
      top -= height;
      return piece(level, { ...across, y: top, height });
    }),
  );
}

// Lets the pointer and the keyboard choose a run of buckets. `show` gets its two ends, or none.
function listenForChoice(picture, count, under, show, choose) {
  let [anchor, place] = [undefined, -1];
  const ends = () => [anchor ?? place, place].sort((a, b) => a - b);
  const clear = () => {
    [anchor, place] = [undefined, -1];
    show();
  };
  picture.onpointermove = (event) => {
    place = under(event);
    show(ends());
  };
  picture.onpointerdown = (event) => {
    if (event.button !== 0) return;
    picture.setPointerCapture(event.pointerId);
    anchor = under(event);
  };
  picture.onpointerup = (event) => {
    place = under(event);
    if (anchor !== undefined) choose(ends());
    anchor = undefined;
  };
  picture.onkeydown = (event) => {
    const next = { ArrowLeft: (place < 0 ? count : place) - 1, ArrowRight: place + 1, Home: 0, End: count - 1 }[
      event.key
    ];
    if (event.key === "Enter" && place >= 0) choose(ends());
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    anchor = event.shiftKey && place >= 0 ? (anchor ?? place) : undefined;
    place = Math.max(0, Math.min(count - 1, next));
    show(ends());
  };
  for (const name of ["pointerleave", "pointercancel", "blur"]) picture.addEventListener(name, clear);
}

function descriptionOf(buckets) {
  const levels = levelsIn(buckets);
  const events = counted(sum(buckets.map(({ count }) => count)), "event");
  const text = `${events} from ${clock(buckets[0].from)} to ${clock(buckets.at(-1).to)}`;
  const parts = levels.map(([level, count]) => `${whole(count)} ${nameOf(level)}`);
  return hasLevels(levels) ? `${text}: ${parts.join(", ")}` : text;
}

function pictureOf(buckets, width, detail) {
  const [start, end] = [buckets[0].from, buckets.at(-1).to];
  const step = Math.max(...buckets.map(({ from, to }) => to - from));
  const usual = `${clock(start)} to ${clock(end)} ${zoneName()}, ${duration(step)} a bar`;
  const { x, y, grid, labels, shareAt } = frame(
    width,
    HEIGHT,
    buckets.map(({ count }) => count),
    { isWhole: true },
  );
  const share = (seconds) => (seconds - start) / (end - start);
  const between = (from, to, gap) => ({
    x: x(share(from)) + gap,
    width: Math.max(1, x(share(to)) - x(share(from)) - 2 * gap),
  });
  const bars = buckets.map((bucket) => barOf(bucket, between(bucket.from, bucket.to, width > 600 ? 1 : 0.5), y));
  const shade = svg("rect", { class: "shade", y: 0, height: y(0) });
  const ticks = labels(buckets.map(({ from }) => [share(from), tick(from, end - start, step)]));
  const attributes = {
    width,
    height: HEIGHT,
    tabindex: 0,
    role: "application",
    "aria-label": `Events, ${usual}. ${KEYS}`,
  };
  const picture = svg("svg", attributes, grid, shade, bars, ticks);
  const under = (event) => {
    const seconds = start + shareAt(event.clientX - picture.getBoundingClientRect().left) * (end - start);
    return Math.max(
      0,
      buckets.findLastIndex(({ from }) => from <= seconds),
    );
  };
  const show = (ends) => {
    const chosen = ends ? buckets.slice(ends[0], ends[1] + 1) : [];
    const box = ends ? between(chosen[0].from, chosen.at(-1).to, 0) : { width: 0 };
    for (const [name, value] of Object.entries(box)) shade.setAttribute(name, value);
    detail.textContent = ends ? descriptionOf(chosen) : usual;
  };
  listenForChoice(picture, buckets.length, under, show, ([first, last]) =>
    go({ from: iso(buckets[first].from), to: iso(buckets[last].to), page: "1" }),
  );
  show();
  return picture;
}

export function showHistogram(search) {
  const [figure, answer] = [$("#histogram"), answerOf(search)];
  figure.hidden = !answer?.buckets?.length && (!search.isActive || figure.hidden);
  figure.classList.toggle("stale", !answer);
  if (!answer?.buckets?.length || !hasChanged(figure, [answer, view.zone])) return;
  const { buckets, total } = answer;
  const [start, end, levels] = [buckets[0].from, buckets.at(-1).to, levelsIn(buckets)];
  const untimed = total - sum(levels.map(([, count]) => count));
  const detail = h("span", { role: "status" });
  const wider = () => go({ from: iso(Math.max(0, 2 * start - end)), to: iso(2 * end - start), page: "1" });
  const heading = [
    h("strong", {}, counted(total, "event")),
    untimed > 0 && h("small", {}, `${whole(untimed)} with no time`),
  ];
  fill($("#histogram figcaption"), heading, detail, (view.from || view.to) && quietButton("Zoom out", wider));
  fill($("#levels"), hasLevels(levels) && legendOf(levels, untimed));
  figure.classList.toggle("plain", !hasLevels(levels));
  drawToWidth($("#histogram .plot"), (width) => {
    const hadFocus = $("#histogram .plot").contains(document.activeElement);
    const picture = pictureOf(buckets, width, detail);
    fill($("#histogram .plot"), picture);
    if (hadFocus) picture.focus({ preventScroll: true });
  });
}
