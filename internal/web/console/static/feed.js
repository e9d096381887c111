// Keeps fresh whatever the last drawing of the page asked for, and remembers the last
// good replies, so that an outage leaves them on screen.

import { asApiError, call } from './api.js';

const TICK_MS = 250;
const RETRY_MS = 2000;
const MAX_KEPT = 40;

/**
 * @template Data
 * @typedef {object} Feed
 * @property {Data} [data] the last good reply
 * @property {number} at when that came
 * @property {import('./api.js').ApiError} [error] why the last try failed
 * @property {boolean} busy
 * @property {number} due when to ask again
 * @property {number} everyMs
 * @property {number} [timeoutMs]
 */

/** Least recently watched first. @type {Map<string, Feed<unknown>>} */
const feeds = new Map();
/** @type {Set<string>} */
const watched = new Set();
let draw = () => {};

/** @param {string} path @param {Feed<unknown>} feed */
async function load(path, feed) {
  const started = Date.now();
  feed.busy = true;
  feed.due = Infinity;
  try {
    feed.data = await call(path, { timeoutMs: feed.timeoutMs });
    feed.at = Date.now();
    feed.error = undefined;
  } catch (error) {
    feed.error = asApiError(error);
    if (!isOutage(feed.error)) feed.data = undefined;
  }
  feed.busy = false;
  // A slow reply earns the node a longer rest. A refusal is logged there, and is not repeated.
  let rest = Math.max(feed.everyMs, 3 * (Date.now() - started));
  if (feed.error) rest = ['forbidden', 'unauthenticated', 'invalid'].includes(feed.error.code) ? Infinity : RETRY_MS;
  feed.due = Math.min(feed.due, Date.now() + rest);
  redraw();
}

/** @param {import('./api.js').ApiError} error */
const isOutage = (error) => ['unreachable', 'unavailable', 'internal'].includes(error.code);

function loadDue() {
  if (document.hidden) return;
  for (const path of watched) {
    const feed = feeds.get(path);
    if (feed && !feed.busy && feed.due <= Date.now()) void load(path, feed);
  }
}

/** @param {string} path @param {number} [everyMs] @param {number} [timeoutMs] @returns {Feed<never>} */
export function watch(path, everyMs = 3000, timeoutMs = undefined) {
  const feed = feeds.get(path) ?? { at: 0, busy: false, due: 0, everyMs, timeoutMs };
  feeds.delete(path);
  feeds.set(path, feed);
  watched.add(path);
  for (const oldest of feeds.keys()) if (feeds.size > MAX_KEPT) feeds.delete(oldest);
  return /** @type {Feed<never>} */ (feed);
}

/** @returns {Feed<Api.Cluster>} */
export const watchCluster = () => watch('cluster', 1500, 4000);

/** Reports whether the node can say nothing current about topics, groups and offsets. */
export function cutOff() {
  const { data, error } = watchCluster();
  return Boolean(error) || data?.leader === '';
}

export const needsAccount = () => [...feeds.values()].some((feed) => feed.error?.code === 'unauthenticated');

/** Asks again at once for one path, or for all. @param {string} [path] */
export function refresh(path) {
  for (const [name, feed] of feeds) if (path === undefined || name === path) feed.due = 0;
  redraw();
}

/** Drops every reply, so that none outlives the account that fetched it. */
export const forget = () => feeds.clear();

export function redraw() {
  watched.clear();
  draw();
  loadDue();
}

/** @param {() => void} drawPage */
export function start(drawPage) {
  draw = drawPage;
  setInterval(loadDue, TICK_MS);
}
