// Shows the settings of topics and groups, under RocketMQ's names.

import { h } from './dom.js';
import { setting } from './format.js';
import { muted, notice } from './parts.js';

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isConfig = (value) => typeof value === 'object' && value !== null;

/** @param {Record<string, unknown>} config @param {string[]} [names] */
export function settingList(config, names = Object.keys(config).filter((name) => !['topicName', 'groupName'].includes(name))) {
  return h('ul', { class: 'settings' }, names.map((name) => h('li', {}, muted(`${name} `), setting(config[name]))));
}

/** Shows two values, and of two configs only the settings that differ. @param {unknown} left @param {unknown} right */
export function contrast(left, right) {
  if (isConfig(left) && isConfig(right)) {
    const differing = Object.keys({ ...left, ...right }).filter((name) => setting(left[name]) !== setting(right[name]));
    return [left, right].map((side) => settingList(side, differing));
  }
  return [left, right].map((value) => {
    if (value == null) return muted('none');
    return isConfig(value) ? settingList(value) : String(value);
  });
}

/** @param {Api.Disagreement} disagreement */
export function disagreementNotice({ type, name, setting: which, values }) {
  return notice('plain', `The broker names disagree on ${which} of ${type} ${name}: ${Object.entries(values ?? {}).map(([broker, value]) => `${value} on ${broker}`).join(', ')}.`);
}

/** Says what a blank field keeps. @param {unknown[]} values one for each broker name */
export function kept(values) {
  const distinct = [...new Set(values.map(setting))];
  return distinct.length === 0 ? 'Default' : `Keep ${distinct.join(' / ')}`;
}
