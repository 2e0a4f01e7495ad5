// The Projects tab: the list, from which each project opens.

import { empty, h, svg } from "./dom.js";
import { projectView, stateBadge } from "./project.js";
import { span } from "./time.js";

const DETAIL_MS = 5000; // Each answer reads the whole journal.

export function projectsView(get, now, id) {
  if (id) {
    const project = get(`projects/${id}`, DETAIL_MS);
    return [h("p", {}, h("a", { href: "#projects" }, "← All projects")), project && projectView(project, now)];
  }
  const listing = get("projects");
  if (!listing) return null;
  if (!listing.projects.length) {
    return empty("No loop has run yet", 'Start one in a project with `tower loop "TASK"`, and follow it here.');
  }
  return [
    h(
      "p",
      { class: "apart" },
      h("span", { class: "summary" }, listing.summary),
      h("span", { class: "quiet small" }, `In all: ${counts(listing.totals)}`),
    ),
    h("ul", { class: "card rows" }, listing.projects.map((project) => row(project, now))),
  ];
}

const counts = ({ open, parked, closed }) => `${open} open, ${parked} parked, ${closed} closed`;

function row(project, now) {
  const { id, name, path, task, checklist, problem, last_activity: active } = project;
  return h(
    "li",
    { class: "project" },
    h(
      "div",
      { class: "heading" },
      h("h2", {}, path ? h("a", { href: `#projects/${id}` }, name) : name),
      stateBadge(project, now),
    ),
    h("p", { class: "quiet small beside" }, active && `active ${span(now - active)} ago`),
    h("div", {}, task && h("p", {}, task), problem && h("p", { class: "problem small" }, problem)),
    h("div", { class: "quiet small beside" }, checklist && [progress(checklist), counts(checklist)]),
  );
}

function progress({ open, parked, closed }) {
  const share = (count) => `${(100 * count) / (open + parked + closed || 1)}%`;
  return svg(
    "svg",
    { class: "progress", "aria-hidden": true },
    svg("rect", { class: "raised", width: share(closed + parked), height: "100%" }),
    svg("rect", { class: "low", width: share(closed), height: "100%" }),
  );
}
