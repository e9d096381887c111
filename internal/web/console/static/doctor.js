// What the pages that ask the doctor share.

import { parameter } from './address.js';
import { SLOW_TIMEOUT_MS, withQuery } from './api.js';
import { secondsBehind } from './backlog.js';
import { watch } from './feed.js';
import { duration, orMistake, readField } from './typed.js';

/** @param {Api.Finding} finding @returns {import('./parts.js').Tone} */
export function toneOf({ kind }) {
  if (kind === 'paused' || kind === 'cannot-tell') return 'plain';
  return ['blocked', 'stalled', 'offset-beyond-end', 'expiring', 'unreachable-broker'].includes(kind) ? 'bad' : 'warn';
}

/** A group that keeps up can seem 15 s behind, and a queue counts as blocked after a minute. */
const STAGE_SECONDS = [15, 65];

/** Changes when a group has fallen so far behind that the doctor may say something else. @param {Api.GroupSummary | Api.Group | undefined} group */
export function stageOf(group) {
  const stage = group ? STAGE_SECONDS.findLast((seconds) => seconds <= (secondsBehind(group) ?? 0)) : undefined;
  return stage && `${group?.name} ${stage}`;
}

/** Returns the address's limit for a blocked queue as the API takes it, or what is wrong with it. */
export function blockedAfter() {
  const text = parameter('blockedAfter');
  return orMistake(() => ({ limit: text && `${readField('Blocked after', text, duration)}ms` }));
}

/**
 * The doctor asks every client, so it runs seldom, and again when its basis changes.
 * @template Verdict
 * @param {string} path @param {import('./feed.js').Options<Verdict>} options
 */
export function watchDoctor(path, options) {
  return watch(withQuery(path, { blockedAfter: blockedAfter().limit }), { everyMs: 30_000, timeoutMs: SLOW_TIMEOUT_MS, ...options });
}
