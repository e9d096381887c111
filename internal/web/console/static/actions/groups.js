// The dialogs that create, change, stop and delete a group.

import { isConfig, kept } from '../config.js';
import { openChange } from '../dialog.js';
import * as form from '../form.js';
import { duration, MAX_INT32, MAX_INT64, Mistyped, pairs, wholeNumber } from '../typed.js';
import { brokersOf, offsetsOnly } from './offsets.js';
import { attributes } from './topics.js';

/** Reads "10s, 1m", or "default". @param {string} text */
const retryDelays = (text) => ({ retryPolicy: /^default$/i.test(text) ? {} : { delaysMillis: text.split(/[,;]/).map((part) => duration(part.trim())) } });

/** @param {string} text */
function retryBackoff(text) {
  const parts = text.split(/[,;]/).map((part) => part.trim());
  if (parts.length !== 3) throw new Mistyped('Type the first wait, the longest and a multiplier, such as 5s, 2h, 2.');
  return { retryPolicy: { initialMillis: duration(parts[0]), maxMillis: duration(parts[1]), multiplier: wholeNumber(parts[2], 1n, MAX_INT32) } };
}

/** @param {string} label @param {string} type @param {string} example */
function subscriptions(label, type, example) {
  const read = (/** @type {string} */ text) => ({ subscriptions: pairs(text, example).map(([topic, expression]) => ({ topic, type, expression })) });
  return form.input(label, read, { lines: true, placeholder: `${example}\norders= removes one` });
}

/** @param {Api.Group['settings']} stored @param {Record<string, string>} typed */
function settings(stored, typed) {
  const now = (/** @type {string} */ name) => kept((stored ?? []).map(({ config }) => (isConfig(config) ? config[name] : undefined)));
  const whole = (/** @type {string} */ name, most = MAX_INT32) => form.whole(name, name, { most, placeholder: now(name) });
  const either = (/** @type {string} */ name) => form.either(name, name, now(name));
  return [
    whole('retryMaxTimes'), whole('retryQueueNums'),
    form.more(
      ...['consumeEnable', 'consumeFromMinEnable', 'consumeBroadcastEnable', 'consumeMessageOrderly', 'notifyConsumerIdsChangedEnable'].map(either),
      whole('brokerId', MAX_INT64), whole('whichBrokerWhenConsumeSlowly', MAX_INT64), whole('groupSysFlag'), whole('consumeTimeoutMinute'),
      !typed['Retry backoff']?.trim() && form.input('Retry delays', retryDelays, { placeholder: '10s, 1m, 10m, or default' }),
      !typed['Retry delays']?.trim() && form.input('Retry backoff', retryBackoff, { placeholder: '5s, 2h, 2' }),
      subscriptions('Subscriptions by tag', 'TAG', 'orders=paid'), subscriptions('Subscriptions by SQL', 'SQL92', 'orders=amount > 5'), attributes('priority.factor=50')),
  ];
}

/** @param {string[]} brokers */
export const openCreateGroup = (brokers) => openChange({
  title: 'Create a group', explanation: 'On a further broker name, a group takes its other settings from the names that have it.', path: 'groups',
  fields: (typed) => [form.name('Name', 'group', { required: true }), form.broker(brokers), ...settings([], typed)],
});

/** @param {Api.Group} group */
export const openUpdateGroup = (group) => openChange({
  title: `Change ${group.name}`, explanation: 'Changes only the settings that you fill in.', path: 'groups/update', fixed: { group: group.name },
  fields: (typed) => [form.broker(brokersOf(group)), ...settings(group.settings, typed)],
});

/** @param {Api.Group} group */
export const openDeleteGroup = (group) => openChange({
  title: `Delete ${group.name}`, explanation: 'Its consumers must be stopped, since a heartbeat would create it again.', path: 'groups/delete', fixed: { group: group.name },
  fields: () => [
    form.broker(brokersOf(group)), form.check('With its offsets', 'withOffsets', '--with-offsets'),
    form.check('With its retries and dead letters', 'withTopics', '--with-topics'),
  ],
});

const pauseLength = () => form.length('For', 'forMillis', ['1s', '365d'], { placeholder: 'Until resumed, or 30m' });

/** @param {Api.Group} group */
export const openPause = (group) => openChange({
  title: `Pause ${group.name}`, explanation: 'Its clients stay connected, and finish what they hold.', path: 'groups/pause', fixed: { group: group.name },
  fields: () => [pauseLength()],
});

/** @param {Api.Group} group */
export const openResume = (group) => openChange({
  title: `Resume ${group.name}`, explanation: 'Lets the group consume again, from its own offsets.', path: 'groups/resume', fixed: { group: group.name },
});

/** @param {Api.Group} group */
export const openSuccessor = (group) => openChange({
  title: `Prepare a successor of ${group.name}`, path: 'groups/pause', fixed: { like: group.name },
  explanation: 'Creates a paused group with this one’s settings and offsets. Start its consumers, and then hand over to it.',
  fields: () => [form.name('New group', 'group', { required: true }), pauseLength()],
});

/** @param {Api.Group} group */
export const openHandover = (group) => openChange({
  title: `Hand over ${group.name}`, explanation: 'Stops this group, and lets another go on from exactly there. To go back, hand that one over.',
  path: 'groups/handover', fixed: { source: group.name },
  fields: () => [
    form.name('To group', 'target', { required: true }),
    form.length('Give up after', 'giveUpMillis', ['1s', '1h'], { placeholder: '1m', flag: '--give-up-after' }), offsetsOnly(),
  ],
});

/** @param {string} group @param {object} selection the filters of the list */
export const openRedrive = (group, selection) => openChange({
  title: `Redrive the dead letters of ${group}`, path: 'dead-letters/redrive', fixed: { group, ...selection },
  explanation: `Sends ${Object.keys(selection).length > 0 ? 'those that the filters select' : 'them'} to this group again. Mend its consumer first: one more failure makes a dead letter again.`,
  fields: () => [
    form.whole('Messages a second', 'rate', { least: 1n, most: 10_000n, placeholder: '100' }),
    form.check('Also those that have been redriven', 'again', '--again'), form.check('Even if it has never read its retry topic', 'force', '--force'),
  ],
});
