// The Agents tab: what is running, what is installed, and what is not.

import { empty, h, plural } from "./dom.js";
import { span } from "./time.js";

export function agentsView(get, now) {
  const census = get("agents");
  if (!census) return null;
  const present = census.tools.filter((tool) => tool.installed || tool.sessions);
  const absent = census.tools.filter((tool) => !present.includes(tool));
  present.sort((one, other) => Math.sign(other.sessions) - Math.sign(one.sessions));
  return [
    h("p", { class: "summary" }, census.summary),
    present.length
      ? h("ul", { class: "card rows" }, present.map((tool) => row(tool, now)))
      : empty("No coding agent found", "Tower looks on the `PATH` that `tower serve` was started with."),
    absent.length > 0 &&
      h("p", { class: "quiet" }, `Not installed: ${absent.map((tool) => tool.title).join(", ")}.`),
  ];
}

function row(tool, now) {
  const count = plural(tool.sessions, "session");
  return h(
    "li",
    {},
    h(
      "div",
      { class: "heading" },
      h("h2", {}, tool.title),
      h("span", { class: tool.sessions ? "badge low" : "badge" }, tool.sessions ? count : "idle"),
      !tool.installed && h("span", { class: "quiet small" }, "not on PATH"),
    ),
    tool.running.map((session) =>
      h(
        "p",
        { class: "apart" },
        h("span", { class: "path" }, session.folder ?? "?"),
        h("span", { class: "quiet small" }, `for ${span(now - session.started_at)} · pid ${session.pid}`),
      ),
    ),
  );
}
