import { h } from '../dom.js';
import { cutOff, redraw, refresh, watch } from '../feed.js';
import { abridge, clock, count, number, sentence } from '../format.js';
import { badge, behind, button, card, code, empty, figures, heading, href, lag, loaded, muted, notice, offset, totalLag, unanswered } from '../parts.js';
import { deliveryTable } from '../plan.js';
import { plot } from '../plot.js';
import { table } from '../table.js';
import { openClone, openReset } from './offsets.js';

/** @import { Feed } from '../feed.js' */
/** @import { Sample } from '../plot.js' */
/** @typedef {Api.Queue & {offset?: Api.Int64, end?: Api.Int64, lag?: Api.Int64, lagSeconds?: number | null, noOffset?: boolean, report?: Api.QueueReport}} QueueRow */

const SPAN_MINUTES = { '15m': 15, '1h': 60, '6h': 360, '24h': 1440, '7d': 10_080 };
const MAX_LIVE_SAMPLES = 2000;
const SLOW_TIMEOUT_MS = 50_000;

/** @param {Api.Queue} queue */
const queueKey = ({ topic, broker, queue }) => `${topic} ${broker} ${queue}`;

/** @param {Api.Member} member */
const placeOf = (member) => (member.direct ? 'direct' : member.nodes.join(', ') || 'reconnecting');

/** Joins the stored offsets with the queues' ends and the doctor's owners. @param {Api.Group} group @param {Api.Diagnosis} [diagnosis] */
function queuesOf(group, diagnosis) {
  /** @type {Map<string, QueueRow>} */
  const rows = new Map([...group.offsets, ...(group.progress ?? [])].map((row) => [queueKey(row), row]));
  for (const report of diagnosis?.queues ?? []) {
    const { topic, broker, queue } = report;
    rows.set(queueKey(report), { topic, broker, queue, ...rows.get(queueKey(report)), report });
  }
  return [...rows.values()];
}

/** Returns a function that plots the node's checkpoints, and after them what the page has seen. @param {string} path */
function progressCard(path) {
  const draw = plot();
  /** @type {Sample[]} */
  let live = [];
  let minutes = SPAN_MINUTES['1h'];

  return (/** @type {Api.Group} */ group, /** @type {number} */ at) => {
    if (live.at(-1)?.time !== at) {
      const position = group.offsets.length > 0 ? group.offsets.reduce((sum, o) => sum + BigInt(o.offset), 0n) : null;
      live = [...live.slice(-MAX_LIVE_SAMPLES), { time: at, position }];
    }
    /** @type {Feed<Api.Timeline>} */
    const timeline = watch(`${path}/progress?span=${minutes}m`, 60_000, SLOW_TIMEOUT_MS);
    const { data, error } = timeline;
    // The browser's clock need not agree with the node's.
    const skew = data ? timeline.at - Date.parse(data.until) : 0;
    const past = (data?.points ?? []).map((p) => ({ time: Date.parse(p.time) + skew, position: p.queues > 0 ? BigInt(p.position) : null }));
    const spans = Object.entries(SPAN_MINUTES).map(([label, length]) => button(label, () => {
      minutes = length;
      redraw();
    }, { pressed: length === minutes }));
    return card('Progress', [
      error && !data && error.code !== 'not-found' && notice('warn', 'The past is missing from the plot: ', sentence(error.message)),
      draw([...past.filter((sample) => sample.time < at), ...live].sort((a, b) => a.time - b.time), minutes * 60_000),
    ], h('div', { class: 'segments', role: 'group', 'aria-label': 'Time span' }, spans));
  };
}

/** @param {Feed<Api.Diagnosis>} feed @param {() => void} again */
function doctorCard(feed, again) {
  const findings = (/** @type {Api.Diagnosis} */ diagnosis) => diagnosis.findings.length === 0
    ? empty(badge('good', 'Nothing is wrong'))
    : h('ul', { class: 'findings', tabindex: 0, 'aria-label': 'Findings' }, diagnosis.findings.map((finding) => (
      h('li', {}, badge('warn', finding.kind), h('p', {}, sentence(finding.message)), h('p', { class: 'muted' }, sentence(finding.advice))))));
  return card('Doctor', loaded(feed, findings, false),
    h('span', { role: 'status' }, feed.busy ? 'Asking…' : feed.at > 0 && `As of ${clock(feed.at)}`), button('Run again', again, { off: feed.busy }));
}

/** @param {URLSearchParams} parameters */
export function groupView(parameters) {
  const name = parameters.get('name') ?? '';
  const path = `groups/${encodeURIComponent(name)}`;
  const progress = progressCard(path);
  const pending = deliveryTable();
  const members = table({
    label: 'Members', none: 'No member is online.', pageSize: 20,
    key: (/** @type {Api.Member} */ member) => `${member.clientId} ${member.address}`,
    columns: [
      { title: 'Node', cell: (member) => badge(member.nodes.length > 0 ? 'info' : 'plain', placeOf(member)) },
      { title: 'Client', sortBy: (member) => member.clientId, cell: (member) => code(member.clientId) },
      { title: 'Address', cell: (member) => code(member.address) },
      { title: 'Language', cell: (member) => member.language },
      { title: 'Topics', cell: (member) => abridge(member.topics) },
    ],
  });
  const queues = table({
    label: 'Queues', none: 'The group has no offsets.', pageSize: 32, key: (/** @type {QueueRow} */ row) => queueKey(row),
    columns: [
      { title: 'Topic', sortBy: (row) => row.topic, cell: (row) => row.topic },
      { title: 'Broker', sortBy: (row) => row.broker, cell: (row) => row.broker },
      { title: 'Queue', numeric: true, cell: (row) => row.queue },
      { title: 'Offset', numeric: true, cell: (row) => offset(row.noOffset ? null : row.offset) },
      { title: 'End', numeric: true, cell: (row) => lag(row.end) },
      { title: 'Lag', numeric: true, sortBy: (row) => (row.lag === undefined ? undefined : BigInt(row.lag)), cell: (row) => lag(row.lag) },
      { title: 'Behind', numeric: true, sortBy: (row) => row.lagSeconds ?? undefined, cell: behind },
      { title: 'Owner, as the doctor found', cell: ({ report }) => code(report?.owners.map((owner) => owner.clientId).join(', ')) },
      { title: 'Locked by', cell: ({ report }) => code(report?.lockHolder) },
    ],
  });

  /** @param {Api.Group} group @param {number} at */
  function show(group, at) {
    // The doctor asks every client, so it runs once and then on demand.
    /** @type {Feed<Api.Diagnosis>} */
    const doctor = watch(`${path}/doctor`, Infinity, SLOW_TIMEOUT_MS);
    return [
      unanswered([...(group.unreachableNodes ?? []), ...(group.unreachableBrokers ?? [])]),
      group.losses ? notice('warn', `Brokers have lost ${count(group.losses, 'record')} of this group. `, h('a', { href: href('brokers', { group: name }) }, 'See the drift')) : null,
      group.warnings?.map((warning) => notice('warn', 'Warning: ', sentence(warning))),
      figures({
        Lag: totalLag(group),
        Behind: behind(group),
        'Members online': number(group.members.length),
        Topics: number(new Set(group.offsets.map((o) => o.topic)).size),
        'Queues with offsets': number(group.offsets.length),
      }),
      h('div', { class: 'columns' }, progress(group, at), doctorCard(doctor, () => refresh(`${path}/doctor`))),
      group.pending?.length ? card('Pending changes', pending(group.pending)) : null,
      card('Members', members([...group.members].sort((a, b) => placeOf(a).localeCompare(placeOf(b))))),
      card('Queues', queues(queuesOf(group, doctor.data)),
        group.authors && muted(`Owner of the offsets: ${abridge(group.authors.map((a) => `${a.author} on ${a.broker}`))}`)),
    ];
  }

  return () => {
    /** @type {Feed<Api.Group>} */
    const feed = watch(path, 2000);
    const { data } = feed;
    const off = !data || cutOff();
    return [
      heading(name, ['Consumer group · ', h('a', { href: href('history', { group: name }) }, 'its history')],
        button('Clone…', () => data && openClone(data), { off }), button('Reset…', () => data && openReset(data), { kind: 'primary', off })),
      loaded(feed, (group) => show(group, feed.at)),
    ];
  };
}
