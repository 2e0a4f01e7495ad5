// The page is drawn afresh every second, from the address and from what the server last said.

import { agentsView } from "./agents.js";
import { h, prose, show } from "./dom.js";
import { feed } from "./feeds.js";
import { projectsView } from "./projects.js";
import { clock } from "./time.js";
import { headline, usageView } from "./usage.js";

const REFRESH_MS = 3000;
const VIEWS = { usage: usageView, agents: agentsView, projects: projectsView };
const tabs = [...document.querySelectorAll("[role=tab]")];
const byId = (id) => document.getElementById(id);

function draw() {
  const [wanted, detail] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "usage";
  const now = Date.now() / 1000;
  const used = [];
  const get = (route, everyMs = REFRESH_MS) => {
    used.push(feed(route, document.hidden ? 10 * everyMs : everyMs, draw));
    return used.at(-1).data;
  };

  document.title = headline(get("usage"), now);
  const view = VIEWS[name](get, now, detail);
  const failing = used.find((it) => it.trouble);
  show(byId("view"), view ?? (!failing && h("p", { class: "quiet" }, "Loading…")));
  drawTabs(name);
  drawConnection(failing, now);
}

function drawTabs(name) {
  for (const tab of tabs) {
    const selected = tab.id === `tab-${name}`;
    tab.setAttribute("aria-selected", selected);
    tab.tabIndex = selected ? 0 : -1;
  }
  byId("view").setAttribute("aria-labelledby", `tab-${name}`);
}

function drawConnection(failing, now) {
  const since = failing?.heardAt && ` What you see is from ${clock(failing.heardAt, now)}.`;
  show(byId("trouble"), failing && h("p", {}, prose(failing.trouble), since));
  show(byId("pulse"), failing ? "Not updating" : "Live");
  document.body.classList.toggle("cut-off", Boolean(failing));
  if (failing) document.title = "Not updating · Tower";
}

function moveBetweenTabs(event) {
  const at = tabs.indexOf(event.target);
  const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1, " ": at }[event.key];
  if (to === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  tabs.at(to).focus();
  tabs.at(to).click();
}

for (const tab of tabs) tab.addEventListener("keydown", moveBetweenTabs);
addEventListener("hashchange", () => {
  draw();
  scrollTo(0, 0);
});
document.addEventListener("visibilitychange", draw);
setInterval(draw, 1000);
draw();
