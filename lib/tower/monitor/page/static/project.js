// One project: how its run stands, the timeline, the rest of the report, and the handoff.

import { h, prose } from "./dom.js";
import { clock, span } from "./time.js";
import { timeline } from "./timeline.js";

const TONES = { working: "accent", waiting: "raised", blocked: "high", stopped: "unknown", done: "low" };
const BOXES = { open: "○", parked: "◐", closed: "✓" };

export function stateBadge({ state, waiting_until: until }, now) {
  return h("span", { class: `badge ${TONES[state] ?? "critical"}` }, state, until && ` until ${clock(until, now)}`);
}

export function projectView(project, now) {
  const { report, handoff } = project;
  return [
    overview(project, now),
    section("Timeline", timeline(report, now) ?? h("p", { class: "quiet" }, "No session has started.")),
    h(
      "div",
      { class: "columns" },
      list("Checklist", report.checklist.map(item)),
      list("Commits", report.commits.map(literal)),
      list("Files changed", report.files.map(literal)),
    ),
    section("Handoff", handoff ? h("pre", {}, handoff) : h("p", { class: "quiet" }, "None has been written.")),
  ];
}

function overview(project, now) {
  const { report } = project;
  return h(
    "section",
    { class: "card", "aria-label": "Report" },
    h("div", { class: "heading" }, h("h2", {}, project.name), stateBadge(project, now)),
    project.problem && h("p", { class: "problem small" }, project.problem),
    h("p", { class: "written scrolls" }, report.task),
    report.why && h("p", { class: `callout written ${TONES[project.state] ?? "critical"}` }, prose(report.why)),
    report.questions && advice("Questions for you", h("p", { class: "written" }, report.questions)),
    report.denials.length > 0 &&
      advice(
        "Permission was denied",
        report.denials.map(({ what, remedy }) => h("p", {}, what, h("br", {}), h("code", {}, remedy))),
      ),
    report.carry_on && h("p", {}, "To carry on: ", h("code", {}, report.carry_on)),
    figures(report),
  );
}

function figures({ sessions, commits, worked_seconds: worked, waited_seconds: waited }) {
  const cost = sessions.reduce((sum, session) => sum + (session.cost_usd ?? 0), 0);
  const shown = { Worked: span(worked), Waited: span(waited), Sessions: sessions.length, Commits: commits.length };
  if (cost) shown["Cost at API prices"] = `$${cost.toFixed(2)}`;
  const figure = ([name, value]) => h("div", {}, h("dt", { class: "label" }, name), h("dd", {}, value));
  return h("dl", { class: "figures" }, Object.entries(shown).map(figure));
}

const advice = (title, body) => h("div", { class: "callout high" }, h("h3", {}, title), body);

const section = (title, body) => h("section", { class: "card", "aria-label": title }, h("h2", {}, title), body);

const list = (title, items) =>
  items.length > 0 && section(title, h("ul", { class: "plain scrolls", tabindex: 0 }, items));

const literal = (text) => h("li", { class: "path" }, text);

const item = ({ state, text }) =>
  h("li", { class: `item ${state}` }, h("span", { role: "img", "aria-label": state }, BOXES[state]), text);
