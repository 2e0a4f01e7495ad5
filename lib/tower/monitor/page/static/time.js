// Moments are epoch seconds.

export const MINUTE = 60;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const two = (number) => String(Math.floor(number)).padStart(2, "0");

/** `45s`, `12m`, `1h 12m` or `2d 3h`. */
export function span(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  if (whole < MINUTE) return `${whole}s`;
  if (whole < HOUR) return `${Math.floor(whole / MINUTE)}m`;
  if (whole < DAY) return `${Math.floor(whole / HOUR)}h ${two((whole % HOUR) / MINUTE)}m`;
  return `${Math.floor(whole / DAY)}d ${Math.floor((whole % DAY) / HOUR)}h`;
}

/** With the seconds, on the last day. */
export const countdown = (seconds) =>
  seconds >= MINUTE && seconds < DAY ? `${span(seconds)} ${two(seconds % MINUTE)}s` : span(seconds);

const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DATE = { weekday: "short", day: "numeric", month: "short" };
const timeOnly = new Intl.DateTimeFormat("en-GB", TIME);
const dateOnly = new Intl.DateTimeFormat("en-GB", DATE);

export const time = (at) => timeOnly.format(at * 1000);
export const date = (at) => dateOnly.format(at * 1000);

/** With the day, when the time alone could mean another. */
export const clock = (at, now) => (Math.abs(at - now) < 12 * HOUR ? time(at) : `${date(at)} ${time(at)}`);
