// Reads what people type or paste, which includes whatever the console prints.

import { dateTime, number, two, zone } from './format.js';

/** Its message says what to type instead. */
export class Mistyped extends Error {}

export const MAX_INT32 = 2n ** 31n - 1n;
export const MAX_INT64 = 2n ** 63n - 1n;
const MAX_QUEUE_ID = 16_383n;

/** Drops what a paste brings along unseen, and reads full-width characters as plain ones. @param {string} text */
export const tidy = (text) => text.normalize('NFKC').replace(/\p{Cf}/gu, '').replace(/[−–]/g, '-').trim();

/** @param {string} text @param {bigint} least @param {bigint} most */
export function wholeNumber(text, least, most) {
  // Only groups of three, since "1,5" and "1.500" could be fractions.
  const whole = /^[+-]? *(\d+|\d{1,3}(,\d{3})+|\d{1,3}( \d{3})+)$/.test(text) ? BigInt(text.replace(/[, ]/g, '')) : undefined;
  if (whole === undefined || whole < least || whole > most) {
    throw new Mistyped(`Type a whole number from ${number(least)} to ${number(most)}${whole === undefined ? ', with commas only between groups of three digits' : ''}.`);
  }
  return whole;
}

/** @param {string} text */
export const nameList = (text) => [...new Set(text.split(/[\s,;]+/).filter(Boolean))];

/** Reads queue ids such as "0-2, 5". @param {string} text */
export function queueIds(text) {
  return [...new Set(nameList(text.replace(/ *- */g, '-')).flatMap((part) => {
    const [first, last = first] = (/^(\d+)(?:-(\d+))?$/.exec(part) ?? []).slice(1).filter(Boolean).map(Number);
    if (!(first <= last && last <= MAX_QUEUE_ID)) throw new Mistyped(`Type queue numbers up to ${number(MAX_QUEUE_ID)}, such as 0-2, 5.`);
    return Array.from({ length: last - first + 1 }, (_, i) => first + i);
  }))];
}

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION_PART = /(\d{1,9}(?:\.\d+)?) *(ms|[smhd]) */g;

/** @param {string} text */
function millisOf(text) {
  if (!text || text.replace(DURATION_PART, '')) return undefined;
  const parts = [...text.matchAll(DURATION_PART)].map(([, amount, unit]) => Number(amount) * UNIT_MS[/** @type {keyof typeof UNIT_MS} */ (unit)]);
  const millis = Math.round(parts.reduce((a, b) => a + b));
  return millis < 36_500 * UNIT_MS.d ? millis : undefined;
}

/** Returns milliseconds. @param {string} text */
export function duration(text) {
  const millis = millisOf(text.toLowerCase());
  if (!millis) throw new Mistyped('Type a length of time with its unit, such as 30s, 90m or 1d 12h.');
  return millis;
}

const CALENDAR = /^(?:(\d{4})[-/.](\d\d?)[-/.](\d\d?))?[T#_ ]*(?:(\d\d?):(\d\d)(?::(\d\d)(?:[.,:](\d+))?)?)? *(Z|UTC|GMT)?(?:([+-]\d\d):?(\d\d)?)?$/;

/** @param {string} text */
function calendarTime(text) {
  const [, year, month, day, hour, minute = '0', second = '0', fraction = '', utc, zoneHours, zoneMinutes = '00'] = CALENDAR.exec(text.toUpperCase()) ?? [];
  if (!year && (!hour || utc || zoneHours)) return undefined;
  const clock = [hour ?? '0', minute, second].map(two).join(':');
  // A time of day alone is the last that has passed.
  const now = dateTime(Date.now());
  const date = year ? `${year}-${two(month)}-${two(day)}` : dateTime(Date.now() - (clock > now.slice(11) ? UNIT_MS.d : 0)).slice(0, 10);
  const given = `${date}T${clock}.${fraction.padEnd(3, '0').slice(0, 3)}`;
  // Date would take 30 February for a day in March.
  if (new Date(`${given}Z`).toJSON() !== `${given}Z`) return undefined;
  if (utc || zoneHours) return Date.parse(given + (zoneHours ? `${zoneHours}:${zoneMinutes}` : 'Z'));
  const at = Date.parse(given);
  const showsAsGiven = (/** @type {number} */ minutes) => dateTime(at + minutes * UNIT_MS.m) === `${date} ${clock}`;
  if (!showsAsGiven(0) || [30, 60].some(showsAsGiven)) {
    throw new Mistyped(`The clocks change then in ${zone()}, so add the offset from UTC that you mean, as in ${date} ${clock} +01:00.`);
  }
  return at;
}

/** A duration is left to the node's clock. @param {string} text @returns {{time: string, agoMillis?: undefined} | {time?: undefined, agoMillis: number}} */
export function moment(text) {
  const agoMillis = /^now$/i.test(text) ? 0 : millisOf(text.toLowerCase().replace(/ *ago$/, ''));
  if (agoMillis !== undefined) return { agoMillis };
  // Ten digits that begin with 2 are more likely a date and an hour.
  const at = /^1\d{9}(\d{3})?$/.test(text) ? Number(text.padEnd(13, '0')) : calendarTime(text.replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)$/, '$1-$2-$3 $4:$5:$6'));
  if (at === undefined || Number.isNaN(at)) throw new Mistyped(`Type a time such as ${dateTime(Date.now())}, or how long ago, such as 90m.`);
  return { time: new Date(at).toISOString() };
}

/** Reads a line of KEY=VALUE for each. @param {string} text @param {string} example */
export function pairs(text, example) {
  return text.split('\n').map((line) => line.trim()).filter(Boolean).map((line) => {
    const [, key, value = ''] = /^([^=]+?)\s*=\s*(.*)$/.exec(line) ?? /^(-\S+)$/.exec(line) ?? [];
    if (!key) throw new Mistyped(`Type one on each line, such as ${example}.`);
    return [key, value];
  });
}

/** Reads a field's text, and names the field if that fails. @template Value @param {string} label @param {string} text @param {(text: string) => Value} read */
export function readField(label, text, read) {
  try {
    return read(text);
  } catch (error) {
    throw error instanceof Mistyped ? new Mistyped(`“${label}” is “${text.slice(0, 60)}”. ${error.message}`) : error;
  }
}

/** Returns what was read, or what is wrong with it. @template {object} Values @param {() => Values} read @returns {Partial<Values> & {mistake?: string}} */
export function orMistake(read) {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof Mistyped)) throw error;
    return /** @type {Partial<Values> & {mistake: string}} */ ({ mistake: error.message });
  }
}
