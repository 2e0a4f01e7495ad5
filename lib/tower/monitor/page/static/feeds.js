// A feed is what the server last answered on one route. It keeps the last good data while the server cannot be
// reached, so that the page has something to show.

const TIMEOUT_MS = 10_000;
const RETRY_MS = 2000;
const FORBIDDEN = 403;

const SERVER_LOST = "The page has lost the server. Is `tower serve` still running?";
const TOKEN_REJECTED =
  "This address has no valid token. Open the address that `tower serve` printed. It changes at each start.";

const token = new URLSearchParams(location.search).get("token") ?? "";
const feedsByRoute = new Map();

/**
 * Return a route's feed at once, as `{ data, error, receivedAt }`.
 *
 * If the feed is older than `refreshMs`, fetch it again in the background, and then call `onUpdate`.
 */
export function getFeed(route, refreshMs, onUpdate) {
  if (!feedsByRoute.has(route)) {
    feedsByRoute.set(route, { data: null, error: null, receivedAt: null, isFetching: false, triedAtMs: -Infinity });
  }
  const feed = feedsByRoute.get(route);
  const intervalMs = feed.error ? RETRY_MS : refreshMs;
  const isDue = performance.now() - feed.triedAtMs >= intervalMs;
  if (isDue && !feed.isFetching) refresh(feed, route).then(onUpdate);
  return feed;
}

async function refresh(feed, route) {
  const address = new URL(`/api/${route}`, location.origin);
  address.searchParams.set("token", token);
  feed.isFetching = true;
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const body = await response.json();
    if (response.ok) {
      feed.data = body;
      feed.error = null;
      feed.receivedAt = Date.now() / 1000;
    } else {
      feed.error = response.status === FORBIDDEN ? TOKEN_REJECTED : body.error;
    }
  } catch {
    feed.error = SERVER_LOST;
  }
  feed.isFetching = false;
  feed.triedAtMs = performance.now();
}
