// The first page. It says that nothing is wrong only once it has looked at everything.

import { href, inAddress, parameter } from '../address.js';
import { SLOW_TIMEOUT_MS } from '../api.js';
import { groupTable, secondsBehind } from '../backlog.js';
import { stageOf, watchDoctor } from '../doctor.js';
import { h } from '../dom.js';
import { attached, isStale, watch, watchCluster } from '../feed.js';
import { age, count, dateTime, number } from '../format.js';
import { isActive } from '../job.js';
import { badge, card, heading, link, loaded, muted, prose, stack, unanswered, uncounted } from '../parts.js';
import { table } from '../table.js';
import { watchBrokers } from './brokers.js';
import { BEHIND_SECONDS, driftCounts, ofBrokers, ofCheckup, ofCluster, ofDrift, ofGroups, ofJobs, worstFirst } from './concerns.js';
import { openByName, watchGroups } from './groups.js';

/** @import { Feed } from '../feed.js' */
/** @import { Concern } from './concerns.js' */
/** @import { Tone } from '../parts.js' */

/** @template Data @param {Feed<Data>} feed */
const current = (feed) => feed.data !== undefined && !isStale(feed);

/** @template Data @param {string} title @param {string} to @param {Feed<Data> | false} feed @param {(data: Data) => [Tone, string]} read */
function tile(title, to, feed, read) {
  if (!feed) return null;
  const [tone, value] = feed.data === undefined ? ['plain', feed.error ? 'unknown' : '…'] : read(feed.data);
  const stale = feed.data !== undefined && !current(feed);
  return h('a', { class: `tile ${stale ? 'plain' : tone}`, href: to, 'data-key': title }, h('span', {}, title, stale && ', stale'), h('strong', {}, value));
}

/** @param {number} amount @param {Tone} tone @param {boolean} [partial] @returns {[Tone, string]} */
function counted(amount, tone, partial) {
  if (partial) return amount > 0 ? [tone, `at least ${number(amount)}`] : ['plain', 'unknown'];
  return [amount > 0 ? tone : 'good', number(amount)];
}

/** @param {Api.Groups} list @returns {[Tone, string]} */
function furthest({ groups, uncountedBrokers }) {
  const seconds = groups.filter((group) => !group.paused).reduce((most, group) => Math.max(most, secondsBehind(group) ?? -1), -1);
  if (seconds < 0) return ['plain', groups.length > 0 ? 'unknown' : 'no groups'];
  return uncountedBrokers ? ['plain', `at least ${age(seconds)}`] : [seconds >= BEHIND_SECONDS ? 'warn' : 'good', age(seconds)];
}

/** @param {Api.Drift} drift @returns {[Tone, string]} */
function driftState(drift) {
  const [differences, pending] = driftCounts(drift);
  if (differences + pending > 0) return ['warn', differences > 0 ? count(differences, 'difference') : `${number(pending)} pending`];
  return drift.inSync ? ['good', 'none'] : ['plain', 'unknown'];
}

function gantryLine() {
  const { data, error } = watchCluster();
  if (!data || error) return error && link('Gantry does not answer', 'cluster');
  const answering = data.nodes.filter((node) => node.role !== 'unreachable').length;
  return link(`Gantry: ${answering} of ${count(data.nodes.length, 'node')} up, ${data.leader ? `${data.leader} leads` : 'no leader'}, ${data.mode}`, 'cluster');
}

/** @param {Concern[]} concerns @param {[string, Feed<unknown>][]} feeds @param {boolean} partial */
function verdict(concerns, feeds, partial) {
  const wrong = concerns.filter(({ tone }) => tone === 'bad' || tone === 'warn');
  const unseen = feeds.filter(([, feed]) => !current(feed));
  const gaps = unseen.map(([name, feed]) => [' ', feed.error ? [`${name}: `, prose(feed.error.message)] : `${name}: ${feed.at ? `as of ${dateTime(feed.at)}, looking again` : 'looking'}…`]);
  if (wrong.length > 0) return h('p', { class: `notice verdict ${wrong[0].tone}` }, h('strong', {}, `Yes: ${count(wrong.length, 'problem')}.`), muted(gaps));
  if (unseen.length > 0 || partial || concerns.some(({ unknown }) => unknown)) return h('p', { class: 'notice verdict plain' }, h('strong', {}, 'Cannot tell yet.'), muted(gaps));
  return h('p', { class: 'notice verdict good' }, h('strong', {}, 'Nothing is wrong.'), !attached() && muted(' No broker is attached, so there is no lag to see.'));
}

export function overviewView() {
  const worst = groupTable({ label: 'Groups by lag', pageSize: 10 });
  const list = table({
    label: 'Concerns', pageSize: 10, place: inAddress('concerns'),
    key: (/** @type {Concern} */ c) => `${c.kind} ${c.subject} ${c.text.slice(0, 40)}`,
    columns: [
      { title: 'What', cell: (c) => [badge(c.tone, c.kind), c.stale && [' ', badge('plain', 'stale')]] },
      { title: 'Where', cell: (c) => h('a', { href: c.href }, c.subject) },
      { title: 'Details', cell: (c) => prose(c.text) },
    ],
  });

  return () => {
    const [cluster, groups] = [watchCluster(), watchGroups()];
    const title = heading('Is anything wrong?', gantryLine());
    if (groups.error?.code === 'forbidden') return [title, loaded(groups, () => null), openByName()];
    /** @type {Feed<Api.History>} */
    const latest = watch('history?limit=1', { everyMs: 5000 });
    if (!cluster.data || !groups.data || !(latest.data || latest.error)) return [title, loaded(groups, () => null)];

    const brokers = attached() && watchBrokers();
    const change = latest.data?.records[0]?.id;
    const troubles = brokers && brokers.data?.brokers.filter((b) => b.problem || b.held || b.losses || b.pending).map((b) => `${b.name} ${b.losses}`);
    const online = groups.data.groups.filter((group) => group.members > 0 && !group.paused);
    /** @type {Feed<Api.Checkup>} */
    const checkup = watchDoctor('doctor', { basis: `${change} ${online.length} ${stageOf(online[0])} ${troubles || ''} ${cluster.data.problems.length}` });
    /** @type {Feed<Api.Drift> | false} */
    const drift = attached() && watch('drift', { everyMs: 60_000, timeoutMs: SLOW_TIMEOUT_MS, basis: `${change} ${troubles || ''}` });
    /** @type {Feed<Api.Jobs>} */
    const jobs = watch('jobs', { everyMs: 5000 });

    const said = ['unreachable-node', ...(brokers && brokers.data?.brokers.some((b) => b.problem) ? ['unreachable-broker'] : [])];
    const found = checkup.data ? ofCheckup(checkup.data, parameter('blockedAfter'), said).map((concern) => ({ ...concern, stale: !current(checkup) })) : [];
    const concerns = [
      ...ofCluster(cluster.data), ...(brokers && brokers.data ? ofBrokers(brokers.data) : []), ...ofGroups(groups.data, found),
      ...(drift && drift.data ? ofDrift(drift.data) : []), ...(jobs.data ? ofJobs(jobs.data) : []),
    ].sort(worstFirst);
    const feeds = Object.entries({ Groups: groups, Doctor: checkup, Brokers: brokers, Drift: drift, Jobs: jobs })
      .flatMap(([name, feed]) => (feed ? [/** @type {[string, Feed<unknown>]} */ ([name, feed])] : []));
    const blocked = found.filter(({ kind }) => kind === 'blocked').sort(worstFirst);
    const partial = Boolean(groups.data.uncountedBrokers);
    return [
      title,
      h('div', { role: 'status' }, verdict(concerns, feeds, partial || Boolean(drift && drift.data?.inSync === false))),
      h('nav', { class: 'tiles', 'aria-label': 'Summary' },
        tile('Furthest behind', href('groups'), attached() && groups, furthest),
        tile('Blocked queues', blocked[0]?.href ?? href('groups'), attached() && checkup, () => counted(blocked.length, 'bad', partial || found.some(({ unknown }) => unknown))),
        tile('Dead letters', href('dead-letters'), attached() && groups, (data) => counted(data.groups.reduce((sum, g) => sum + (g.deadLetters ?? 0), 0), 'warn', partial)),
        tile('Drift', href('brokers'), drift, driftState),
        tile('Brokers up', href('brokers'), brokers, (data) => [ofBrokers(data)[0]?.tone ?? 'good', `${data.brokers.filter((b) => !b.problem).length} of ${data.brokers.length}`]),
        tile('Running jobs', href('jobs'), jobs, (data) => ['plain', number(data.jobs.filter(isActive).length)])),
      concerns.length > 0 && card('Worst first', list(concerns), checkup.at > 0 && `The doctor looked at ${dateTime(checkup.at)}`),
      card('Groups by lag', loaded(groups, (data) => stack(unanswered(data.unreachableNodes), uncounted(data.uncountedBrokers), worst(data.groups))), link('Search all groups', 'groups')),
    ];
  };
}
