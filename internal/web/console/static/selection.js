// Turns the times in a page's filters into what a query takes.

import { parameter } from './address.js';
import { filter } from './parts.js';
import { moment, orMistake, readField } from './typed.js';

const LABELS = { since: 'Since', until: 'Until' };

export const periodFilters = () => Object.entries(LABELS).map(([name, label]) => filter(label, name, { placeholder: 'A time, or 90m' }));

/** Returns a function that reads them. "90m" counts from when it was first read, so that the query stays the same. */
export function period() {
  /** @type {Map<string, string>} */
  const times = new Map();
  /** @param {keyof typeof LABELS} name */
  function read(name) {
    const text = parameter(name);
    if (text && !times.has(text)) {
      const { time, agoMillis } = readField(LABELS[name], text, moment);
      times.set(text, time ?? new Date(Date.now() - agoMillis).toISOString());
    }
    return times.get(text);
  }
  return () => orMistake(() => ({ since: read('since'), until: read('until') }));
}

/** Leaves out what is blank. @template Value @param {Record<string, Value | undefined>} values @returns {Record<string, Value>} */
export const given = (values) => Object.fromEntries(Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : [])));
