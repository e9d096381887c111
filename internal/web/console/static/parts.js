// The pieces from which the views are made.

import { withQuery } from './api.js';
import { formValues, h, submitting } from './dom.js';
import { cutOff, redraw } from './feed.js';
import { abridge, age, clock, number, sentence } from './format.js';

/** @import { Attributes, Child, Children } from './dom.js' */
/** @typedef {'good' | 'warn' | 'bad' | 'info' | 'plain'} Tone */

/** @param {string} view @param {Record<string, string | undefined>} [parameters] */
export const href = (view, parameters = {}) => withQuery(`#/${view}`, parameters);

/** @param {string} name */
export const groupLink = (name) => h('a', { href: href('group', { name }) }, name);

/** @param {number} id */
export const changeLink = (id) => h('a', { href: href('change', { id: String(id) }) }, `change ${id}`);

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h('span', { class: `badge ${tone}` }, text);

/** @param {Child} text */
export const muted = (text) => h('span', { class: 'muted' }, text);

/** @param {Child} text */
export const code = (text) => h('code', {}, text);

/** @param {Children} text */
export const empty = (...text) => h('p', { class: 'empty' }, text);

/** @param {Tone} tone @param {Children} text */
export const notice = (tone, ...text) => h('p', { class: `notice ${tone}`, role: tone === 'bad' ? 'alert' : undefined }, text);

/** @param {Api.Int64 | null | undefined} value */
export const lag = (value) => (value == null ? muted('unknown') : number(value));

/** @param {{lag?: Api.Int64 | null, lagAtLeast?: Api.Int64 | null}} of */
export const totalLag = (of) => (of.lagAtLeast == null ? lag(of.lag) : `at least ${number(of.lagAtLeast)}`);

/** @param {{lagSeconds?: number | null, lagSecondsAtLeast?: number | null}} of */
export function behind({ lagSeconds, lagSecondsAtLeast }) {
  if (lagSecondsAtLeast != null) return `at least ${age(lagSecondsAtLeast)}`;
  return lagSeconds == null ? muted('unknown') : age(lagSeconds);
}

/** @param {Api.Int64 | null | undefined} value */
export const offset = (value) => (value == null ? muted('none') : number(value));

/** @param {string[] | undefined} names */
export const unanswered = (names) => names?.length ? notice('warn', `No answer from ${abridge(names)}, so members may be missing.`) : null;

/**
 * A button that is switched off stays in the tab order, or it would drop the focus.
 * @param {string} label @param {() => unknown} action @param {{kind?: string, off?: boolean, pressed?: boolean}} [options]
 */
export function button(label, action, { kind, off, pressed } = {}) {
  return h('button', { type: 'button', class: kind, 'aria-disabled': off, 'aria-pressed': pressed, onclick: () => off || action() }, label);
}

/** @param {string} label @param {Attributes} attributes */
export const field = (label, attributes) => h('label', { class: 'field' }, h('span', {}, label), h('input', { autocomplete: 'off', spellcheck: 'false', ...attributes }));

/** @param {string} label @param {string} name @param {string[][]} options values with their labels @param {string} [chosen] */
export function choice(label, name, options, chosen) {
  const items = options.map(([value, text]) => h('option', { value, selected: value === chosen, 'data-key': value }, text ?? value));
  return h('label', { class: 'field' }, h('span', {}, label), h('select', { name, 'aria-label': label }, items));
}

/** @param {string} label @param {string} name */
export const checkbox = (label, name) => h('label', { class: 'check' }, h('input', { type: 'checkbox', name }), label);

/** @param {string} title @param {Child} subtitle @param {Children} actions */
export function heading(title, subtitle, ...actions) {
  return h('header', { class: 'heading' }, h('div', {}, h('h1', { tabindex: -1 }, title), h('p', {}, subtitle)), h('div', { class: 'actions' }, actions));
}

/** @param {string} title @param {Child} body @param {Children} actions */
export function card(title, body, ...actions) {
  return h('section', { class: 'card', 'aria-label': title, 'data-key': title }, h('header', {}, h('h2', {}, title), h('div', { class: 'actions' }, actions)), body);
}

/** @param {Record<string, Child>} values */
export function figures(values) {
  return h('dl', { class: 'figures' }, Object.entries(values).map(([label, value]) => h('div', {}, h('dt', {}, label), h('dd', {}, value))));
}

/**
 * Shows a feed's data, marked if it is no longer current, or why there is none.
 * @template Data
 * @param {import('./feed.js').Feed<Data>} feed @param {(data: Data) => Child} show @param {boolean} [stale]
 */
export function loaded({ data, error, at }, show, stale = Boolean(error) || cutOff()) {
  if (data !== undefined) {
    return h('div', { class: 'stack' },
      stale && notice('warn', badge('warn', 'Stale'), ` As of ${clock(at)}`, error ? `: ${sentence(error.message)}` : '.'),
      show(data));
  }
  if (error?.code === 'forbidden') return notice('warn', 'This account may not see this: ', sentence(error.message));
  if (error) return notice('bad', 'Not loaded: ', sentence(error.message));
  return h('p', { class: 'empty', role: 'status' }, stale ? 'Waiting for the cluster…' : 'Loading…');
}

/**
 * A form whose values are kept in the address, so that a search can be shared and returned to.
 * @param {string} view @param {URLSearchParams} parameters @param {'oninput' | 'onsubmit'} when @param {Children} fields
 */
export function filters(view, parameters, when, ...fields) {
  const keep = (/** @type {Event} */ event) => {
    event.preventDefault();
    for (const [name, value] of Object.entries(formValues(event))) parameters.set(name, value.trim());
    history.replaceState(null, '', href(view, Object.fromEntries(parameters)));
    redraw();
  };
  return h('form', { class: 'filters', role: 'search', onsubmit: submitting(() => {}), [when]: keep }, fields);
}
