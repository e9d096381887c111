// Keeps fresh whatever the last drawing of the page asked for, and remembers the last
// good replies, so that an outage leaves them on screen.

import { asApiError, call } from './api.js';

const TICK_MS = 250;
const RETRY_MS = 2000;
const OVERDUE_MS = 10_000;
const MAX_KEPT = 40;

/**
 * @template Data
 * @typedef {object} Feed
 * @property {Data} [data] the last good reply
 * @property {number} at when that came
 * @property {import('./api.js').ApiError} [error] why the last try failed
 * @property {boolean} busy
 * @property {number} due when to ask again
 * @property {number} tookMs
 * @property {number} haste how many replies in a row were contradicted soon after they came
 * @property {Options<Data>} options
 * @property {string} [basis] the one on which data was asked for
 * @property {boolean} outdated whether data is known not to hold any more, or is overdue
 */

/**
 * @template Data
 * @typedef {object} Options
 * @property {number} [everyMs]
 * @property {number} [timeoutMs]
 * @property {string} [basis] facts on which a slow reply depends. Once they change, it is asked for again
 * @property {(data: Data) => boolean} [overtaken] the same, for a reply that other facts contradict
 */

/** Least recently watched first. @type {Map<string, Feed<unknown>>} */
const feeds = new Map();
/** @type {Set<string>} */
const watched = new Set();
let draw = () => {};

/** @param {string} path @param {Feed<unknown>} feed */
async function load(path, feed) {
  const started = Date.now();
  const { everyMs = 3000, timeoutMs, basis } = feed.options;
  feed.busy = true;
  feed.due = Infinity;
  try {
    feed.data = await call(path, { timeoutMs });
    [feed.at, feed.tookMs, feed.basis] = [Date.now(), Date.now() - started, basis];
    feed.error = undefined;
  } catch (error) {
    feed.error = asApiError(error);
    if (!isOutage(feed.error)) feed.data = undefined;
  }
  feed.busy = false;
  // A slow reply earns the node a longer rest. A refusal is logged there, and is not repeated.
  let rest = Math.max(everyMs, 3 * (Date.now() - started));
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

/** @param {Feed<unknown>} feed */
function review(feed) {
  const { everyMs = 3000, basis, overtaken } = feed.options;
  const contradicted = feed.data !== undefined && (feed.basis !== basis || Boolean(overtaken?.(feed.data)));
  // Facts that never stand still must not keep the node, and every client, answering without rest.
  const soonest = feed.at + Math.max(RETRY_MS, feed.tookMs) * 2 ** feed.haste;
  if (contradicted && !feed.busy && !feed.error && soonest < feed.due) {
    [feed.due, feed.haste] = [soonest, Date.now() < soonest ? feed.haste + 1 : 0];
  } else if (!contradicted && Date.now() > soonest) {
    feed.haste = 0;
  }
  const overdue = feed.data !== undefined && Date.now() > feed.at + 2 * everyMs + 4 * feed.tookMs + OVERDUE_MS;
  feed.outdated = contradicted || overdue;
}

/** @template Data @param {string} path @param {Options<Data>} [options] @returns {Feed<Data>} */
export function watch(path, options = {}) {
  const feed = feeds.get(path) ?? { at: 0, busy: false, due: 0, tookMs: 0, haste: 0, outdated: false, options: {} };
  feed.options = /** @type {Options<unknown>} */ (options);
  review(feed);
  feeds.delete(path);
  feeds.set(path, feed);
  watched.add(path);
  for (const oldest of feeds.keys()) if (feeds.size > MAX_KEPT) feeds.delete(oldest);
  return /** @type {Feed<Data>} */ (feed);
}

/** @returns {Feed<Api.Cluster>} */
export const watchCluster = () => watch('cluster', { everyMs: 1500, timeoutMs: 4000 });

/** Reports whether there are real brokers, and so messages. */
export const attached = () => ['read-only', 'managed'].includes(watchCluster().data?.mode ?? '');

/** Reports whether the node can say nothing current about topics, groups and offsets. */
export function cutOff() {
  const { data, error } = watchCluster();
  return Boolean(error) || data?.leader === '';
}

/** Reports whether a feed's data may no longer hold. @template Data @param {Feed<Data>} feed */
export const isStale = (feed) => Boolean(feed.error) || feed.outdated || cutOff();

export const needsAccount = () => [...feeds.values()].some((feed) => feed.error?.code === 'unauthenticated');

/** Asks again at once for one, or for all. @param {{due: number}} [one] */
export function refresh(one) {
  for (const feed of one ? [one] : feeds.values()) feed.due = 0;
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
