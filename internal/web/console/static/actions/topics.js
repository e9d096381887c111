// The dialogs that create, change and delete a topic.

import { topicPath } from '../api.js';
import { kept } from '../config.js';
import { openChange } from '../dialog.js';
import * as form from '../form.js';
import { pairs } from '../typed.js';

const MAX_QUEUES = 16_384n;
const PERMS = [['6', 'read, write'], ['4', 'read only'], ['2', 'write only'], ['7', 'read, write, inherit'], ['5', 'read, inherit'], ['3', 'write, inherit']];

/** @param {number} perm */
export const accessText = (perm) => PERMS.find(([value]) => Number(value) === perm)?.[1] ?? 'closed';

/** @param {string} example */
export function attributes(example) {
  const placeholder = `${example}\n-${example.split('=')[0]} removes it`;
  return form.input('Attributes', (text) => ({ attributes: Object.fromEntries(pairs(text, example)) }), { lines: true, placeholder });
}

/** @param {Api.Topic[]} stored */
function settings(stored) {
  const now = (/** @type {(topic: Api.Topic) => unknown} */ value) => kept(stored.map(value));
  const queues = (/** @type {string} */ label, /** @type {string} */ name, /** @type {string} */ placeholder) => form.whole(label, name, { least: 1n, most: MAX_QUEUES, placeholder });
  return [
    queues('Queues on each broker', 'queues', stored.length > 0 ? now((t) => t.readQueues) : '8'),
    form.select('Access', [['', now((t) => accessText(t.perm))], ...PERMS], (perm) => ({ perm: Number(perm) })),
    form.more(
      queues('Read queues', 'readQueues', now((t) => t.readQueues)), queues('Write queues', 'writeQueues', now((t) => t.writeQueues)),
      form.either('Ordered', 'order', now((t) => t.order)),
      form.select('Filter type', [['', now((t) => t.filterType)], ['SINGLE_TAG'], ['MULTI_TAG']], (filterType) => ({ filterType })),
      form.whole('topicSysFlag', 'sysFlag', { placeholder: now((t) => t.sysFlag ?? 0) }),
      stored.length > 0 && form.quietTime(), attributes('reserve.time=72'), form.remapKeys()),
  ];
}

/** @param {string[]} brokers */
export const openCreateTopic = (brokers) => openChange({
  title: 'Create a topic', explanation: 'On a further broker name, a topic takes its other settings from the names that have it.', path: 'topics',
  fields: () => [form.name('Name', 'name', { required: true }), form.broker(brokers), ...settings([])],
});

/** @param {Api.TopicDescription} topic */
const brokerChoice = (topic) => form.broker(topic.brokers.map((t) => t.broker));

/** @param {Api.TopicDescription} topic */
export const openUpdateTopic = (topic) => openChange({
  title: `Change ${topic.name}`, explanation: 'Changes only the settings that you fill in. Queues are taken away once every group has read them.',
  path: 'topics/update', fixed: { name: topic.name },
  fields: () => [brokerChoice(topic), ...settings(topic.brokers)],
});

/** @param {Api.TopicDescription} topic */
export const openDeleteTopic = (topic) => openChange({
  title: `Delete ${topic.name}`, explanation: 'Deletes the topic and every group’s offsets on it. Real brokers destroy its messages, and no undo brings those back.',
  path: topicPath(topic.name), method: 'DELETE',
  fields: () => [brokerChoice(topic)],
});
