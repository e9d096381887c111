// The dialogs for broker names, and for their drift.

import { openChange } from '../dialog.js';
import * as form from '../form.js';

/** @param {string} broker @param {string[]} others */
export const openAddBroker = (broker, others) => openChange({
  title: `Add ${broker}`, explanation: 'Gives it the groups and topics of another broker name, and opens each topic only once every group has an offset there.',
  path: 'brokers/add', fixed: { broker },
  fields: () => [form.select('Like', others.map((name) => [name]), (like) => ({ like })), form.remapKeys()],
});

/** @param {string} broker */
export const openDrainBroker = (broker) => openChange({
  title: `Drain ${broker}`, explanation: 'Closes its topics to producers, and waits until it is safe to stop.', path: 'brokers/drain', fixed: { broker },
  fields: () => [
    form.quietTime(), form.check('Even if a topic can be written nowhere else', 'force', '--force'),
    form.check('Leave its dead letters', 'leaveDeadLetters', '--leave-dead-letters'), form.remapKeys(),
  ],
});

/** @param {string} broker */
export const openForgetBroker = (broker) => openChange({
  title: `Forget ${broker}`, explanation: 'Drops a broker name that has been stopped for good, with its topics, groups and offsets.', path: 'brokers/forget', fixed: { broker },
});

/** @param {Record<string, string>} scope */
function covers(scope) {
  const release = scope.group || scope.topic ? '' : ' It also releases a broker that is on hold.';
  return `Covers ${Object.entries(scope).map((pair) => pair.join(' ')).join(', ') || 'every broker, group and topic'}.${release}`;
}

/** @param {Record<string, string>} scope */
export const openRepair = (scope) => openChange({
  title: 'Repair drift', explanation: `Makes the brokers match Gantry. ${covers(scope)}`, path: 'drift/repair', fixed: scope,
  fields: () => [form.check('Also move back offsets in which a broker on hold is ahead, which replays messages', 'rewind', '--rewind')],
});

/** @param {Record<string, string>} scope */
export const openAccept = (scope) => openChange({
  title: 'Accept drift', explanation: `Takes the masters’ values into Gantry, and gives up pending changes. ${covers(scope)}`, path: 'drift/accept', fixed: scope,
});
