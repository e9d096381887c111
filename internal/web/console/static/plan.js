// Shows what a change alters, whether it is a plan or has been made.

import { h } from './dom.js';
import { redraw } from './feed.js';
import { contrast, count, extent, number, sentence } from './format.js';
import { badge, changeLink, code, empty, muted, notice, offset, unanswered } from './parts.js';
import { table } from './table.js';

/** @param {Api.Move} move */
function effect(move) {
  if (move.old === null || move.new === null) return muted('unknown');
  if (!move.skipped && !move.replayed) return muted('unchanged');
  return [move.skipped ? badge('warn', `skip ${number(move.skipped)}`) : null, move.replayed ? badge('info', `replay ${number(move.replayed)}`) : null];
}

/** @param {Api.Totals} totals */
function summary(totals) {
  const messages = totals.queues > totals.uncounted ? `: ${count(totals.replayed, 'message')} replayed, ${number(totals.skipped)} skipped` : '';
  const uncounted = totals.uncounted > 0 ? ` Messages are not counted for ${count(totals.uncounted, 'queue')} where an offset is added or removed.` : '';
  return h('p', {}, h('strong', {}, `${extent(totals)}${messages}.`), uncounted);
}

/** @param {Api.Delivery | Api.Difference} subject */
export function describeSubject({ type, group, topic }) {
  return type === 'offsets' ? `${group} on ${topic}` : `${type} ${group ?? topic}`;
}

export function deliveryTable(changed = redraw) {
  return table({
    label: 'Pending changes', none: 'No change is waiting for a broker.', pageSize: 10, changed,
    key: (/** @type {Api.Delivery} */ d) => `${d.change} ${d.broker} ${describeSubject(d)}`,
    columns: [
      { title: 'Change', cell: (d) => changeLink(d.change) },
      { title: 'Broker', cell: (d) => d.broker },
      { title: 'Subject', cell: (d) => (d.delete ? 'delete ' : '') + describeSubject(d) },
      { title: 'State', cell: (d) => badge(d.state === 'unconfirmed' ? 'bad' : 'warn', d.state) },
      { title: 'Problem', cell: (d) => d.problem },
    ],
  });
}

/** Returns a function that draws a change. */
export function planView(pageSize = 50, changed = redraw) {
  const moves = table({
    label: 'Offsets', pageSize, changed,
    key: (/** @type {Api.Move} */ m) => `${m.group} ${m.topic} ${m.broker} ${m.queue}`,
    columns: [
      { title: 'Group', cell: (m) => m.group },
      { title: 'Topic', cell: (m) => m.topic },
      { title: 'Broker', cell: (m) => m.broker },
      { title: 'Queue', numeric: true, cell: (m) => m.queue },
      { title: 'Old', numeric: true, cell: (m) => offset(m.old) },
      { title: 'New', numeric: true, cell: (m) => offset(m.new) },
      { title: 'Messages', cell: effect },
    ],
  });
  const configs = table({
    label: 'Topics, groups and settings', pageSize, changed,
    key: (/** @type {Api.ConfigChange} */ c) => `${c.type} ${c.scope} ${c.name}`,
    columns: [
      { title: 'Record', cell: (c) => `${c.type} ${c.name}` },
      { title: 'On', cell: (c) => c.scope },
      { title: 'Old', cell: (c) => contrast(c.old, c.new)[0] },
      { title: 'New', cell: (c) => contrast(c.old, c.new)[1] },
    ],
  });
  const clients = table({
    label: 'Online clients', pageSize, changed,
    key: (/** @type {Api.ClientMove} */ c) => `${c.group} ${c.clientId}`,
    columns: [
      { title: 'Client', cell: (c) => code(c.clientId) },
      { title: 'Group', cell: (c) => c.group },
      { title: 'New position', cell: (c) => (c.moved ? badge('good', 'taken') : muted('not taken yet, or owns none of these queues')) },
    ],
  });
  const pending = deliveryTable(changed);

  return (/** @type {Api.Change} */ change) => {
    const { totals } = change;
    const listed = change.moves.length + change.configs.length;
    const omitted = totals.queues + totals.topics + totals.groups + totals.settings - listed;
    return h('div', { class: 'stack' },
      listed > 0 ? summary(totals) : empty('No stored value differs.'),
      h('div', { class: 'stack' },
        change.warnings?.map((warning) => notice('warn', 'Warning: ', sentence(warning))),
        change.skipped?.map((s) => notice('plain', `Left out ${s.topic} on ${s.broker}: ${sentence(s.explanation)}`)),
        unanswered(change.unreachableNodes)),
      change.configs.length > 0 && configs(change.configs),
      change.moves.length > 0 && moves(change.moves),
      omitted > 0 && notice('plain', `${number(omitted)} more are counted but not listed.`),
      change.clients.length > 0 && (change.applied ? clients(change.clients) : notice('info', `${count(change.clients.length, 'online client')} will be moved.`)),
      change.pending?.length ? [notice('warn', 'These parts have yet to reach a broker.'), pending(change.pending)] : null);
  };
}
