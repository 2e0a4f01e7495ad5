// One project: the state of its run, the timeline, the rest of the report, and the handoff.

import { html, withCodeSpans } from "./dom.js";
import { formatDuration, formatMoment } from "./time.js";
import { describeUse, timeline } from "./timeline.js";

// A tone is a class in page.css that gives an element its colour.
const TONE_BY_STATE = { working: "accent", waiting: "raised", blocked: "high", stopped: "unknown", done: "low" };
const CHECKLIST_SYMBOLS = { open: "○", parked: "◐", closed: "✓" };

export function projectView(project, now) {
  const { report, handoff } = project;
  return [
    reportCard(project, now),
    card("Timeline", timeline(report, now) ?? html("p", { class: "quiet" }, "No session has started.")),
    html(
      "div",
      { class: "columns" },
      listCard("Checklist", report.checklist.map(checklistItem)),
      listCard("Commits", report.commits.map(monospaceItem)),
      listCard("Files changed", report.files.map(monospaceItem)),
    ),
    card("Handoff", handoff ? html("pre", {}, handoff) : html("p", { class: "quiet" }, "None has been written.")),
  ];
}

export function stateBadge(project, now) {
  let label = project.state;
  if (project.waiting_until) label += ` until ${formatMoment(project.waiting_until, now)}`;
  return html("span", { class: `badge ${toneOf(project)}` }, label);
}

/** Return a line that says why part of the project cannot be read, or null. */
export function problemNote(project) {
  return project.problem ? html("p", { class: "problem small" }, project.problem) : null;
}

function toneOf(project) {
  return TONE_BY_STATE[project.state] ?? "critical";
}

function reportCard(project, now) {
  const { report } = project;
  const parts = [
    html("div", { class: "heading" }, html("h2", {}, project.name), stateBadge(project, now)),
    problemNote(project),
    html("p", { class: "written scrolls" }, report.task),
  ];
  if (report.why) {
    parts.push(html("p", { class: `callout written ${toneOf(project)}` }, withCodeSpans(report.why)));
  }
  if (report.questions) {
    parts.push(callout("Questions for you", html("p", { class: "written" }, report.questions)));
  }
  if (report.denials.length > 0) {
    parts.push(callout("Permission was denied", report.denials.map(denialLine)));
  }
  if (report.carry_on) {
    parts.push(html("p", {}, "To continue, run ", html("code", {}, report.carry_on)));
  }
  parts.push(totals(report));
  return html("section", { class: "card", "aria-label": "Report" }, parts);
}

function denialLine(denial) {
  const why = denial.why ? [html("br", {}), denial.why] : [];
  const remedy = denial.remedy ? [html("br", {}), html("code", {}, denial.remedy)] : [];
  return html("p", {}, denial.what, ...why, ...remedy);
}

function totals(report) {
  const figures = [
    labelledFigure("Worked", formatDuration(report.worked_seconds)),
    labelledFigure("Waited", formatDuration(report.waited_seconds)),
    labelledFigure("Sessions", report.sessions.length),
    labelledFigure("Commits", report.commits.length),
  ];
  for (const [agent, used] of Object.entries(report.used_by_agent)) {
    if (used) figures.push(labelledFigure(`Points on the ${agent} account`, describeUse(used)));
  }
  const cost = report.sessions.reduce((sum, session) => sum + (session.cost_usd ?? 0), 0);
  if (cost > 0) figures.push(labelledFigure("Cost at API prices", `$${cost.toFixed(2)}`));
  return html("dl", { class: "figures" }, figures);
}

function labelledFigure(label, value) {
  return html("div", {}, html("dt", { class: "label" }, label), html("dd", {}, value));
}

function callout(title, body) {
  return html("div", { class: "callout high" }, html("h3", {}, title), body);
}

function card(title, body) {
  return html("section", { class: "card", "aria-label": title }, html("h2", {}, title), body);
}

function listCard(title, items) {
  if (items.length === 0) return null;
  return card(title, html("ul", { class: "plain scrolls", tabindex: 0 }, items));
}

function monospaceItem(text) {
  return html("li", { class: "path" }, text);
}

function checklistItem({ state, text }) {
  const symbol = html("span", { role: "img", "aria-label": state }, CHECKLIST_SYMBOLS[state]);
  return html("li", { class: `item ${state}` }, symbol, text);
}
