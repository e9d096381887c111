// The dialogs that move a group.

import { openChange } from '../dialog.js';
import { checkbox, choice, field } from '../parts.js';

/** @param {Api.Group} group */
function topicChoice(group) {
  const topics = new Set([...group.offsets.map((o) => o.topic), ...group.members.flatMap((member) => member.topics)]);
  return choice('Topic', 'topic', [['', 'All with offsets'], ...[...topics].sort().map((topic) => [topic])]);
}

/** @param {Api.Group} group */
export function openClone(group) {
  openChange({
    title: `Clone ${group.name}`,
    explanation: 'Replaces another group’s offsets with this group’s. Its consumers need not be stopped.',
    path: 'offsets/clone',
    fields: () => [
      field('Target group', { name: 'target', required: true }),
      topicChoice(group),
      checkbox('Only topics still subscribed to', 'subscribedOnly'),
    ],
    request: ({ target, topic, subscribedOnly }) => ({ source: group.name, target: target.trim(), topic, subscribedOnly: Boolean(subscribedOnly) }),
  });
}

/** @param {Record<string, string>} values */
function target({ to, time, offset, shift }) {
  if (to === 'time') return { time: new Date(time).toISOString() };
  if (to === 'offset') return { offset: BigInt(offset) };
  return to === 'shift' ? { shift: BigInt(shift) } : { [to]: true };
}

/** @param {Api.Group} group */
export function openReset(group) {
  const brokers = [...new Set(group.offsets.map((o) => o.broker))];
  openChange({
    title: `Reset ${group.name}`,
    explanation: 'Moves the group’s offsets. Its consumers need not be stopped, and the change can be undone.',
    path: 'offsets/reset',
    fields: ({ to, topic }) => [
      choice('Move to', 'to', [['earliest', 'The earliest'], ['latest', 'The latest'], ['time', 'A time'], ['offset', 'An offset'], ['shift', 'A relative offset']]),
      to === 'time' && field('Local time', { name: 'time', type: 'datetime-local', step: 1, required: true }),
      // Text, since a number field rounds 64 bits.
      to === 'offset' && field('Offset', { name: 'offset', required: true, pattern: '\\d+', title: 'A whole number' }),
      to === 'shift' && field('Shift', { name: 'shift', required: true, pattern: '[+\\-]?\\d+', placeholder: '-100', title: 'A whole number; below 0 replays' }),
      topicChoice(group),
      Boolean(topic) && field('Queues', { name: 'queues', pattern: ' *\\d{1,5}( *, *\\d{1,5})* *', placeholder: 'All, or 0, 3', title: 'Queue numbers with commas between' }),
      brokers.length > 1 && choice('Broker', 'broker', [['', 'All'], ...brokers.map((broker) => [broker])]),
      checkbox('Never skip messages', 'backOnly'),
    ],
    request: (values) => ({
      group: group.name, topic: values.topic, broker: values.broker, to: target(values), backOnly: Boolean(values.backOnly),
      queues: values.queues ? values.queues.split(',').map(Number) : undefined,
    }),
  });
}
