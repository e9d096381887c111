// Reports, above every page, how a change ended whose dialog was closed before it did.

import { h } from './dom.js';
import { redraw } from './feed.js';
import { button } from './parts.js';

/** @typedef {{tone: import('./parts.js').Tone, text: import('./dom.js').Child, reopen: () => void}} Outcome */

/** By request id. Each is drawn afresh, since a node can be in one place only. @type {Map<string, () => Outcome>} */
const outcomes = new Map();

/** @param {string} id @param {() => Outcome} outcome */
export function report(id, outcome) {
  outcomes.set(id, outcome);
  redraw();
}

/** @param {string} id */
export function dismiss(id) {
  outcomes.delete(id);
  redraw();
}

export const forgetOutcomes = () => outcomes.clear();

export function outcomeList() {
  return h('div', { role: 'status', class: 'outcomes' }, [...outcomes].map(([id, outcome]) => {
    const { tone, text, reopen } = outcome();
    return h('div', { class: `notice ${tone}`, 'data-key': id }, h('p', {}, text), button('Show', reopen), button('Dismiss', () => dismiss(id)));
  }));
}
