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

/** @param {number} part */
const two = (part) => String(part).padStart(2, '0');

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

/** Ends one of the API's messages. It is not capitalised, since it may start with a name. @param {string} message */
export const sentence = (message) => message.replace(/\.?$/, '.');

/** @param {Api.Totals} totals */
export function extent({ queues, topics, groups, settings }) {
  const parts = Object.entries({ queue: queues, topic: topics, group: groups, setting: settings });
  return parts.filter(([, amount]) => amount > 0).map(([noun, amount]) => count(amount, noun)).join(', ') || 'nothing';
}

/** Describes two values, and of two configs only the fields that differ. @param {unknown} left @param {unknown} right */
export function contrast(left, right) {
  if (left && right && typeof left === 'object' && typeof right === 'object') {
    const field = (/** @type {object} */ side, /** @type {string} */ name) => JSON.stringify(Reflect.get(side, name)) ?? 'none';
    const differing = Object.keys({ ...left, ...right }).filter((name) => field(left, name) !== field(right, name));
    return [left, right].map((side) => differing.map((name) => `${name}=${field(side, name)}`).join(', '));
  }
  return [left, right].map((value) => {
    if (value == null) return 'none';
    return typeof value === 'object' ? 'present' : String(value);
  });
}
