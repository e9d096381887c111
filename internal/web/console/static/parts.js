// The pieces from which the views are made.

import { href, parameter, setFilter } from './address.js';
import { formValues, h, submitting } from './dom.js';
import { cutOff, isStale } from './feed.js';
import { abridge, age, dateTime, number, sentence } from './format.js';
import { tidy } from './typed.js';

/** @import { Attributes, Child, Children } from './dom.js' */
/** @typedef {'good' | 'warn' | 'bad' | 'info' | 'plain'} Tone */

/** @param {Child} text @param {string} view @param {object} [parameters] */
export const link = (text, view, parameters) => h('a', { href: href(view, parameters) }, text);

/** @param {string} name */
export const groupLink = (name) => link(name, 'group', { name });

/** @param {string} name */
export const topicLink = (name) => link(name, 'topic', { name });

/** @param {number} id */
export const changeLink = (id) => link(`change ${id}`, 'change', { id });

/** @param {Api.QueueOffset} place @param {Child} [text] */
export const messageLink = ({ topic, broker, queue, offset: at }, text = number(at)) => link(text, 'message', { topic, broker, queue, offset: at });

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h('span', { class: `badge ${tone}` }, text);

/** @param {Child} text */
export const muted = (text) => h('span', { class: 'muted' }, text);

/** @param {Child} text */
export const code = (text) => h('code', {}, text);

/** Shows one of the API's messages, with its commands set off. @param {string} message */
export const prose = (message) => sentence(message).split('`').map((part, i) => (i % 2 ? code(part) : part));

/** @param {string | number | undefined} at */
export const when = (at) => (at ? h('time', { datetime: new Date(at).toISOString() }, dateTime(at)) : muted('never'));

/** @param {Children} text */
export const empty = (...text) => h('p', { class: 'empty' }, text);

/** @param {Tone} tone @param {Children} text */
export const notice = (tone, ...text) => h('p', { class: `notice ${tone}`, role: tone === 'bad' ? 'alert' : undefined }, text);

/** @param {Children} content */
export const stack = (...content) => h('div', { class: 'stack' }, content);

/** @param {Api.Int64 | null | undefined} value */
export const known = (value) => (value == null ? muted('unknown') : number(value));

/** @param {{lag?: Api.Int64 | null, lagAtLeast?: Api.Int64 | null}} of */
export const totalLag = (of) => (of.lagAtLeast == null ? known(of.lag) : `at least ${number(of.lagAtLeast)}`);

/** @param {{lagSeconds?: number | null, lagSecondsAtLeast?: number | null}} of */
export function behind({ lagSeconds, lagSecondsAtLeast }) {
  if (lagSecondsAtLeast != null) return `at least ${age(lagSecondsAtLeast)}`;
  return lagSeconds == null ? muted('unknown') : age(lagSeconds);
}

/** @param {Api.Int64 | null | undefined} value */
export const offset = (value) => (value == null ? muted('none') : number(value));

/** @param {string[] | undefined} names */
export const unanswered = (names) => names?.length ? notice('warn', `No answer from ${abridge(names)}, so members may be missing.`) : null;

/** @param {string[] | undefined} names */
export const uncounted = (names) => names?.length ? notice('warn', `The figures of broker ${abridge(names)} are unknown.`) : null;

/**
 * A button that is switched off stays in the tab order, or it would drop the focus.
 * @param {string} label @param {() => unknown} action @param {{kind?: string, off?: boolean, pressed?: boolean, name?: string}} [options]
 */
export function button(label, action, { kind, off, pressed, name } = {}) {
  return h('button', { type: 'button', class: kind, 'aria-disabled': off, 'aria-pressed': pressed, 'aria-label': name, onclick: () => off || action() }, label);
}

/** Opens a dialog that changes something. @param {string} label @param {() => unknown} open @param {{kind?: string, name?: string}} [options] */
export const action = (label, open, options) => button(`${label}…`, open, { ...options, off: cutOff() });

const MAX_SUGGESTIONS = 200;

/** @param {string} label @param {Attributes} attributes @param {string[]} [suggestions] */
export function field(label, attributes, suggestions) {
  const list = suggestions && `${label.replaceAll(' ', '-')}-suggestions`;
  return h('label', { class: 'field', 'data-key': label }, h('span', {}, label),
    h('input', { autocomplete: 'off', spellcheck: 'false', 'aria-label': label, list, ...attributes }),
    suggestions && h('datalist', { id: list }, suggestions.slice(0, MAX_SUGGESTIONS).map((value) => h('option', { value }))));
}

/** @param {string} label @param {string} name @param {string[][]} options values with their labels @param {string} [chosen] */
export function choice(label, name, options, chosen) {
  const items = options.map(([value, text]) => h('option', { value, selected: value === chosen, 'data-key': value }, text ?? value));
  return h('label', { class: 'field', 'data-key': label }, h('span', {}, label), h('select', { name, 'aria-label': label }, items));
}

/** @param {string} label @param {string} name */
export const checkbox = (label, name) => h('label', { class: 'check', 'data-key': label }, h('input', { type: 'checkbox', name }), label);

/** @param {string} title @param {Child} subtitle @param {Children} actions */
export function heading(title, subtitle, ...actions) {
  return h('header', { class: 'heading' }, h('div', {}, h('h1', { tabindex: -1 }, title), h('p', {}, subtitle)), h('div', { class: 'actions' }, actions));
}

/** @param {string} title @param {Child} body @param {Children} actions */
export function card(title, body, ...actions) {
  return h('section', { class: 'card', 'aria-label': title, 'data-key': title }, h('header', {}, h('h2', {}, title), h('div', { class: 'actions' }, actions)), body);
}

/** @param {string} kind @param {[string, Child][]} entries */
export const definitions = (kind, entries) => h('dl', { class: kind }, entries.map(([label, value]) => h('div', {}, h('dt', {}, label), h('dd', {}, value))));

/** @param {Record<string, Child>} values */
export const figures = (values) => definitions('figures', Object.entries(values));

/**
 * Shows a feed's data, marked if it is no longer current, or why there is none.
 * @template Data
 * @param {import('./feed.js').Feed<Data>} feed @param {(data: Data) => Child} show @param {boolean} [stale]
 */
export function loaded(feed, show, stale = isStale(feed)) {
  const { data, error, at } = feed;
  if (data !== undefined) {
    return stack(stale && notice('warn', badge('warn', 'Stale'), ` As of ${dateTime(at)}`, error ? [': ', prose(error.message)] : '.'), show(data));
  }
  if (error?.code === 'forbidden') return notice('warn', 'This account may not see this: ', prose(error.message));
  if (error) return notice('bad', 'Not loaded: ', prose(error.message));
  return h('p', { class: 'empty', role: 'status' }, cutOff() ? 'Waiting for the cluster…' : 'Loading…');
}

/** A form whose values are kept in the address. @param {'oninput' | 'onsubmit'} on @param {Children} fields */
export function filters(on, ...fields) {
  const keep = (/** @type {Event} */ event) => {
    event.preventDefault();
    setFilter(Object.fromEntries(Object.entries(formValues(event)).map(([name, value]) => [name, tidy(value)])));
  };
  return h('form', { class: 'filters', role: 'search', onsubmit: submitting(() => {}), [on]: keep }, fields);
}

/** @param {string} label @param {string} name @param {Attributes} [attributes] */
export const filter = (label, name, attributes = { placeholder: 'Any' }) => field(label, { name, value: parameter(name), ...attributes });

/** @param {string} label @param {string} name @param {string[][]} options */
export const filterChoice = (label, name, options) => choice(label, name, options, parameter(name));

/** Returns a test of whether a name has a filter's text in it. @param {string} name */
export function matching(name) {
  const part = parameter(name).toLowerCase();
  return (/** @type {string} */ text) => text.toLowerCase().includes(part);
}
