// The doctor's verdict on a group, and each queue that it found blocked.

import { openSkip } from '../../actions/offsets.js';
import { groupPath } from '../../api.js';
import { blockedAfter, stageOf, toneOf, watchDoctor } from '../../doctor.js';
import { h } from '../../dom.js';
import { isStale, refresh } from '../../feed.js';
import { age, dateTime, number } from '../../format.js';
import { loadedMessage, messageInBrief } from '../../message.js';
import { action, badge, button, card, code, empty, filter, filters, loaded, messageLink, notice, prose, stack } from '../../parts.js';

/** @import { Feed } from '../../feed.js' */

/** A node reads only so many messages at once. */
const MAX_SHOWN = 3;

/** @param {Api.Queue} queue */
export const queueKey = ({ topic, broker, queue }) => `${topic} ${broker} ${queue}`;

/** @param {Api.Diagnosis} [diagnosis] */
const blockagesOf = (diagnosis) => diagnosis?.findings.flatMap(({ blocked }) => blocked ?? []) ?? [];

/** Returns those that the group has not got past since, the oldest first. @param {Api.Group} group @param {Api.Diagnosis} [diagnosis] */
export function standing(group, diagnosis) {
  const offsets = new Map(group.offsets.map((o) => [queueKey(o), BigInt(o.offset)]));
  return blockagesOf(diagnosis).filter((b) => (offsets.get(queueKey(b)) ?? 0n) <= BigInt(b.offset)).sort((a, b) => b.seconds - a.seconds);
}

/** @param {Api.Group} group @param {number | undefined} lastChange @returns {Feed<Api.Diagnosis>} */
export function watchDiagnosis(group, lastChange) {
  const members = group.members.map((member) => member.clientId).sort();
  return watchDoctor(`${groupPath(group.name)}/doctor`, {
    basis: JSON.stringify([members, Boolean(group.paused), lastChange, group.lag == null, stageOf(group)]),
    overtaken: (/** @type {Api.Diagnosis} */ diagnosis) => standing(group, diagnosis).length < blockagesOf(diagnosis).length,
  });
}

/** @param {Api.Group} group @param {Feed<Api.Diagnosis>} feed */
export function blockedCards(group, feed) {
  const blockages = standing(group, feed.data);
  const cards = blockages.slice(0, MAX_SHOWN).map((b) => card(`Queue ${b.queue} of ${b.topic} on ${b.broker} is blocked`, stack(
    h('p', {}, b.clientId ? ['Client ', code(b.clientId)] : 'Its consumer', ' has been stuck on ', messageLink(b, `message ${number(b.offset)}`),
      ` for at least ${age(b.seconds)}, as of ${dateTime(feed.at)}. A skip parks that message in the group’s dead letters, and lets the queue go on.`),
    loadedMessage(b, messageInBrief),
  ), action('Skip this message', () => openSkip(group.name, b), { kind: 'primary' })));
  return h('div', { class: 'stack blocked' }, cards, blockages.length > MAX_SHOWN && notice('warn', `${number(blockages.length - MAX_SHOWN)} more queues are blocked. They are marked below.`));
}

/** @param {Feed<Api.Diagnosis>} feed */
export function doctorCard(feed) {
  const stale = isStale(feed);
  /** @param {Api.Diagnosis} diagnosis */
  const findings = (diagnosis) => diagnosis.findings.length === 0
    ? empty(stale ? badge('plain', 'Nothing was wrong then') : badge('good', 'Nothing is wrong'))
    : h('ul', { class: 'findings', tabindex: 0, 'aria-label': 'Findings' }, diagnosis.findings.map((finding) => (
      h('li', {}, badge(stale ? 'plain' : toneOf(finding), finding.kind), ' ', prose(finding.message), !finding.blocked && h('p', { class: 'muted' }, prose(finding.advice))))));
  const { mistake } = blockedAfter();
  return card('Doctor', [
    loaded(feed, findings, stale),
    h('details', {}, h('summary', {}, 'For slow listeners'), filters('onsubmit', filter('Blocked after', 'blockedAfter', { placeholder: '1m' }), h('button', {}, 'Use'))),
    mistake && notice('bad', mistake),
  ], h('span', { role: 'status' }, feed.busy ? 'Asking…' : feed.at > 0 && `As of ${dateTime(feed.at)}`), button('Run again', () => refresh(feed), { off: feed.busy }));
}
