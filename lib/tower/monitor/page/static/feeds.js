// What the server last said. The last good answer stays on show while the server cannot be reached.

const PATIENCE_MS = 10_000;
const token = new URLSearchParams(location.search).get("token") ?? "";
const feeds = new Map();

const LOST = "Lost the server. Is `tower serve` still running?";
const LOCKED =
  "This address has no valid token. Open the one that `tower serve` printed: it changes at each start.";

/** `{ data, trouble, heardAt }` for a route, asked for again in the background when `everyMs` has passed. */
export function feed(route, everyMs, onNews) {
  if (!feeds.has(route)) feeds.set(route, { askedAt: -Infinity });
  const known = feeds.get(route);
  if (!known.asking && performance.now() - known.askedAt >= (known.trouble ? 2000 : everyMs)) {
    known.asking = true;
    ask(route).then((news) => {
      Object.assign(known, news, { asking: false, askedAt: performance.now() });
      onNews();
    });
  }
  return known;
}

async function ask(route) {
  const address = new URL(`/api/${route}`, location.origin);
  address.searchParams.set("token", token);
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const data = await response.json();
    if (response.ok) return { data, trouble: null, heardAt: Date.now() / 1000 };
    return { trouble: response.status === 403 ? LOCKED : data.error };
  } catch {
    return { trouble: LOST };
  }
}
