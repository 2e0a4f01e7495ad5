// A run's sessions and waits: drawn with a lane for each agent, then listed.

import { h, plural, svg } from "./dom.js";
import { DAY, HOUR, MINUTE, clock, date, span, time } from "./time.js";

const WAITING = "waiting";
const AGENT_TONES = ["accent", "second", "low"];
const NEW_NIGHT = 3 * HOUR; // A run that is resumed after this long gets a drawing of its own.
const TICKS = [1, 2, 5, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * MINUTE);
const TICK_ROOM = 90; // Pixels of the window for each.
const ENDINGS = {
  clean: "ended",
  quota: "paused for quota",
  context: "context full",
  wall: "hit the wall",
  fault: "failed",
  idle: "went idle",
  crash: "crashed",
  cut: "cut short",
};
const BAD_ENDINGS = ["fault", "idle", "crash", "died"];

export function timeline({ sessions, waits }, now) {
  const agents = [...new Set(sessions.map((session) => session.agent))];
  const tone = (agent) => AGENT_TONES[agents.indexOf(agent) % AGENT_TONES.length];
  const spells = [
    ...sessions.map((session) => ofSession(session, tone(session.agent), now)),
    ...waits.map((wait) => ofWait(wait, now)),
  ].sort((one, other) => one.from - other.from);
  if (!spells.length) return null;
  return nights(spells)
    .reverse()
    .map((night) => [
      h("h3", {}, `${date(night[0].from)}, from ${time(night[0].from)}`),
      drawing(night, [...agents, WAITING]),
      h("ol", { class: "spells plain" }, night.map(line)),
    ]);
}

function ofSession(session, tone, now) {
  const { ending, why, signal, check_passed: passed, files, commits } = session;
  const said = [
    ending === null ? "working" : why || (ENDINGS[ending] ?? ending),
    signal,
    passed !== null && (passed ? "check passed" : "check failed"),
    files.length && plural(files.length, "file"),
    commits.length && plural(commits.length, "commit"),
  ];
  return {
    lane: session.agent,
    title: `${session.agent} #${session.number}`,
    tone,
    bad: BAD_ENDINGS.includes(ending),
    from: session.started_at,
    to: session.ended_at ?? now,
    said: joined(said),
  };
}

function ofWait({ started_at: from, ended_at: to, until, why }, now) {
  const planned = to === null && until > now ? until : null;
  const said = joined([why, planned && `until ${clock(planned, now)}, in ${span(planned - now)}`]);
  return { lane: WAITING, title: "wait", tone: "unknown", from, to: to ?? now, planned, said };
}

const joined = (parts) => parts.filter(Boolean).join(" · ");

function nights(spells) {
  const found = [];
  spells.forEach((spell, n) => {
    if (n === 0 || spell.from - spells[n - 1].to > NEW_NIGHT) found.push([]);
    found.at(-1).push(spell);
  });
  return found;
}

function drawing(night, lanes) {
  const from = night[0].from;
  const to = Math.max(from + MINUTE, night.at(-1).planned ?? night.at(-1).to);
  const share = (seconds) => `${((100 * Math.max(0, seconds)) / (to - from)).toFixed(2)}%`;
  const bar = (start, end, kind, hint) =>
    svg("rect", { class: kind, x: share(start - from), width: share(end - start) }, svg("title", {}, hint));
  const bars = (spell) => [
    bar(spell.from, spell.to, spell.bad ? "critical" : spell.tone, `${spell.title}: ${spell.said}`),
    spell.planned && bar(spell.to, spell.planned, "unknown planned", spell.said),
  ];
  const marks = ticks(from, to).map(([at, label]) => ({ x: share(at - from), label }));
  const grid = () => marks.map(({ x }) => svg("line", { x1: x, x2: x, y1: 0, y2: "100%" }));
  return h(
    "div",
    { class: "timeline" },
    lanes.map((lane) => {
      const own = night.filter((spell) => spell.lane === lane);
      const total = span(own.reduce((sum, spell) => sum + spell.to - spell.from, 0));
      return (
        own.length > 0 && [
          h("p", { class: "small" }, h("strong", {}, lane), " ", h("span", { class: "quiet" }, total)),
          svg("svg", { class: "lane", role: "img", "aria-label": `${lane}: ${total}` }, grid(), own.map(bars)),
        ]
      );
    }),
    svg(
      "svg",
      { class: "axis", "aria-hidden": true },
      marks.map(({ x, label }) => svg("text", { x, y: 12 }, label)),
    ),
  );
}

/** Round local times, each with its label. */
function ticks(from, to) {
  const least = (to - from) / (Math.min(innerWidth, 1080) / TICK_ROOM);
  const step = TICKS.find((it) => it >= least) ?? Math.ceil(least / DAY) * DAY;
  const offset = new Date(from * 1000).getTimezoneOffset() * MINUTE;
  const found = [];
  for (let at = Math.ceil((from - offset) / step) * step + offset; at <= to; at += step) {
    found.push([at, step < DAY ? time(at) : date(at)]);
  }
  return found;
}

const line = ({ from, to, title, tone, bad, said }) =>
  h(
    "li",
    { class: tone },
    h("span", { class: "quiet" }, time(from)),
    h("strong", {}, title),
    h("span", { class: "quiet" }, span(to - from)),
    h("span", { class: bad ? "problem" : null }, said),
  );
