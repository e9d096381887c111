import { withQuery } from '../api.js';
import { openChange } from '../dialog.js';
import { h } from '../dom.js';
import { cutOff, watch } from '../feed.js';
import { clock, contrast, count, number, sentence } from '../format.js';
import { badge, button, card, checkbox, choice, code, empty, field, filters, heading, loaded, muted, notice } from '../parts.js';
import { deliveryTable, describeSubject } from '../plan.js';
import { table } from '../table.js';

/** @import { Feed } from '../feed.js' */

/** @type {Record<string, string>} */
const MODES = {
  standalone: 'Standalone: Gantry is the only broker.',
  'read-only': 'Read-only: Gantry watches these brokers and writes nothing to them, so a repair can only be previewed.',
  managed: 'Managed: Gantry delivers changes to these brokers.',
};

/** @param {Api.Broker} broker */
function stateOf({ problem, held }) {
  if (problem) return [badge('bad', 'unreachable'), ' ', problem];
  return held ? [badge('warn', 'on hold'), ' ', held] : badge('good', 'watched');
}

/** @param {Record<string, string>} filter */
function scopeOf(filter) {
  const given = Object.entries(filter).filter(([, value]) => value).map((pair) => pair.join(' '));
  const release = filter.group || filter.topic ? '' : ' It also releases a broker that is on hold.';
  return `Covers ${given.join(', ') || 'every broker, group and topic'}.${release}`;
}

/** @param {Record<string, string>} filter */
const openRepair = (filter) => openChange({
  title: 'Repair drift', explanation: `Makes the brokers match Gantry. ${scopeOf(filter)}`, path: 'drift/repair',
  fields: () => checkbox('Also move back offsets in which a broker on hold is ahead, which replays messages', 'rewind'),
  request: ({ rewind }) => ({ ...filter, rewind: Boolean(rewind) }),
});

/** @param {Record<string, string>} filter */
const openAccept = (filter) => openChange({
  title: 'Accept drift', explanation: `Takes the masters’ values into Gantry, and gives up pending changes. ${scopeOf(filter)}`, path: 'drift/accept',
  request: () => filter,
});

/** @param {URLSearchParams} parameters */
export function brokersView(parameters) {
  const pending = deliveryTable();
  const brokers = table({
    label: 'Brokers', none: 'No broker has been found yet.',
    key: (/** @type {Api.Broker} */ broker) => broker.name,
    columns: [
      { title: 'Broker', cell: (broker) => [h('strong', {}, broker.name), ' ', muted(broker.cluster)] },
      { title: 'State', cell: stateOf },
      { title: 'Master', cell: (broker) => code(broker.master) },
      { title: 'Slaves', cell: (broker) => code(broker.slaves.join(', ')) },
      { title: 'Last poll', cell: (broker) => (broker.lastLook ? clock(broker.lastLook) : muted('never')) },
      { title: 'Pending', numeric: true, cell: (broker) => number(broker.pending) },
      { title: 'Losses', numeric: true, cell: (broker) => number(broker.losses) },
    ],
  });
  const differences = table({
    label: 'Differences', none: 'No difference was found.', pageSize: 25,
    key: (/** @type {Api.Difference} */ d) => `${d.broker} ${d.address} ${describeSubject(d)} ${d.queue}`,
    columns: [
      { title: 'Replica', cell: (d) => [`${d.broker} ${d.role} `, muted(code(d.address))] },
      { title: 'Subject', cell: describeSubject },
      { title: 'Queue', numeric: true, cell: (d) => d.queue },
      { title: 'Kind', cell: (d) => [badge(d.role === 'master' ? 'warn' : 'plain', d.kind), ' ', d.loss && badge('bad', 'loss')] },
      { title: 'In Gantry', cell: (d) => contrast(d.gantry, d.replica)[0] },
      { title: 'On the broker', cell: (d) => contrast(d.gantry, d.replica)[1] },
      { title: 'Note', cell: (d) => d.note ?? (d.role === 'slave' && muted('Slaves copy on a timer.')) },
    ],
  });

  /** @param {Api.Drift} drift @param {string} filter */
  const showDrift = (drift, filter) => [
    drift.inSync ? notice('good', 'Every master matches Gantry.') : notice('warn', `Not in sync: ${count(drift.total, 'difference')}, ${count(drift.pending.length, 'pending change')}.`),
    h('div', { class: 'stack' },
      drift.held.map((note) => notice('warn', `${note.broker} is on hold: ${sentence(note.reason)}`)),
      drift.unreachable.map((note) => notice('warn', `${[note.broker, note.address].filter(Boolean).join(' at ') || 'The brokers'} could not be compared: ${sentence(note.reason)}`))),
    differences(drift.differences, filter),
    drift.total > drift.differences.length && notice('plain', `Only the first ${number(drift.differences.length)} are listed. Narrow the comparison to see the rest.`),
  ];

  /** @param {Api.Brokers} data */
  function show(data) {
    if (data.mode === 'standalone') return card('Brokers', empty('No broker is attached, so nothing can drift. Start the nodes with ', code('--attach'), ' to watch real ones.'));
    const filter = Object.fromEntries(['broker', 'group', 'topic'].map((name) => [name, parameters.get(name) ?? '']));
    // A comparison reads every table of every replica.
    /** @type {Feed<Api.Drift>} */
    const drift = watch(withQuery('drift', filter), 15_000, 50_000);
    const off = cutOff();
    return [
      data.problem && notice('warn', sentence(data.problem)),
      card('Brokers', brokers(data.brokers)),
      card('Drift', [
        filters('brokers', parameters, 'onsubmit',
          choice('Broker', 'broker', [['', 'All'], ...data.brokers.map((broker) => [broker.name])], filter.broker),
          field('Group', { name: 'group', value: filter.group, placeholder: 'All' }),
          field('Topic', { name: 'topic', value: filter.topic, placeholder: 'All' }),
          h('button', {}, 'Compare')),
        loaded(drift, (found) => showDrift(found, Object.values(filter).join('')), Boolean(drift.error)),
      ], drift.at > 0 && `As of ${clock(drift.at)}`, button('Accept…', () => openAccept(filter), { off }), button('Repair…', () => openRepair(filter), { kind: 'primary', off })),
      card('Pending changes', pending(data.pending)),
    ];
  }

  return () => {
    /** @type {Feed<Api.Brokers>} */
    const feed = watch('brokers');
    return [heading('Brokers and drift', feed.data && MODES[feed.data.mode]), loaded(feed, show)];
  };
}
