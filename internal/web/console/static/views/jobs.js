import { openCancel } from '../actions/jobs.js';
import { parameter } from '../address.js';
import { watch } from '../feed.js';
import { isActive, jobLink, jobProgress, jobReport, jobState, jobTitle } from '../job.js';
import { action, card, changeLink, figures, groupLink, heading, link, loaded, muted, when } from '../parts.js';
import { table } from '../table.js';

/** @import { Feed } from '../feed.js' */

export function jobsView() {
  const jobs = table({
    label: 'Jobs', none: 'There has been no job.',
    key: (/** @type {Api.Job} */ job) => String(job.id),
    columns: [
      { title: 'Job', cell: jobLink },
      { title: 'State', sortBy: (job) => job.state, cell: jobState },
      { title: 'What', sortBy: jobTitle, cell: jobTitle },
      { title: 'Progress', cell: jobProgress },
      { title: 'Started', sortBy: (job) => job.id, cell: (job) => when(job.started) },
      { title: 'By', cell: (job) => job.actor },
    ],
  });

  return () => {
    /** @type {Feed<Api.Jobs>} */
    const feed = watch('jobs');
    return [
      heading('Jobs', 'Work that takes time. The leader does it, and the next leader goes on with it.'),
      loaded(feed, (data) => card('Running first', jobs([...data.jobs].sort((a, b) => Number(isActive(b)) - Number(isActive(a)))))),
    ];
  };
}

export function jobView() {
  const id = parameter('id');
  /** @param {Api.Job} job */
  const show = (job) => [
    figures({ Started: when(job.started), Ended: job.ended ? when(job.ended) : muted('not yet'), By: job.actor ?? 'unnamed' }),
    card('Progress', jobReport(job), job.group && groupLink(job.group), job.target && groupLink(job.target), job.broker && link(job.broker, 'brokers'), changeLink(job.id ?? 0)),
  ];

  return () => {
    /** @type {Feed<Api.Job>} */
    const feed = watch(`jobs/${encodeURIComponent(id)}`, { everyMs: 1500 });
    const { data } = feed;
    return [heading(`Job ${id}`, data && jobTitle(data), data?.state === 'running' && action('Cancel', () => openCancel(data))), loaded(feed, show)];
  };
}
