// The Usage Limits tab: a card for each account, with a gauge and a chart for each window.

import { chart } from "./chart.js";
import { h, prose, svg } from "./dom.js";
import { clock, countdown } from "./time.js";

const HISTORY_MS = 20_000;
const RING = { cx: 50, cy: 50, r: 43, pathLength: 100, transform: "rotate(-90 50 50)" };

export function usageView(get, now) {
  const usage = get("usage");
  const history = get("history", HISTORY_MS)?.series ?? [];
  if (!usage) return null;
  return [
    usage.accounts.map((account) => card(account, history, now)),
    usage.notes.map((note) => h("p", { class: "quiet small" }, note)),
  ];
}

/** For the browser's tab: the first account that has figures. */
export function headline(usage, now) {
  for (const account of usage?.accounts ?? []) {
    const known = account.windows.map((it) => asOf(it, now).used_percent).filter((it) => it !== null);
    if (known.length) return `${account.title} ${Math.floor(Math.max(...known))}% · Tower`;
  }
  return "Tower";
}

/** A reset takes effect on the second, whether or not the server can still be asked. */
function asOf(window, now) {
  if (window.resets_at === null || now < window.resets_at) return window;
  return { ...window, used_percent: null, resets_at: null, full_by: null, level: null, note: "window has reset" };
}

function card(account, history, now) {
  const own = history.filter((it) => it.provider === account.provider && it.account === account.account);
  const pools = [...new Set(account.windows.map((window) => window.pool))];
  return h(
    "section",
    { class: "card account", "aria-label": account.title },
    h(
      "div",
      { class: "heading" },
      h("h2", {}, account.title),
      account.account !== "default" && h("span", { class: "quiet path" }, account.account),
      account.plan && h("span", { class: "badge" }, account.plan, account.plan_source === "manual" && " (manual)"),
      account.pending && h("span", { class: "quiet asking" }, "Asking…"),
    ),
    account.refusals.map((refusal) => h("p", { class: "callout critical" }, refusal.note)),
    pools.map((pool) => [
      pool && h("h3", {}, pool),
      h(
        "div",
        { class: "windows" },
        account.windows
          .filter((window) => window.pool === pool)
          .map((window) => {
            const past = own.find((it) => it.pool === pool && it.window === window.name);
            return panel(asOf(window, now), past, now);
          }),
      ),
    ]),
    account.notes.map((note) => h("p", { class: "quiet" }, prose(note))),
  );
}

function panel(window, past, now) {
  const known = window.used_percent !== null;
  const resets = window.resets_at && [
    h("p", {}, "resets in ", h("strong", { class: "countdown" }, countdown(window.resets_at - now))),
    h("p", { class: "quiet small" }, clock(window.resets_at, now)),
  ];
  return h(
    "div",
    { class: `window ${window.level ?? "unknown"}${window.stale ? " stale" : ""}` },
    known ? gauge(window) : emptyGauge(),
    h(
      "div",
      { class: "facts" },
      h("p", { class: "label" }, window.label),
      known
        ? [resets, window.note && h("p", { class: "remark small" }, window.note)]
        : h("p", { class: "quiet" }, h("strong", {}, "UNKNOWN"), ` · ${window.note}`),
    ),
    past ? chart(past, window, now) : known && h("p", { class: "chart quiet small" }, "No history yet."),
  );
}

const emptyGauge = () =>
  svg(
    "svg",
    { class: "gauge", viewBox: "0 0 100 100", "aria-hidden": true },
    svg("circle", { ...RING, class: "track", "stroke-dasharray": "3 2" }),
    svg("text", { x: 50, y: 50 }, "?"),
  );

function gauge({ used_percent: percent, label }) {
  const meter = { role: "meter", "aria-label": `${label} use`, "aria-valuenow": percent };
  return svg(
    "svg",
    { class: "gauge", viewBox: "0 0 100 100", ...meter },
    svg("circle", { ...RING, class: "track" }),
    percent > 0 && svg("circle", { ...RING, class: "used", "stroke-dasharray": `${percent} 100` }),
    svg("text", { x: 50, y: 50 }, `${Math.floor(percent)}%`),
  );
}
