import { openAccept, openAddBroker, openDrainBroker, openForgetBroker, openRepair } from '../actions/brokers.js';
import { inAddress, parameter } from '../address.js';
import { SLOW_TIMEOUT_MS, withQuery } from '../api.js';
import { contrast, disagreementNotice } from '../config.js';
import { h } from '../dom.js';
import { attached, watch } from '../feed.js';
import { count, dateTime, number } from '../format.js';
import { action, badge, card, code, empty, filter, filterChoice, filters, heading, loaded, muted, notice, prose, stack, when } from '../parts.js';
import { deliveryTable, describeSubject } from '../plan.js';
import { given } from '../selection.js';
import { table } from '../table.js';

/** @import { Feed } from '../feed.js' */

/** @type {Record<string, string>} */
const MODES = {
  standalone: 'Standalone: Gantry is the only broker.',
  'read-only': 'Read-only: Gantry watches these brokers and writes nothing to them, so a change can only be previewed.',
  managed: 'Managed: Gantry delivers changes to these brokers.',
};

/** @returns {Feed<Api.Brokers>} */
export const watchBrokers = () => watch('brokers');

export const brokerNames = () => (attached() && watchBrokers().data?.brokers.map((broker) => broker.name)) || [];

/** @param {Api.Broker} broker */
function stateOf({ problem, held, warning, note }) {
  const state = held ? badge('warn', 'on hold') : badge('good', 'watched');
  return [problem ? badge('bad', 'unreachable') : state, [problem, held, warning, note].map((text) => text && [' ', prose(text)])];
}

/** @param {Api.Broker} broker */
function brokerActions({ name }) {
  const others = brokerNames().filter((other) => other !== name);
  return h('div', { class: 'actions' },
    others.length > 0 && action('Add', () => openAddBroker(name, others), { name: `Add ${name}` }),
    action('Drain', () => openDrainBroker(name), { name: `Drain ${name}` }), action('Forget', () => openForgetBroker(name), { name: `Forget ${name}` }));
}

export function brokersView() {
  const pending = deliveryTable(inAddress('pending'));
  const brokers = table({
    label: 'Brokers', none: 'No broker has been found yet.', place: inAddress('brokers'),
    key: (/** @type {Api.Broker} */ broker) => broker.name,
    columns: [
      { title: 'Broker', cell: (broker) => [h('strong', {}, broker.name), ' ', muted(broker.cluster)] },
      { title: 'State', cell: stateOf },
      { title: 'Master and slaves', cell: (broker) => [code(broker.master), ' ', muted(code(broker.slaves.join(' ')))] },
      { title: 'Last poll', cell: (broker) => when(broker.lastLook) },
      { title: 'Pending', numeric: true, cell: (broker) => number(broker.pending) },
      { title: 'Losses', numeric: true, cell: (broker) => number(broker.losses) },
      { title: 'Change', cell: brokerActions },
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
      { title: 'Note', cell: (d) => (d.note ? prose(d.note) : d.role === 'slave' && muted('Slaves copy on a timer.')) },
    ],
  });

  /** @param {Api.Drift} drift */
  const showDrift = (drift) => [
    drift.inSync ? notice('good', 'Every master matches Gantry.') : notice('warn', `Not in sync: ${count(drift.total, 'difference')}, ${count(drift.pending.length, 'pending change')}.`),
    stack(
      drift.held.map((note) => notice('warn', `${note.broker} is on hold: `, prose(note.reason))),
      drift.unreachable.map((note) => notice('warn', `${[note.broker, note.address].filter(Boolean).join(' at ') || 'The brokers'} could not be compared: `, prose(note.reason)))),
    differences(drift.differences),
    drift.total > drift.differences.length && notice('plain', `Only the first ${number(drift.differences.length)} are listed. Narrow the comparison to see the rest.`),
    drift.disagreements && h('details', {}, h('summary', {}, `${count(drift.disagreements.length, 'setting')} on which the broker names disagree`),
      stack(drift.disagreements.slice(0, 100).map(disagreementNotice))),
  ];

  /** @param {Api.Brokers} data */
  function show(data) {
    if (data.mode === 'standalone') return card('Brokers', empty('No broker is attached, so nothing can drift. Start the nodes with ', code('--attach'), ' to watch real ones.'));
    const scope = given(Object.fromEntries(['broker', 'group', 'topic'].map((name) => [name, parameter(name)])));
    // A comparison reads every table of every replica.
    /** @type {Feed<Api.Drift>} */
    const drift = watch(withQuery('drift', scope), { everyMs: 15_000, timeoutMs: SLOW_TIMEOUT_MS, basis: data.brokers.map((b) => `${b.losses} ${b.pending} ${!b.problem}`).join() });
    return [
      data.problem && notice('warn', prose(data.problem)),
      card('Brokers', brokers(data.brokers)),
      card('Drift', [
        filters('onsubmit', filterChoice('Broker', 'broker', [['', 'All'], ...data.brokers.map((broker) => [broker.name])]),
          filter('Group', 'group', { placeholder: 'All' }), filter('Topic', 'topic', { placeholder: 'All' }), h('button', {}, 'Compare')),
        loaded(drift, showDrift, Boolean(drift.error) || drift.outdated),
      ], drift.at > 0 && `As of ${dateTime(drift.at)}`, action('Accept', () => openAccept(scope)), action('Repair', () => openRepair(scope), { kind: 'primary' })),
      card('Pending changes', pending(data.pending)),
    ];
  }

  return () => {
    const feed = watchBrokers();
    return [heading('Brokers and drift', feed.data && MODES[feed.data.mode]), loaded(feed, show)];
  };
}
