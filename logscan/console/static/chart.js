// A chart of a table's numbers: figures for one row, lines over time, or else bars.

import { drawToWidth, fill, h, svg } from "./dom.js";
import { counted, visible } from "./format.js";
import { frame } from "./plot.js";
import { LEVELS } from "./rows.js";
import { view } from "./state.js";
import { secondsIn } from "./table.js";
import { clock, tick, zoneName } from "./times.js";

const MAX_BARS = 20;
const MAX_SERIES = 8;
const MAX_DOTS = 10000;
const HEIGHT = 220;
const TICK_PIXELS = 110;
const TICK_SECONDS = [1, 5, 15, 30, 60, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;

// The class that colours each series. Levels keep the colours that they have in the histogram.
function coloursOf(names) {
  const levels = names.map((name) => (name.toLowerCase() === "null" ? "none" : name.toLowerCase()));
  const areLevels =
    new Set(levels).size === levels.length && levels.every((level) => level === "none" || LEVELS.includes(level));
  return levels.map((level, n) => (areLevels ? `by-level ${level}` : `s${n}`));
}

function legend(names) {
  const colours = coloursOf(names);
  return h(
    "p",
    { class: "legend" },
    names.map((name, n) => h("span", {}, h("i", { class: colours[n] }), visible(name))),
  );
}

const commonDivisor = (a, b) => (b ? commonDivisor(b, a % b) : a);

// The width of the buckets. Days and months vary in length, so for those it is the shortest gap.
function stepOf(times) {
  const gaps = times.slice(1).map((time, place) => time - times[place]);
  const least = Math.min(...gaps);
  if (!gaps.length) return 1;
  return least < 23 * 3600 && gaps.every(Number.isInteger) ? gaps.reduce(commonDivisor) : least;
}

// The runs of points in neighbouring buckets. A line must not cross a bucket that has no row.
function runsOf(points, step) {
  const runs = [];
  for (const [place, point] of points.entries()) {
    if (place && point.time - points[place - 1].time < 1.5 * step) runs.at(-1).push(point);
    else runs.push([point]);
  }
  return runs;
}

// Round times for an axis. Past a day, which has no fixed length, the rows' own times are used.
function ticksOf(times, step, room, zone) {
  const [first, last] = [times[0], times.at(-1)];
  const gap = TICK_SECONDS.find((seconds) => seconds >= step && (last - first) / seconds <= room);
  if (!gap || step >= 86400 || last - first < 2 * gap) return [times, step];
  const ahead = secondsIn(clock(first, zone)) - Math.floor(first);
  const start = Math.ceil((first + ahead) / gap) * gap - ahead;
  return [Array.from({ length: Math.floor((last - start) / gap) + 1 }, (_, place) => start + place * gap), gap];
}

function seriesOf(rows, time, labels, measures) {
  const series = new Map();
  for (const row of rows.filter((each) => each.has(time))) {
    for (const measure of measures.filter((name) => row.has(name))) {
      const keys = labels.map((name) => row.get(name)?.text ?? "null");
      const name = [...keys, ...(keys.length && measures.length === 1 ? [] : [measure])].join(" · ");
      const { text } = row.get(measure);
      if (!series.has(name)) series.set(name, { name, points: [], size: 0 });
      series.get(name).points.push({ time: secondsIn(row.get(time).text), text });
      series.get(name).size += Math.abs(text);
    }
  }
  return [...series.values()].sort((a, b) => b.size - a.size || (a.name < b.name ? -1 : 1));
}

function lineChart(all, { time: kind }, untimed) {
  const series = all.slice(0, MAX_SERIES);
  const names = series.map(({ name }) => name);
  const colours = coloursOf(names);
  const zone = kind === "written" ? "utc" : view.zone;
  const plot = h("div", { class: "plot" });
  const times = [...new Set(all.flatMap(({ points }) => points.map(({ time }) => time)))].sort((a, b) => a - b);
  const [covered, step] = [times.at(-1) - times[0] || 1, stepOf(times)];
  const values = series.flatMap(({ points }) => points.map(({ text }) => Number(text)));
  // So many dots would be slow to draw, and would hide each other.
  const isCrowded = values.length > MAX_DOTS;
  drawToWidth(plot, (width) => {
    const { x, y, grid, labels } = frame(width - 4, HEIGHT, values);
    const share = (time) => (time - times[0]) / covered;
    const place = ({ time, text }) => [x(share(time)), y(Number(text))];
    const shapes = series.map(({ name, points }, n) => {
      const runs = runsOf(
        points.sort((a, b) => a.time - b.time),
        step,
      );
      const dots = runs
        .filter((run) => run.length === 1 || !isCrowded)
        .flat()
        .map((point) => {
          const [cx, cy] = place(point);
          return svg(
            "circle",
            { cx, cy, r: times.length > 80 ? 1.5 : 2.5 },
            svg("title", {}, `${clock(point.time, zone)} ${visible(name)}: ${point.text}`),
          );
        });
      return svg(
        "g",
        { class: colours[n] },
        runs.filter((run) => run.length > 1).map((run) => svg("polyline", { points: run.map(place).join(" ") })),
        dots,
      );
    });
    const [marks, gap] = ticksOf(times, step, width / TICK_PIXELS, zone);
    const ticks = labels(marks.map((time) => [share(time), tick(time, covered, gap, zone)]));
    fill(
      plot,
      svg("svg", { width, height: HEIGHT, role: "img", "aria-label": "The rows over time" }, grid, shapes, ticks),
    );
  });
  const rest = all.length > series.length && ` These are the ${series.length} largest of ${all.length} series.`;
  const omitted = untimed > 0 && ` It leaves out ${counted(untimed, "row")} with no time.`;
  const meaning = kind === "written" ? "as the statement wrote them" : zoneName();
  return [legend(names), plot, h("small", {}, `Times are ${meaning}.`, rest, omitted)];
}

function barChart(rows, labels, measures) {
  const shown = rows.slice(0, MAX_BARS);
  const colours = coloursOf(measures);
  const tops = measures.map((name) => Math.max(...shown.map((row) => Math.abs(row.get(name)?.text ?? 0))) || 1);
  const cells = shown.map((row) => {
    const label = visible(labels.map((name) => row.get(name)?.text ?? "null").join(" · "));
    const lengths = measures.map((name, n) => {
      const text = row.get(name)?.text ?? "";
      const style = { width: `calc((100% - 5.5em) * ${Math.abs(text) / tops[n]})` };
      return h(
        "div",
        {},
        h("i", { class: colours[n], style }),
        text && Number(text).toLocaleString("en", { maximumSignificantDigits: 7 }),
      );
    });
    return [h("span", { title: label }, label), lengths];
  });
  const style = { gridTemplateColumns: `fit-content(35%) repeat(${measures.length}, 1fr)` };
  const rest = rows.length > shown.length && h("small", {}, `The first ${counted(shown.length, "row")}.`);
  return [legend(measures), h("div", { class: "bars", style }, cells), rest];
}

const isNumeric = ({ cells }) =>
  cells.length > 0 && cells.every(({ text }) => NUMBER.test(text) && Number.isFinite(Number(text)));

const figures = (columns) =>
  h(
    "dl",
    { class: "figures" },
    columns
      .slice(0, MAX_SERIES)
      .map(({ name, cells }) => h("div", {}, h("dt", {}, visible(name)), h("dd", {}, cells[0].text))),
  );

// A log's own numbers are text, and may be keys such as a status. They are measures only if no column is a number.
// A first column is a key too, unless the keys come last, as in `select count(*), Host`.
function measuresIn(columns, hasKeys) {
  const numeric = columns.filter(isNumeric);
  const isFirstKey = !hasKeys && (columns.at(-1).isNumber || !columns[0].isNumber);
  const candidates = numeric.filter((column) => !(isFirstKey && column === columns[0]));
  const typed = candidates.filter(({ isNumber }) => isNumber);
  return (typed.length ? typed : candidates).map(({ name }) => name);
}

export function chartOf(columns, rows) {
  if (rows.length === 1) return columns.every(isNumeric) ? { contents: figures(columns) } : null;
  const times = columns.filter((column) => column.time);
  // If the other keys alone tell the rows apart, a later time is a measure, such as max(time), and no axis.
  const keys = columns.filter((column) => !column.time && !column.isNumber);
  const groups = new Set(rows.map((row) => JSON.stringify(keys.map(({ name }) => row.get(name)?.text))));
  const time = times[0] === columns[0] || groups.size < rows.length ? times[0] : undefined;
  const others = columns.filter((column) => !times.includes(column));
  const measures = others.length ? measuresIn(others, time === columns[0]) : [];
  const labels = others.map(({ name }) => name).filter((name) => !measures.includes(name));
  if (!measures.length) return null;
  if (!time) return { contents: barChart(rows, labels, measures.slice(0, 3)) };
  return {
    contents: lineChart(
      seriesOf(rows, time.name, labels, measures),
      time,
      rows.filter((row) => !row.has(time.name)).length,
    ),
    isOverTime: true,
  };
}
