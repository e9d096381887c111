// A group's members and queues.

import { openSkip } from '../../actions/offsets.js';
import { inAddress, parameter, setParameters } from '../../address.js';
import { groupPath } from '../../api.js';
import { attached, watch } from '../../feed.js';
import { abridge, number } from '../../format.js';
import { action, badge, behind, button, card, code, known, loaded, messageLink, muted, notice, offset, prose, stack, topicLink, unanswered } from '../../parts.js';
import { amount, table } from '../../table.js';
import { queueKey, standing } from './diagnosis.js';

/** @typedef {Api.Queue & Partial<Api.Progress> & {report?: Api.QueueReport, blocked?: boolean}} QueueRow */

/** @param {Api.Member} member */
function placeOf({ proxy, direct, nodes }) {
  if (proxy) return `proxy ${proxy}`;
  return direct ? 'direct' : nodes.join(', ') || 'reconnecting';
}

/** @param {string} name */
export function membersCard(name) {
  const members = table({
    label: 'Members', none: 'No member is online.', pageSize: 10, place: inAddress('members'),
    key: (/** @type {Api.Member} */ member) => `${member.clientId} ${member.address}`,
    columns: [
      { title: 'Through', sortBy: placeOf, cell: (member) => badge(member.nodes.length > 0 ? 'info' : 'plain', placeOf(member)) },
      { title: 'Client', sortBy: (member) => member.clientId, cell: (member) => code(member.clientId) },
      { title: 'Address', cell: (member) => code(member.address) },
      { title: 'Language', cell: (member) => member.language },
      { title: 'Topics', cell: (member) => abridge(member.topics) },
    ],
  });
  const held = table({
    label: 'Offsets in the clients', none: 'No client has named an offset.', pageSize: 16, place: inAddress('held'),
    key: (/** @type {Api.QueueOffset & {clientId: string}} */ row) => `${row.clientId} ${queueKey(row)}`,
    section: { key: (row) => row.clientId, title: (row) => code(row.clientId) },
    columns: [
      { title: 'Topic', cell: (row) => row.topic }, { title: 'Broker', cell: (row) => row.broker },
      { title: 'Queue', numeric: true, cell: (row) => row.queue }, { title: 'Offset', numeric: true, cell: (row) => number(row.offset) },
    ],
  });
  /** @param {Api.ConsumerStatus} status */
  const showStatus = (status) => stack(
    status.missed.map(({ clientId, reason }) => notice('warn', code(clientId), ': ', prose(reason))), unanswered([...status.unreachableNodes ?? [], ...status.unreachableBrokers ?? []]),
    held(status.clients.flatMap(({ clientId, offsets }) => offsets.map((o) => ({ ...o, clientId })))));

  return (/** @type {Api.Group} */ group) => {
    const asking = Boolean(parameter('status'));
    return card('Members', [
      members([...group.members].sort((a, b) => placeOf(a).localeCompare(placeOf(b)))),
      asking && loaded(watch(`${groupPath(name)}/status`, { everyMs: 10_000 }), showStatus),
    ], button('Ask for their offsets', () => setParameters({ status: asking ? '' : 'asked' }), { pressed: asking }));
  };
}

/** Joins the stored offsets with the queues' ends and the doctor's owners. Blocked ones come first. @param {Api.Group} group @param {Api.Diagnosis} [diagnosis] */
function queuesOf(group, diagnosis) {
  /** @type {Map<string, QueueRow>} */
  const rows = new Map([...group.offsets, ...(group.progress ?? [])].map((row) => [queueKey(row), row]));
  const blocked = new Set(standing(group, diagnosis).map(queueKey));
  for (const report of diagnosis?.queues ?? []) {
    const { topic, broker, queue } = report;
    rows.set(queueKey(report), { topic, broker, queue, ...rows.get(queueKey(report)), report, blocked: blocked.has(queueKey(report)) });
  }
  return [...rows.values()].sort((a, b) => Number(b.blocked ?? false) - Number(a.blocked ?? false));
}

/** @param {QueueRow} row */
function noteOn({ blocked, stale, beyondEnd, expired }) {
  if (stale) return badge('plain', 'as last read');
  if (blocked || beyondEnd) return badge('bad', blocked ? 'blocked' : 'beyond the end');
  return expired ? badge('warn', `${number(expired)} expired unread`) : null;
}

/** @param {string} name */
export function queuesCard(name) {
  /** @param {QueueRow} row */
  const waits = (row) => Boolean(row.lag) && !row.noOffset && !row.stale;
  /** @param {QueueRow} row */
  const skip = ({ topic, broker, queue }) => action('Skip', () => openSkip(name, { topic, broker, queue }), { name: `Skip in queue ${queue} of ${topic} on ${broker}` });
  const queues = table({
    label: 'Queues', none: 'The group has no offsets.', pageSize: 32, place: inAddress('queues'),
    key: (/** @type {QueueRow} */ row) => queueKey(row), tone: (row) => (row.blocked ? 'stuck' : undefined),
    columns: [
      { title: 'Topic', sortBy: (row) => row.topic, cell: (row) => [topicLink(row.topic), ' ', noteOn(row)] },
      { title: 'Broker', sortBy: (row) => row.broker, cell: (row) => row.broker },
      { title: 'Queue', numeric: true, cell: (row) => row.queue },
      { title: 'Offset', numeric: true, cell: (row) => (waits(row) ? messageLink({ ...row, offset: row.offset ?? 0 }) : offset(row.noOffset ? null : row.offset)) },
      { title: 'End', numeric: true, shown: attached, cell: (row) => known(row.end) },
      { title: 'Lag', numeric: true, shown: attached, sortBy: (row) => amount(row.lag), cell: (row) => known(row.lag) },
      { title: 'Behind', numeric: true, shown: attached, sortBy: (row) => row.lagSeconds ?? undefined, cell: behind },
      { title: 'Owner', cell: ({ report }) => [code(report?.owners.map((owner) => owner.clientId).join(', ')), report?.lockHolder && muted([' locked by ', code(report.lockHolder)])] },
      { title: 'Next message', shown: attached, cell: (row) => waits(row) && skip(row) },
    ],
  });

  /** The owners are left out of a diagnosis that no longer holds. */
  return (/** @type {Api.Group} */ group, /** @type {import('../../feed.js').Feed<Api.Diagnosis>} */ doctor) => card('Queues',
    queues(queuesOf(group, doctor.data).map((row) => (doctor.outdated ? { ...row, report: undefined } : row))),
    group.authors && muted(`Owner of the offsets: ${abridge(group.authors.map((a) => `${a.author} on ${a.broker}`))}`));
}
