// Shows how far a job has come.

import { h } from './dom.js';
import { age, dateTime, localised, number } from './format.js';
import { badge, groupLink, link, notice, prose, stack } from './parts.js';

/** @type {Record<string, import('./parts.js').Tone>} */
const TONES = { running: 'info', cancelling: 'warn', done: 'good', failed: 'bad' };

/** @param {Api.Job} job */
export const isActive = (job) => job.state === 'running' || job.state === 'cancelling';

/** @param {Api.Job} job */
export const jobLink = (job) => link(`job ${job.id}`, 'job', { id: job.id });

/** @param {Api.Job} job */
export const jobState = (job) => [badge(TONES[job.state] ?? 'plain', job.state), job.stage && [' ', badge('plain', job.stage)]];

/** @param {Api.Job} job */
export const jobTitle = (job) => `${job.kind} ${localised(job.summary)}`;

/** @param {Api.Job} job */
export function jobProgress(job) {
  return job.total > 0 && [h('progress', { value: job.read, max: job.total, 'aria-label': 'Progress' }), ` ${number(job.read)} of ${number(job.total)}`];
}

/** @param {Api.Job} job */
export function jobReport(job) {
  const sends = ['redrive', 'clone', 'handover'].includes(job.kind);
  return stack(
    h('p', {}, jobState(job), ' ', jobProgress(job), sends && job.total > 0 && `, ${number(job.sent)} sent`),
    job.target && job.pauseSeconds != null && notice('good', groupLink(job.target), ` may consume, after a pause of ${age(job.pauseSeconds)}. `, groupLink(job.group), ' stays paused.'),
    job.stage === 'rolling-back' && notice('warn', 'It was rolled back: ', groupLink(job.group), ' goes on as before.'),
    job.kind === 'drain-broker' && job.state === 'done' && !job.problem && notice('good', `${job.broker} is safe to stop.`),
    job.until && isActive(job) && h('p', {}, `It forwards retries until ${dateTime(job.until)}.`),
    job.problem && notice(job.state === 'failed' ? 'bad' : 'warn', isActive(job) && 'Waiting for: ', prose(job.problem)));
}
