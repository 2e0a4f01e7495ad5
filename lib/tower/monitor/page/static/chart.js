// A window's history, from 0 to 100%, running on to its reset.

import { h, svg } from "./dom.js";
import { DAY, clock, span } from "./time.js";

const WIDTH = 1000;
const JITTER = 2; // Parallel sessions report out of order, so a small fall is no reset.

export function chart(past, window, now) {
  const minute = now - (now % 60); // So that the drawing is not replaced every second.
  const [from, to] = [minute - past.span, Math.max(minute + 60, window.resets_at ?? 0)];
  const x = (at) => (((Math.max(at, from) - from) / (to - from)) * WIDTH).toFixed(1);
  const place = ([at, percent]) => `${x(at)},${100 - percent}`;
  const present = window.used_percent === null || window.stale ? [] : [[minute + 60, window.used_percent]];
  const period = past.span > DAY ? `${past.span / DAY} days` : "24 hours";
  const peak = Math.floor(Math.max(...[...past.points, ...present].map(([, percent]) => percent)));

  return h(
    "figure",
    { class: "chart" },
    svg(
      "svg",
      {
        viewBox: `0 0 ${WIDTH} 100`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `${window.label} use over the last ${period}, peaking at ${peak}%`,
      },
      svg("path", { class: "grid", d: `M0,0H${WIDTH}M0,50H${WIDTH}M0,100H${WIDTH}` }),
      svg("rect", { class: "future", x: x(minute), width: WIDTH - x(minute), height: 100 }),
      climbs([...past.points, ...present], past.lasts).map((points) => {
        const line = [points[0], ...points].map(place).join("L"); // A lone point still shows, as a dot.
        return [
          svg("path", { class: "area", d: `M${x(points[0][0])},100L${line}V100Z` }),
          svg("path", { class: "line", d: `M${line}` }),
        ];
      }),
      window.full_by &&
        svg("path", { class: "line pace", d: `M${place([minute, window.used_percent])}L${x(window.full_by)},0` }),
      past.points.map(([at, percent]) =>
        svg(
          "rect",
          { class: "spot", x: x(at) - 4, width: 8, height: 100 },
          svg("title", {}, `${clock(at, now)}: ${Math.floor(percent)}%`),
        ),
      ),
    ),
    h(
      "figcaption",
      { class: "quiet small" },
      h("span", {}, `${period} ago`),
      h("span", {}, `peak ${peak}%`),
      h("span", {}, window.resets_at ? `reset, in ${span(to - now)}` : "now"),
    ),
  );
}

/** The line breaks at a reset, and where nothing was seen for a whole window. */
function climbs(points, lasts) {
  const found = [];
  points.forEach(([at, percent], n) => {
    const [lastAt, lastPercent] = points[n - 1] ?? [-Infinity, 0];
    if (percent < lastPercent - JITTER || at - lastAt > lasts) found.push([]);
    else found.at(-1).push([at, lastPercent]);
    found.at(-1).push([at, percent]);
  });
  return found;
}
