// Events over time. A click or a drag narrows the range.

import { $, drawn, fill, h, svg } from "./dom.js";
import { clock, counted, scanned, span, tick } from "./format.js";
import { frame } from "./plot.js";
import { go, view } from "./view.js";

const HEIGHT = 124;

const iso = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");

export function totalOf({ buckets, report }) {
  const untimed = view.from || view.to ? 0 : report.events_without_time;
  return buckets.reduce((sum, bucket) => sum + bucket.count, untimed);
}

export function showHistogram(answer) {
  $("#histogram").hidden = !answer?.buckets.length;
  if ($("#histogram").hidden) return;
  const { buckets, report } = answer;
  const [start, end] = [buckets[0].from, buckets.at(-1).to];
  const step = Math.max(...buckets.map((bucket) => bucket.to - bucket.from));
  const usual = `${clock(start)} to ${clock(end)}, ${span(step)} a bar`;
  const detail = h("span", {}, usual);
  const wider = () => go({ from: iso(Math.max(0, 2 * start - end)), to: iso(2 * end - start), page: "1" });
  fill(
    $("#histogram figcaption"),
    h("strong", {}, counted(totalOf(answer), "event")),
    detail,
    h("small", {}, `${report.mode} mode, ${scanned(report)}`),
    (view.from || view.to) && h("button", { class: "quiet", onclick: wider }, "Zoom out"),
  );
  drawn($("#histogram .plot"), (width) => {
    const { x, y, grid, labels, shareAt } = frame(width, HEIGHT, buckets.map((each) => each.count), { isWhole: true });
    const share = (seconds) => (seconds - start) / (end - start);
    const between = (from, to, gap) => ({ x: x(share(from)) + gap, width: Math.max(1, x(share(to)) - x(share(from)) - 2 * gap) });
    const bars = buckets.map(({ from, to, count }) => {
      const height = count && Math.max(2, y(0) - y(count));
      return svg("rect", { class: "bar", ...between(from, to, width > 600 ? 1 : 0.5), y: y(0) - height, height, rx: 1.5 });
    });
    const shade = svg("rect", { class: "shade", y: 0, height: y(0) });
    const ticks = labels(buckets.map(({ from }) => [share(from), tick(from, end - start, step)]));
    const picture = svg("svg", { width, height: HEIGHT, role: "img", "aria-label": `Events, ${usual}` }, grid, shade, bars, ticks);
    let anchor;
    const under = (event) => {
      const seconds = start + shareAt(event.clientX - picture.getBoundingClientRect().left) * (end - start);
      return Math.max(0, buckets.findLastIndex((bucket) => bucket.from <= seconds));
    };
    const selected = (event) => {
      const [first, last] = [anchor ?? under(event), under(event)].sort((a, b) => a - b);
      const count = buckets.slice(first, last + 1).reduce((sum, bucket) => sum + bucket.count, 0);
      return { from: buckets[first].from, to: buckets[last].to, count };
    };
    picture.onpointermove = (event) => {
      const { from, to, count } = selected(event);
      for (const [name, value] of Object.entries(between(from, to, 0))) shade.setAttribute(name, value);
      detail.textContent = `${counted(count, "event")} from ${clock(from)} to ${clock(to)}`;
    };
    picture.onpointerdown = (event) => {
      if (event.button === 0) anchor = (picture.setPointerCapture(event.pointerId), under(event));
    };
    picture.onpointerup = (event) => {
      const { from, to } = selected(event);
      if (anchor !== undefined) go({ from: iso(from), to: iso(to), page: "1" });
      anchor = undefined;
    };
    picture.onpointerleave = picture.onpointercancel = () => {
      [anchor, detail.textContent] = [undefined, usual];
      shade.setAttribute("width", 0);
    };
    fill($("#histogram .plot"), picture);
  });
}
