import { parameter } from '../address.js';
import { h } from '../dom.js';
import { number } from '../format.js';
import { loadedMessage, messageInFull } from '../message.js';
import { card, filter, filters, heading, messageLink, notice, topicLink } from '../parts.js';
import { MAX_INT32, MAX_INT64, orMistake, readField, wholeNumber } from '../typed.js';

function show() {
  const [topic, broker] = [parameter('topic'), parameter('broker')];
  const queue = Number(readField('Queue', parameter('queue'), (text) => wholeNumber(text, 0n, MAX_INT32)));
  const offset = readField('Offset', parameter('offset'), (text) => wholeNumber(text, 0n, MAX_INT64));
  const step = (/** @type {bigint} */ by, /** @type {string} */ text) => messageLink({ topic, broker, queue, offset: String(offset + by) }, text);
  return card(`Message ${number(offset)} of queue ${queue}`, loadedMessage({ topic, broker, queue, offset }, messageInFull), offset > 0n && step(-1n, 'Previous'), step(1n, 'Next'));
}

export const messageView = () => () => {
  const { message, mistake } = orMistake(() => ({ message: show() }));
  return [
    heading('Message', ['On ', topicLink(parameter('topic')), '. To read it moves no group.']),
    filters('onsubmit', filter('Broker', 'broker', {}), filter('Queue', 'queue', {}), filter('Offset', 'offset', {}), h('button', {}, 'Show')),
    mistake ? notice('bad', mistake) : message,
  ];
};
