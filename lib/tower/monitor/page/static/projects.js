// The Projects tab: the list of projects or, if the address names one, that project.

import { emptyCard, html, svg } from "./dom.js";
import { problemNote, projectView, stateBadge } from "./project.js";
import { formatDuration } from "./time.js";

const PROJECT_REFRESH_MS = 5000; // For each answer, the server reads the project's whole journal.

export function projectsView(getData, now, projectId) {
  if (projectId) return singleProject(getData(`projects/${projectId}`, PROJECT_REFRESH_MS), now);
  return projectList(getData("projects"), now);
}

function singleProject(project, now) {
  const backLink = html("p", {}, html("a", { href: "#projects" }, "← All projects"));
  if (!project) return backLink;
  return [backLink, projectView(project, now)];
}

function projectList(listing, now) {
  if (!listing) return null;
  if (listing.projects.length === 0) {
    return emptyCard("No loop has run yet", 'Start one in a project with `tower loop "TASK"`, and follow it here.');
  }
  const summary = html(
    "p",
    { class: "apart" },
    html("span", { class: "summary" }, listing.summary),
    html("span", { class: "quiet small" }, `In all: ${describeCounts(listing.totals)}`),
  );
  const rows = listing.projects.map((project) => projectRow(project, now));
  return [summary, html("ul", { class: "card rows" }, rows)];
}

/** Return a grid of four cells. A cell with nothing to show stays, empty, so that the others keep their places. */
function projectRow(project, now) {
  // A project has no path if its record cannot be read. It then has no page to link to.
  const name = project.path ? html("a", { href: `#projects/${project.id}` }, project.name) : project.name;
  const activity = project.last_activity ? `active ${formatDuration(now - project.last_activity)} ago` : null;
  const task = project.task ? html("p", {}, project.task) : null;
  const progress = project.checklist ? [progressBar(project.checklist), describeCounts(project.checklist)] : null;
  return html(
    "li",
    { class: "project" },
    html("div", { class: "heading" }, html("h2", {}, name), stateBadge(project, now)),
    html("p", { class: "quiet small beside" }, activity),
    html("div", {}, task, problemNote(project)),
    html("div", { class: "quiet small beside" }, progress),
  );
}

function describeCounts({ open, parked, closed }) {
  return `${open} open, ${parked} parked, ${closed} closed`;
}

function progressBar({ open, parked, closed }) {
  const total = Math.max(1, open + parked + closed);
  const widthOf = (count) => `${(100 * count) / total}%`;
  // The closed items are drawn over the first bar, so only its parked part shows.
  return svg(
    "svg",
    { class: "progress", "aria-hidden": true },
    svg("rect", { class: "raised", width: widthOf(closed + parked), height: "100%" }),
    svg("rect", { class: "low", width: widthOf(closed), height: "100%" }),
  );
}
