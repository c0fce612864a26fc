// The frame that charts share: a value axis with round steps, and labels along the bottom.

import { svg } from "./dom.js";
import { compact } from "./format.js";

const [LEFT, TOP, BOTTOM] = [44, 8, 20];

export function frame(width, height, values, { isWhole = false } = {}) {
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = Math.max((most - least) / (height > 150 ? 5 : 3) || 1, isWhole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= rough);
  const first = Math.floor(least / step);
  const last = Math.max(first + 1, Math.ceil(most / step));
  const x = (share) => LEFT + share * (width - LEFT - 1);
  const y = (value) => TOP + ((last - value / step) / (last - first)) * (height - TOP - BOTTOM);
  const grid = Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step).map((value) => [
    svg("line", { class: "grid", x1: LEFT, x2: width, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, compact(value)),
  ]);
  // Each label is a share of the width and a text. Those that would collide or be cut are left out.
  const labels = (wanted) => {
    let free = 0;
    return wanted.map(([share, text]) => {
      const half = text.length * 3.4;
      if (x(share) - half < free || x(share) + half > width) return null;
      free = x(share) + half + 28;
      return svg("text", { x: x(share), y: height - 4, "text-anchor": "middle" }, text);
    });
  };
  return { x, y, grid, labels, shareAt: (pixel) => (pixel - LEFT) / (width - LEFT - 1) };
}
