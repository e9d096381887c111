const digits = new Intl.NumberFormat('en-US');

/** @param {Api.Int64 | bigint} value */
export const number = (value) => digits.format(BigInt(value));

/** @param {Api.Int64 | bigint} amount @param {string} noun */
export const count = (amount, noun) => `${number(amount)} ${noun}${BigInt(amount) === 1n ? '' : 's'}`;

/** Gives an age in its two largest units. @param {number} seconds */
export function age(seconds) {
  const whole = Math.round(seconds);
  const parts = [`${Math.floor(whole / 86_400)}d`, `${Math.floor(whole / 3600) % 24}h`, `${Math.floor(whole / 60) % 60}m`, `${whole % 60}s`];
  const first = parts.findIndex((part) => !part.startsWith('0'));
  return first < 0 ? '0s' : parts.slice(first, first + 2).join(' ');
}

/** @param {number | string} part */
export const two = (part) => String(part).padStart(2, '0');

/** Gives the local time of day. @param {string | number} time */
export function clock(time) {
  const at = new Date(time);
  return [at.getHours(), at.getMinutes(), at.getSeconds()].map(two).join(':');
}

/** @param {string | number} time */
export function dateTime(time) {
  const at = new Date(time);
  return `${at.getFullYear()}-${two(at.getMonth() + 1)}-${two(at.getDate())} ${clock(time)}`;
}

/** Lists the first few names. @param {string[]} names */
export const abridge = (names, most = 4) => names.slice(0, most).join(', ') + (names.length > most ? ` and ${number(names.length - most)} more` : '');

/** Names the zone that every time is shown and read in. */
export function zone() {
  const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
  const offset = new Intl.DateTimeFormat('en-US', { timeZoneName: 'longOffset' }).formatToParts().at(-1)?.value.replace('GMT', 'UTC');
  return timeZone === 'UTC' ? timeZone : `${timeZone} (${offset})`;
}

/** Puts the times in one of the API's texts into that zone. @param {string} text */
export const localised = (text) => text.replace(/\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g, (time) => (Date.parse(time) ? dateTime(time) : time));

/** Ends one of the API's messages. It is not capitalised, since it may start with a name. @param {string} message */
export const sentence = (message) => localised(message).replace(/\.?$/, '.');

/** @param {Api.Totals} totals */
export function extent({ queues, topics, groups, settings }) {
  const parts = Object.entries({ queue: queues, topic: topics, group: groups, setting: settings });
  return parts.filter(([, amount]) => amount > 0).map(([noun, amount]) => count(amount, noun)).join(', ');
}

/** Gives a setting's value as RocketMQ's files have it. @param {unknown} value */
export const setting = (value) => (typeof value === 'string' && value ? value : JSON.stringify(value ?? undefined) ?? 'none');

/** Shows the characters that would hide or reorder text. @param {string} text */
export const visible = (text) => text.replace(/(?![\n\t]|\r\n)[\p{Cc}\p{Bidi_Control}]/gu, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`);
