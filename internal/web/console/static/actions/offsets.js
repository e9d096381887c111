// The dialogs that move a group.

import { call, SLOW_TIMEOUT_MS, withQuery } from '../api.js';
import { openChange } from '../dialog.js';
import * as form from '../form.js';
import { number } from '../format.js';
import { MAX_INT64, queueIds, wholeNumber } from '../typed.js';

/** @param {Api.Group} group */
export const topicsOf = (group) => [...new Set([...group.offsets.map((o) => o.topic), ...group.members.flatMap((member) => member.topics)])].sort();

/** @param {Api.Group} group */
export const brokersOf = (group) => [...new Set([...group.offsets, ...group.settings ?? []].map((o) => o.broker))].sort();

export const offsetsOnly = () => form.check('Leave unfinished retries behind', 'offsetsOnly', '--offsets-only');

/** @param {Api.Group} group */
export const openClone = (group) => openChange({
  title: `Clone ${group.name}`, explanation: 'Replaces another group’s offsets with this group’s. Its consumers need not be stopped.',
  path: 'offsets/clone', fixed: { source: group.name },
  fields: () => [
    form.name('Target group', 'target', { required: true }), form.topics(topicsOf(group)),
    form.check('Only topics still subscribed to', 'subscribedOnly'), offsetsOnly(),
  ],
});

/** The node reads the file, as gantryctl would. @param {string} group @param {File} file */
async function listedIn(group, file) {
  /** @type {Api.OffsetList} */
  const list = await call(withQuery('offsets/read', { group, name: file.name }), { body: file, timeoutMs: SLOW_TIMEOUT_MS });
  return { to: { offsets: list.offsets.map((o) => ({ ...o, offset: BigInt(o.offset) })) }, saved: list.saved };
}

const TARGETS = [['earliest', 'The earliest'], ['latest', 'The latest'], ['time', 'A time'], ['offset', 'An offset'], ['shift', 'A relative offset'], ['file', 'The offsets in a file']];

/** @param {Api.Group} group */
export const openReset = (group) => openChange({
  title: `Reset ${group.name}`, explanation: 'Moves the group’s offsets. Its consumers need not be stopped, and the change can be undone.',
  path: 'offsets/reset', fixed: { group: group.name },
  fields: ({ 'Move to': to, Topics: topics }) => [
    form.select('Move to', TARGETS, (edge) => ({ to: { [edge]: true } })),
    to === 'time' && form.time('Time', (at) => ({ to: at }), { required: true }),
    to === 'offset' && form.input('Offset', (text) => ({ to: { offset: wholeNumber(text, 0n, MAX_INT64) } }), { required: true, placeholder: '1,234' }),
    to === 'shift' && form.input('Shift', (text) => ({ to: { shift: wholeNumber(text, -MAX_INT64, MAX_INT64) } }), { required: true, placeholder: '-100' }),
    to === 'file' && form.files('CSV, JSON or a saved table', false, ([file]) => listedIn(group.name, file)),
    form.topics(topicsOf(group), group.offsets.length > 0 ? undefined : 'Name one: it has no offsets'),
    Boolean(topics?.trim()) && form.input('Queues', (text) => ({ queues: queueIds(text) }), { placeholder: 'All, or 0-2, 5' }),
    form.broker(brokersOf(group)),
    form.check('Never skip messages', 'backOnly', '--back-only'),
  ],
});

/** @param {Api.Group} group */
export const openRestore = (group) => openChange({
  title: `Take ${group.name} back in time`, explanation: 'Puts the group where it stood at the last checkpoint before a time. To replay the messages since a time, reset it instead.',
  path: 'offsets/restore', fixed: { group: group.name },
  fields: () => [form.time('Time', ({ time, agoMillis }) => ({ at: time, agoMillis }), { required: true }), form.topics(topicsOf(group))],
});

/** Without an offset it is the queue's next message, whichever that is. @param {string} group @param {Api.Queue & {offset?: Api.Int64}} place */
export const openSkip = (group, { broker, topic, queue, offset }) => openChange({
  title: `Skip ${offset === undefined ? 'the next message' : `message ${number(offset)}`} of queue ${queue}`,
  explanation: `Parks the message in the dead letters of ${group}, and then moves the group past it.`,
  path: 'offsets/skip', fixed: { group, broker, topic, queue, offset: offset === undefined ? undefined : BigInt(offset) },
});

/** @param {Api.Change} change */
export const openUndo = (change) => openChange({
  title: `Undo change ${change.id}`, explanation: 'Puts back exactly what the change replaced. The undo is a change too, and can be undone.',
  path: 'undo', fixed: { id: change.id },
  fields: () => [change.totals.topics > 0 && form.remapKeys()],
});
