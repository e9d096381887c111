// Lists what the API's replies say is amiss, for the first page.

import { href } from '../address.js';
import { secondsBehind } from '../backlog.js';
import { toneOf } from '../doctor.js';
import { age, count, number } from '../format.js';
import { isActive, jobTitle } from '../job.js';

/**
 * @typedef {object} Concern
 * @property {import('../parts.js').Tone} tone
 * @property {string} kind
 * @property {string} subject
 * @property {string} href
 * @property {string} text
 * @property {number} [weight] orders those of one tone, the highest first
 * @property {boolean} [stale]
 * @property {boolean} [unknown] means that something could not be seen
 */

/** A group that keeps up can seem a quarter of this behind. */
export const BEHIND_SECONDS = 60;
const FAILURE_SHOWN_MS = 3_600_000;
const TONES = ['bad', 'warn', 'plain', 'info'];

/** @param {Concern} a @param {Concern} b */
export const worstFirst = (a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone) || (b.weight ?? 0) - (a.weight ?? 0);

/**
 * @param {Api.Checkup} checkup @param {string} blockedAfter
 * @param {string[]} said kinds of finding on which fresher replies say more
 * @returns {Concern[]}
 */
export function ofCheckup({ findings, groups }, blockedAfter, said) {
  const news = (/** @type {Api.Finding} */ { kind }) => !said.includes(kind);
  /** @param {Api.Finding} finding */
  const concern = (finding) => ({
    tone: toneOf(finding), kind: finding.kind, text: finding.message.replace(/; the message's id is \S+$/, ''), weight: finding.blocked?.seconds ?? 1, unknown: finding.kind === 'cannot-tell',
  });
  return [
    ...findings.filter(news).map((finding) => ({ ...concern(finding), subject: 'Gantry', href: href('cluster') })),
    ...groups.flatMap(({ group, findings: own }) => own.filter(news).map((finding) => ({ ...concern(finding), subject: group, href: href('group', { name: group, blockedAfter }) }))),
  ];
}

/** Adds to what the doctor has found, and says nothing twice. @param {Api.Groups} list @param {Concern[]} found @returns {Concern[]} */
export function ofGroups({ groups }, found) {
  const growing = new Map(found.filter(({ kind }) => kind === 'dead-letters-growing').map(({ subject, text }) => [subject, `; ${text}`]));
  const waiting = new Set(groups.filter((group) => group.deadLetters).map((group) => group.name));
  const explained = new Set(found.filter(({ tone, kind }) => tone === 'bad' || kind === 'no-members').map(({ subject }) => subject));
  const others = found.filter(({ kind, subject }) => kind !== 'dead-letters-growing' || !waiting.has(subject));
  return others.concat(groups.flatMap((group) => {
    const { name: subject, deadLetters } = group;
    const seconds = secondsBehind(group) ?? 0;
    /** @type {Concern[]} */
    const concerns = [];
    if (seconds >= BEHIND_SECONDS && !group.paused && !explained.has(subject)) {
      const text = `its oldest unread message is ${age(seconds)} old, and the lag is ${number(group.lag ?? group.lagAtLeast ?? 0)}`;
      concerns.push({ tone: 'warn', kind: 'behind', subject, href: href('group', { name: subject }), text, weight: seconds });
    }
    if (deadLetters) {
      const text = `${count(deadLetters, 'message')} not redriven${growing.get(subject) ?? ''}`;
      concerns.push({ tone: 'warn', kind: 'dead letters', subject, href: href('letters', { group: subject }), text, weight: 1 - 1 / deadLetters });
    }
    return concerns;
  }));
}

/** @param {Api.Brokers} list @returns {Concern[]} */
export function ofBrokers({ brokers, problem }) {
  const to = href('brokers');
  /** @type {(tone: Concern['tone'], kind: string, subject: string, text?: string) => Concern[]} */
  const concern = (tone, kind, subject, text) => (text ? [{ tone, kind, subject, text, href: to, weight: Number.MAX_VALUE }] : []);
  return [
    ...concern('bad', 'name servers', 'Brokers', problem),
    ...brokers.flatMap((b) => [...concern('bad', 'broker down', b.name, b.problem), ...concern('warn', 'on hold', b.name, b.held), ...concern('warn', 'slave', b.name, b.warning)]),
  ];
}

/** @param {Api.Drift} drift */
export const driftCounts = (drift) => [drift.differences.filter(({ role }) => role === 'master').length, drift.pending.length];

/** @param {Api.Drift} drift @returns {Concern[]} */
export function ofDrift(drift) {
  const [differences, pending] = driftCounts(drift);
  const text = `${count(differences, 'difference')} from the masters, and ${count(pending, 'pending change')}`;
  return differences + pending > 0 ? [{ tone: 'warn', kind: 'drift', subject: 'Brokers', href: href('brokers'), text }] : [];
}

/** @param {Api.Jobs} list @returns {Concern[]} */
export function ofJobs({ jobs }) {
  return jobs.filter((job) => isActive(job) || (job.state === 'failed' && Date.now() - Date.parse(job.ended ?? '') < FAILURE_SHOWN_MS)).map((job) => ({
    tone: isActive(job) ? 'info' : 'warn', kind: `job ${job.state}`, subject: `Job ${job.id}`, href: href('job', { id: job.id }),
    text: jobTitle(job) + (job.problem ? `: ${job.problem}` : ''),
  }));
}

/** @param {Api.Cluster} cluster @returns {Concern[]} */
export function ofCluster({ leader, problems }) {
  return problems.map((text) => ({ tone: leader ? 'warn' : 'bad', kind: 'cluster', subject: 'Gantry', href: href('cluster'), text, weight: Number.MAX_VALUE }));
}
