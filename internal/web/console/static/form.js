// The fields of a dialog. Each draws itself, and gives its part of the request.

import { h } from './dom.js';
import { checkbox, choice, field } from './parts.js';
import { duration, MAX_INT32, Mistyped, moment, nameList, readField, tidy, wholeNumber } from './typed.js';

/** @import { Child } from './dom.js' */

/**
 * @typedef {object} Field
 * @property {Child} control
 * @property {(form: FormData) => object | undefined | Promise<object>} read
 * @property {{flag: string, label: string}[]} [flags] those of gantryctl that it stands for, since the API's messages name them
 */

/** @typedef {{required?: boolean, placeholder?: string, suggestions?: string[], lines?: boolean, flag?: string}} Options */

/** @param {string} label @param {string} [flag] */
const flagged = (label, flag) => (flag ? [{ flag, label }] : []);

/**
 * A blank one adds nothing to the request.
 * @param {string} label @param {(text: string) => object} read @param {Options} [options] @returns {Field}
 */
export function input(label, read, { required, placeholder, suggestions, lines, flag } = {}) {
  return {
    control: lines
      ? h('label', { class: 'field', 'data-key': label }, h('span', {}, label), h('textarea', { name: label, placeholder, rows: 2, spellcheck: 'false' }))
      : field(label, { name: label, placeholder, 'aria-required': required }, suggestions),
    flags: flagged(label, flag),
    read(form) {
      const typed = String(form.get(label) ?? '');
      // Lines hold values of the user's own, which are not to be rewritten.
      const text = lines ? typed.trim() : tidy(typed);
      if (!text && required) throw new Mistyped(`Fill in “${label}”${placeholder ? `, as in ${placeholder}` : ''}.`);
      return text ? readField(label, text, read) : undefined;
    },
  };
}

/** @param {string} label @param {string} property @param {Options} [options] */
export const name = (label, property, options) => input(label, (text) => ({ [property]: text }), options);

/** @param {string} label @param {string} property @param {Options & {least?: bigint, most?: bigint}} [options] */
export function whole(label, property, { least = 0n, most = MAX_INT32, ...options } = {}) {
  return input(label, (text) => ({ [property]: wholeNumber(text, least, most) }), options);
}

/** @param {string} label @param {string} property @param {[string, string]} range @param {Options} [options] */
export function length(label, property, [least, most], options) {
  return input(label, (text) => {
    const millis = duration(text);
    if (millis < duration(least) || millis > duration(most)) throw new Mistyped(`Type a length of time from ${least} to ${most}.`);
    return { [property]: millis };
  }, options);
}

/** @param {string} label @param {(at: ReturnType<typeof moment>) => object} use @param {Options} [options] */
export const time = (label, use, options) => input(label, (text) => use(moment(text)), { placeholder: '2026-01-31 09:00:00, or 90m', ...options });

/** @param {string[]} suggestions @param {string} [placeholder] */
export const topics = (suggestions, placeholder = 'All with offsets') => input('Topics', (text) => ({ topics: nameList(text) }), { suggestions, placeholder });

/** @param {string} label @param {string} property @param {string} [flag] @returns {Field} */
export function check(label, property, flag) {
  return { control: checkbox(label, label), flags: flagged(label, flag), read: (form) => (form.has(label) ? { [property]: true } : undefined) };
}

/**
 * The option with a blank value adds nothing.
 * @param {string} label @param {string[][]} options @param {(value: string) => object | undefined} use @param {string} [flag] @returns {Field}
 */
export function select(label, options, use, flag) {
  return { control: choice(label, label, options), flags: flagged(label, flag), read: (form) => (form.get(label) ? use(String(form.get(label))) : undefined) };
}

/** @param {string} label @param {string} property @param {string} blank */
export const either = (label, property, blank) => select(label, [['', blank], ['true'], ['false']], (value) => ({ [property]: value === 'true' }));

/** There is none if there is nothing to choose from. @param {string[]} names */
export const broker = (names) => names.length > 1 && select('Broker', [['', 'All'], ...names.map((one) => [one])], (one) => ({ broker: one }));

export const remapKeys = () => check('Let an ordered topic’s keys go to other queues', 'remapKeys', '--remap-keys');

export const quietTime = () => length('Quiet time', 'quietMillis', ['1s', '1h'], { placeholder: '35s', flag: '--quiet-for' });

/**
 * The files are copied, so that what is applied is what was previewed.
 * @param {string} label @param {boolean} multiple @param {(files: File[]) => object | Promise<object>} use @returns {Field}
 */
export function files(label, multiple, use) {
  return {
    control: field(label, { name: label, type: 'file', multiple }),
    async read(form) {
      const chosen = form.getAll(label).filter((file) => file instanceof File).filter((file) => file.name);
      if (chosen.length === 0) throw new Mistyped(`Choose a file under “${label}”.`);
      return use(await Promise.all(chosen.map(async (file) => {
        const content = await file.arrayBuffer().catch(() => Promise.reject(new Mistyped(`${file.name} has changed, or cannot be read. Choose it again.`)));
        return new File([content], file.name);
      })));
    },
  };
}

/** Folds rare fields away. @param {(Field | false)[]} fields @returns {Field} */
export function more(...fields) {
  const given = fields.filter((one) => one !== false);
  return {
    control: h('details', { 'data-key': 'more' }, h('summary', {}, 'More settings'), h('div', { class: 'fields' }, given.map((one) => one.control))),
    flags: given.flatMap((one) => one.flags ?? []),
    read: (form) => readAll(given, form),
  };
}

/** @param {Field[]} fields @param {FormData} form */
export async function readAll(fields, form) {
  /** @type {Record<string, unknown>} */
  const request = {};
  for (const one of fields) {
    for (const [property, value] of Object.entries(await one.read(form) ?? {})) {
      const earlier = request[property];
      if (Array.isArray(earlier)) earlier.push(...value);
      else request[property] = value;
    }
  }
  return request;
}
