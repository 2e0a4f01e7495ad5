// The page is drawn afresh every second, from the address and from what the server last answered.
//
// The address ends in `#TAB` or `#TAB/DETAIL`. Each tab has a view: a function of `(getData, now, detail)` that
// returns the tab's elements, or null while its data is loading. `getData(route)` never waits: see feeds.js.

import { agentsView } from "./agents.js";
import { html, setChildren, withCodeSpans } from "./dom.js";
import { getFeed } from "./feeds.js";
import { projectsView } from "./projects.js";
import { formatMoment } from "./time.js";
import { browserTabTitle, usageView } from "./usage.js";

const REDRAW_MS = 1000;
const REFRESH_MS = 3000;
const SLOWDOWN_WHILE_HIDDEN = 10;
const VIEWS = { usage: usageView, agents: agentsView, projects: projectsView };

const tabs = [...document.querySelectorAll("[role=tab]")];
const viewPanel = document.getElementById("view");
const errorBanner = document.getElementById("error");
const connectionStatus = document.getElementById("connection");

function draw() {
  const [requestedTab, detail] = location.hash.slice(1).split("/");
  const tabName = Object.hasOwn(VIEWS, requestedTab) ? requestedTab : "usage";
  const now = Date.now() / 1000;

  const feedsUsed = [];
  function getData(route, refreshMs = REFRESH_MS) {
    const slowdown = document.hidden ? SLOWDOWN_WHILE_HIDDEN : 1;
    const feed = getFeed(route, refreshMs * slowdown, draw);
    feedsUsed.push(feed);
    return feed.data;
  }

  const usage = getData("usage");
  const content = VIEWS[tabName](getData, now, detail);
  const failedFeed = feedsUsed.find((feed) => feed.error);

  if (content === null && !failedFeed) {
    setChildren(viewPanel, html("p", { class: "quiet" }, "Loading…"));
  } else {
    setChildren(viewPanel, content);
  }
  document.title = failedFeed ? "Not updating · Tower" : browserTabTitle(usage, now);
  markSelectedTab(tabName);
  drawConnection(failedFeed, now);
}

function markSelectedTab(tabName) {
  for (const tab of tabs) {
    const isSelected = tab.id === `tab-${tabName}`;
    tab.setAttribute("aria-selected", isSelected);
    tab.tabIndex = isSelected ? 0 : -1;
  }
  viewPanel.setAttribute("aria-labelledby", `tab-${tabName}`);
}

function drawConnection(failedFeed, now) {
  setChildren(errorBanner, failedFeed ? errorMessage(failedFeed, now) : null);
  setChildren(connectionStatus, failedFeed ? "Not updating" : "Live");
  document.body.classList.toggle("disconnected", Boolean(failedFeed));
}

function errorMessage(feed, now) {
  const message = html("p", {}, withCodeSpans(feed.error));
  if (feed.receivedAt) message.append(` What you see is from ${formatMoment(feed.receivedAt, now)}.`);
  return message;
}

/** Return the tab that a key selects, or null if the key does something else. */
function tabForKey(key, focusedTab) {
  const index = tabs.indexOf(focusedTab);
  switch (key) {
    case "ArrowLeft":
      return tabs[(index + tabs.length - 1) % tabs.length];
    case "ArrowRight":
      return tabs[(index + 1) % tabs.length];
    case "Home":
      return tabs[0];
    case "End":
      return tabs.at(-1);
    case " ":
      return focusedTab;
    default:
      return null;
  }
}

function selectTabByKey(event) {
  const tab = tabForKey(event.key, event.target);
  if (tab === null || event.altKey || event.metaKey) return;
  event.preventDefault();
  tab.focus();
  tab.click();
}

for (const tab of tabs) tab.addEventListener("keydown", selectTabByKey);
addEventListener("hashchange", () => {
  draw();
  scrollTo(0, 0);
});
document.addEventListener("visibilitychange", draw);
setInterval(draw, REDRAW_MS);
draw();
