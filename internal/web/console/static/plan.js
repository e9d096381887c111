// Shows what a change alters, whether it is a plan or has been made.

import { contrast } from './config.js';
import { h } from './dom.js';
import { abridge, age, count, dateTime, extent, localised, number, visible } from './format.js';
import { jobLink, jobReport } from './job.js';
import { badge, changeLink, code, empty, groupLink, link, messageLink, muted, notice, offset, prose, stack, topicLink, unanswered } from './parts.js';
import { table } from './table.js';

/** @import { Place } from './address.js' */

const MAX_LINKS = 8;

/** @param {Api.Move} move */
function effect(move) {
  if (move.old === null || move.new === null) return muted('unknown');
  if (!move.skipped && !move.replayed) return muted('unchanged');
  return [move.skipped ? badge('warn', `skip ${number(move.skipped)}`) : null, ' ', move.replayed ? badge('info', `replay ${number(move.replayed)}`) : null];
}

/** @param {Api.Totals} totals */
function summary(totals) {
  const messages = totals.queues > totals.uncounted ? `: ${count(totals.replayed, 'message')} replayed, ${number(totals.skipped)} skipped` : '';
  const uncounted = totals.uncounted > 0 ? ` Messages are not counted for ${count(totals.uncounted, 'queue')} where an offset is added or removed.` : '';
  return h('p', {}, h('strong', {}, `${extent(totals)}${messages}.`), uncounted);
}

/** @param {Api.Pause} pause */
export function pauseText({ handedOverTo, until }) {
  if (handedOverTo) return `paused, handed over to ${handedOverTo}`;
  return until ? `paused until ${dateTime(until)}` : 'paused';
}

/** Says what the job of a plan would do. @param {Api.Change} change */
function intent({ kind, job }) {
  if (kind === 'drain-broker') return 'A job then waits until the broker has nothing unread, delayed or in flight.';
  if (job?.kind === 'handover') return `${job.target} gets the offsets at which ${job.group} stops, and is then resumed. Those below are where it stands now.`;
  return job?.kind === 'redrive' && `Of ${localised(job.summary)}, ${number(job.sent)} would be sent, at ${number(job.rate)} a second. That cannot be undone.`;
}

/** What only some kinds of change have. @param {Api.Change} change */
function particulars(change) {
  const { newGroups, checkpoint, message, parked, pause, retries, applied } = change;
  return [
    newGroups?.length && (newGroups.length === 1 ? `${newGroups[0]} is a new group.` : `These groups are new: ${abridge(newGroups)}.`),
    checkpoint && `From the checkpoint of ${dateTime(checkpoint.time)} on node ${checkpoint.node}.`,
    message && [`Message ${number(message.offset)}: id `, code(message.messageId), `, stored ${dateTime(message.storeTime)}`, message.keys && [', keys ', code(visible(message.keys.join(' ')))], '.'],
    parked && ['It is parked as ', messageLink(parked, `dead letter ${number(parked.offset)}`), ' among ', link('the group’s dead letters', 'letters', { group: change.moves[0]?.group }), '.'],
    pause && `The group ${applied ? 'is' : 'would be'} ${pauseText(pause)}.`,
    !applied && intent(change),
    retries && `Unfinished retries: ${number(retries.waiting)}, and more may be delayed or in flight for up to ${age(retries.delaySeconds)}. ${
      retries.forwarded ? 'A job forwards them to the target as they come due.' : 'The target does not get them.'}`,
  ].map((text) => (text ? notice('info', text) : null));
}

/** Links to the groups and topics that a change has made or altered. @param {Api.Change} change */
export function resultLinks({ configs, moves, job }) {
  const remaining = (/** @type {string} */ type) => configs.filter((c) => c.type === type && c.new != null).map((c) => c.name);
  const groups = new Set([...remaining('group'), ...moves.filter((m) => m.new !== null).map((m) => m.group), job?.group, job?.target].filter((name) => Boolean(name)));
  const links = [...[...groups].map((name) => ['group ', groupLink(String(name))]), ...[...new Set(remaining('topic'))].map((name) => ['topic ', topicLink(name)])].slice(0, MAX_LINKS);
  if (job) links.push([jobLink(job)]);
  return links.length > 0 && ['Go to ', links.map((one, i) => [i > 0 && ', ', one]), '.'];
}

/** @param {Api.Delivery | Api.Difference} subject */
export function describeSubject({ type, group, topic }) {
  return type === 'offsets' ? `${group} on ${topic}` : `${type} ${group ?? topic}`;
}

/** @param {Place} place */
export function deliveryTable(place) {
  return table({
    label: 'Pending changes', none: 'No change is waiting for a broker.', pageSize: 10, place,
    key: (/** @type {Api.Delivery} */ d) => `${d.change} ${d.broker} ${describeSubject(d)}`,
    section: { key: (d) => `${d.change} ${d.broker}`, title: (d) => [changeLink(d.change), ` for ${d.broker}`] },
    columns: [
      { title: 'Subject', cell: (d) => (d.delete ? 'delete ' : '') + describeSubject(d) },
      { title: 'State', cell: (d) => [badge(d.state === 'unconfirmed' ? 'bad' : 'warn', d.state), ' ', d.problem && prose(d.problem)] },
    ],
  });
}

/** @param {Api.ClientMove} client */
function position({ moved, direct }) {
  if (moved) return badge('good', 'taken');
  return muted(direct ? 'Not taken yet. Only its broker can move it: if it has stopped pulling, restart it.' : 'Not taken yet, or it owns none of these queues.');
}

/** @param {Api.ConfigChange} config */
function fate(config) {
  if (config.old == null) return badge('good', 'new');
  return config.new == null ? badge('bad', 'deleted') : badge('info', 'changed');
}

/** Returns a function that draws a change. @param {(id: string) => Place} placeOf @param {number} pageSize */
export function planView(placeOf, pageSize) {
  const moves = table({
    label: 'Offsets', pageSize, place: placeOf('offsets'),
    key: (/** @type {Api.Move} */ m) => `${m.group} ${m.topic} ${m.broker} ${m.queue}`,
    section: { key: (m) => `${m.group} ${m.topic} ${m.broker}`, title: (m) => [m.group, muted(' on '), m.topic, muted(` at ${m.broker}`)] },
    columns: [
      { title: 'Queue', cell: (m) => m.queue },
      { title: 'Old', numeric: true, cell: (m) => offset(m.old) },
      { title: 'New', numeric: true, cell: (m) => offset(m.new) },
      { title: 'Messages', cell: effect },
    ],
  });
  const configKey = (/** @type {Api.ConfigChange} */ c) => `${c.type} ${c.scope} ${c.name}`;
  const configs = table({
    label: 'Topics, groups and settings', pageSize, place: placeOf('configs'), key: configKey,
    section: { key: configKey, title: (c) => [muted(`${c.type} `), c.name, muted(` at ${c.scope} `), fate(c)] },
    columns: [
      { title: 'Old', cell: (c) => contrast(c.old, c.new)[0] },
      { title: 'New', cell: (c) => contrast(c.old, c.new)[1] },
    ],
  });
  const clients = table({
    label: 'Online clients', pageSize, place: placeOf('clients'),
    key: (/** @type {Api.ClientMove} */ c) => `${c.group} ${c.clientId}`,
    section: { key: (c) => c.group, title: (c) => c.group },
    columns: [{ title: 'Client', cell: (c) => code(c.clientId) }, { title: 'New position', cell: position }],
  });
  const pending = deliveryTable(placeOf('pending'));

  return (/** @type {Api.Change} */ change) => {
    const { totals, applied, job } = change;
    const listed = change.moves.length + change.configs.length;
    const omitted = totals.queues + totals.topics + totals.groups + totals.settings - listed;
    return stack(
      listed > 0 ? summary(totals) : !job && empty('No stored value differs.'),
      stack(
        change.warnings?.map((warning) => notice('warn', 'Warning: ', prose(warning))),
        particulars(change),
        change.skipped?.map((s) => notice('plain', `Left out ${s.topic} on ${s.broker}: `, prose(s.explanation))),
        unanswered(change.unreachableNodes)),
      applied && job && jobReport(job),
      change.clients.length > 0 && (applied ? clients(change.clients) : notice('info', `${count(change.clients.length, 'online client')} will be moved.`)),
      change.moves.length > 0 && moves(change.moves),
      change.configs.length > 0 && configs(change.configs),
      omitted > 0 && notice('plain', `${number(omitted)} more are counted but not listed.`),
      change.pending?.length ? stack(notice('warn', 'These parts have yet to reach a broker.'), pending(change.pending)) : null);
  };
}
