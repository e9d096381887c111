// Shows a stored message. Every part of it is the producer's, and stays text.

import { SLOW_TIMEOUT_MS, topicPath, withQuery } from './api.js';
import { h, save } from './dom.js';
import { watch } from './feed.js';
import { count, number, visible } from './format.js';
import { button, code, definitions, loaded, muted, notice, prose, stack, when } from './parts.js';

/** @import { Child } from './dom.js' */

/** @param {string} base64 */
const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/** @param {Api.Message} message @param {number} mostBytes a multiple of 3, so that it ends between two groups of base64 */
function body(message, mostBytes) {
  const encoded = message.body ?? '';
  const size = (encoded.length * 3) / 4 - (encoded.slice(-2).match(/=/g)?.length ?? 0);
  const text = new TextDecoder().decode(bytesOf(encoded.slice(0, (mostBytes / 3) * 4)));
  return [
    message.bodyProblem && notice('warn', 'The body is shown as it is stored: ', prose(message.bodyProblem)),
    h('pre', { tabindex: 0, role: 'group', 'aria-label': 'Body' }, visible(text)),
    h('div', { class: 'actions' },
      size > mostBytes ? `The first ${number(mostBytes)} of ${count(size, 'byte')}` : count(size, 'byte'), message.compression && `, from ${message.compression}`,
      button('Save the body', () => save(`message-${message.queue}-${message.offset}.bin`, bytesOf(encoded)))),
  ];
}

/** @param {string | undefined} text */
const given = (text) => (text ? code(visible(text)) : muted('none'));

/** @param {Api.Message} message @returns {[string, Child][]} */
const identity = (message) => [['Id', given(message.messageId)], ['Keys', given(message.keys?.join(' '))], ['Tags', given(message.tags)], ['Stored', when(message.storeTime)]];

/** @param {Api.Message} message */
export const messageInBrief = (message) => stack(definitions('facts', identity(message)), body(message, 768));

/** @param {Api.Message} message */
export function messageInFull(message) {
  return stack(
    definitions('facts', [
      ...identity(message), ['Stored on', code(message.storeHost)], ['Born', [when(message.bornTime), ' on ', code(message.bornHost)]],
      ['Retries', number(message.reconsumeTimes)], ['First sent to', code(message.originTopic ?? message.topic)],
    ]),
    h('h3', {}, 'Properties'), definitions('facts', Object.entries(message.properties ?? {}).map(([name, value]) => [visible(name), given(value)])),
    h('h3', {}, 'Body'), body(message, 65_535));
}

/** A message does not change, so it is read once. @param {{topic: string, broker: string, queue: number | bigint, offset: Api.Int64 | bigint}} place @param {(message: Api.Message) => Child} show */
export function loadedMessage({ topic, broker, queue, offset }, show) {
  /** @type {import('./feed.js').Feed<Api.Message>} */
  const feed = watch(withQuery(`${topicPath(topic)}/message`, { broker, queue: String(queue), offset: String(offset) }), { everyMs: Infinity, timeoutMs: SLOW_TIMEOUT_MS });
  return loaded(feed, show, false);
}
