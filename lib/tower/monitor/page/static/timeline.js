// A run's timeline. Each session and each wait is a period. Periods that follow closely make a stretch, which is
// drawn as bars, with a lane for each agent and one for the waits, and then listed. The latest stretch comes first.

import { html, plural, svg } from "./dom.js";
import { DAY, HOUR, MINUTE, formatDate, formatDuration, formatMoment, formatTime } from "./time.js";

const WAITING_LANE = "waiting";
const AGENT_TONES = ["accent", "second", "low"]; // Classes in page.css that give an element its colour.
const GAP_BETWEEN_STRETCHES = 3 * HOUR;

const TICK_INTERVALS = [1, 2, 5, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * MINUTE);
const PIXELS_PER_TICK = 90;
const MAX_PAGE_WIDTH = 1080; // As in page.css.

const ENDING_LABELS = {
  clean: "ended",
  quota: "paused for quota",
  context: "context full",
  deadline: "out of time",
  rejected: "turned down",
  wall: "hit a usage limit",
  fault: "failed",
  idle: "went idle",
  crash: "crashed",
  cut: "cut short",
};
const FAILED_ENDINGS = ["fault", "rejected", "idle", "crash", "died"];

/** Return the timeline's elements, or null if nothing has happened yet. */
export function timeline({ sessions, waits }, now) {
  const agents = [...new Set(sessions.map(agentName))];
  const toneOf = (agent) => AGENT_TONES[agents.indexOf(agent) % AGENT_TONES.length];
  const periods = [
    ...sessions.map((session) => sessionPeriod(session, toneOf(agentName(session)), now)),
    ...waits.map((wait) => waitPeriod(wait, now)),
  ];
  if (periods.length === 0) return null;

  periods.sort((one, other) => one.start - other.start);
  const lanes = [...agents, WAITING_LANE];
  const latestFirst = splitIntoStretches(periods).reverse();
  return latestFirst.map((stretch) => stretchSection(stretch, lanes));
}

/** Return the points that each window rose, as `5-hour +12, weekly +1`, or "" if none is known. */
export function describeUse(used) {
  const known = Object.entries(used ?? {}).filter(([, points]) => points !== null);
  return known.map(([name, points]) => `${windowLabel(name)} +${points}`).join(", ");
}

function windowLabel(name) {
  const [period, model] = name.split(":");
  const label = period === "five_hour" ? "5-hour" : "weekly";
  return model ? `${model} ${label}` : label;
}

function agentName(session) {
  return session.model ? `${session.agent}:${session.model}` : session.agent;
}

function sessionPeriod(session, tone, now) {
  return {
    lane: agentName(session),
    title: `${agentName(session)} #${session.number}`,
    description: describeSession(session),
    tone,
    hasFailed: FAILED_ENDINGS.includes(session.ending),
    start: session.started_at,
    end: session.ended_at ?? now,
    plannedEnd: null,
  };
}

function describeSession(session) {
  const facts = [describeEnding(session), session.signal];
  if (session.check_passed !== null) facts.push(session.check_passed ? "check passed" : "check failed");
  if (session.files.length > 0) facts.push(plural(session.files.length, "file"));
  if (session.commits.length > 0) facts.push(plural(session.commits.length, "commit"));
  facts.push(describeUse(session.used));
  if (session.shared) facts.push("with other sessions on the account");
  return joinFacts(facts);
}

function describeEnding(session) {
  if (session.ending === null) return "working";
  if (session.why) return session.why;
  return ENDING_LABELS[session.ending] ?? session.ending;
}

function waitPeriod(wait, now) {
  const isStillWaiting = wait.ended_at === null && wait.until > now;
  const facts = [wait.why];
  if (isStillWaiting) facts.push(`until ${formatMoment(wait.until, now)}, in ${formatDuration(wait.until - now)}`);
  return {
    lane: WAITING_LANE,
    title: "wait",
    description: joinFacts(facts),
    tone: "unknown",
    hasFailed: false,
    start: wait.started_at,
    end: wait.ended_at ?? now,
    plannedEnd: isStillWaiting ? wait.until : null,
  };
}

function joinFacts(facts) {
  return facts.filter(Boolean).join(" · ");
}

/** Group the periods so that a run which was resumed much later gets a new drawing. */
function splitIntoStretches(periods) {
  const stretches = [];
  let previous = null;
  for (const period of periods) {
    if (previous === null || period.start - previous.end > GAP_BETWEEN_STRETCHES) stretches.push([]);
    stretches.at(-1).push(period);
    previous = period;
  }
  return stretches;
}

function stretchSection(periods, lanes) {
  const { start } = periods[0];
  return [
    html("h3", {}, `${formatDate(start)}, from ${formatTime(start)}`),
    stretchDrawing(periods, lanes),
    html("ol", { class: "periods plain" }, periods.map(periodLine)),
  ];
}

function stretchDrawing(periods, lanes) {
  const { start } = periods[0];
  const last = periods.at(-1);
  const axis = { start, end: Math.max(start + MINUTE, last.plannedEnd ?? last.end) };
  const ticks = chooseTicks(axis);
  const tickLabels = ticks.map((tick) => svg("text", { x: tick.x, y: 12 }, tick.label));
  return html(
    "div",
    { class: "timeline" },
    lanes.map((lane) => laneRow(lane, periods, axis, ticks)),
    svg("svg", { class: "axis", "aria-hidden": true }, tickLabels),
  );
}

/** Return a lane's label and its bars, or null if it has no period in this stretch. */
function laneRow(lane, allPeriods, axis, ticks) {
  const periods = allPeriods.filter((period) => period.lane === lane);
  if (periods.length === 0) return null;
  const total = formatDuration(periods.reduce((sum, period) => sum + period.end - period.start, 0));
  const gridLines = ticks.map((tick) => svg("line", { x1: tick.x, x2: tick.x, y1: 0, y2: "100%" }));
  const bars = periods.map((period) => periodBars(period, axis));
  return [
    html("p", { class: "small" }, html("strong", {}, lane), " ", html("span", { class: "quiet" }, total)),
    svg("svg", { class: "lane", role: "img", "aria-label": `${lane}: ${total}` }, gridLines, bars),
  ];
}

/** Return a bar for the period so far and, if it is a wait in progress, a paler bar for the rest. */
function periodBars(period, axis) {
  const tone = period.hasFailed ? "critical" : period.tone;
  const bars = [bar(period.start, period.end, axis, tone, `${period.title}: ${period.description}`)];
  if (period.plannedEnd) bars.push(bar(period.end, period.plannedEnd, axis, "unknown planned", period.description));
  return bars;
}

function bar(start, end, axis, classes, tooltip) {
  const position = { x: shareOfAxis(start - axis.start, axis), width: shareOfAxis(end - start, axis) };
  return svg("rect", { class: classes, ...position }, svg("title", {}, tooltip));
}

/** Return a duration as a percentage of the axis, such as `12.50%`. */
function shareOfAxis(duration, axis) {
  const percent = (100 * Math.max(0, duration)) / (axis.end - axis.start);
  return `${percent.toFixed(2)}%`;
}

/** Return as many ticks as fit, each at a round local time, as `{ x, label }`. */
function chooseTicks(axis) {
  const mostTicks = Math.min(innerWidth, MAX_PAGE_WIDTH) / PIXELS_PER_TICK;
  const shortestInterval = (axis.end - axis.start) / mostTicks;
  const wholeDays = Math.ceil(shortestInterval / DAY) * DAY;
  const interval = TICK_INTERVALS.find((candidate) => candidate >= shortestInterval) ?? wholeDays;

  const zoneOffset = new Date(axis.start * 1000).getTimezoneOffset() * MINUTE;
  const firstTick = Math.ceil((axis.start - zoneOffset) / interval) * interval + zoneOffset;
  const formatLabel = interval < DAY ? formatTime : formatDate;
  const ticks = [];
  for (let moment = firstTick; moment <= axis.end; moment += interval) {
    ticks.push({ x: shareOfAxis(moment - axis.start, axis), label: formatLabel(moment) });
  }
  return ticks;
}

function periodLine(period) {
  return html(
    "li",
    { class: period.tone },
    html("span", { class: "quiet" }, formatTime(period.start)),
    html("strong", {}, period.title),
    html("span", { class: "quiet" }, formatDuration(period.end - period.start)),
    html("span", { class: period.hasFailed ? "problem" : null }, period.description),
  );
}
