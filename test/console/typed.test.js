import assert from 'node:assert/strict';
import { test } from 'node:test';
import { age, dateTime, localised, number, visible, zone } from '../../internal/web/console/static/format.js';
import { duration, MAX_INT64, Mistyped, moment, pairs, queueIds, tidy, wholeNumber } from '../../internal/web/console/static/typed.js';

process.env.TZ = 'Europe/Berlin';

const whole = (text) => wholeNumber(tidy(text), -MAX_INT64, MAX_INT64);
const refuses = (read, texts, advice) => texts.forEach((text) => assert.throws(() => read(text), (error) => error instanceof Mistyped && advice.test(error.message), text));

test('whatever is printed can be typed', () => {
  let seed = 20_270_101n;
  for (let i = 0; i < 500; i++) {
    seed = (seed * 6_364_136_223_846_793_005n + 1_442_695_040_888_963_407n) & MAX_INT64;
    const value = (seed >> BigInt(i % 63)) * (i % 2 ? 1n : -1n);
    assert.equal(whole(` ${number(value)}\u00a0`), value);
    const seconds = 1 + Number(seed % 3599n);
    assert.equal(duration(age(seconds)), seconds * 1000);
    const at = Date.UTC(2026, 10, 1) + Number(seed % 10_000_000n) * 1000;
    assert.equal(Date.parse(moment(dateTime(at)).time), at);
  }
});

test('numbers are read as they are pasted, unless they could mean two things', () => {
  for (const text of ['1234567', '1,234,567', '1 234 567', '1\u202f234\u202f567', '\u200e+1,234,567\t', '１，２３４，５６７']) assert.equal(whole(text), 1_234_567n, text);
  assert.equal(whole('− 100'), -100n);
  refuses(whole, ['1,5', '1.500', '12,34,567', '1e3', '0x10', '-', '9223372036854775808'], /^Type a whole number from/);
});

test('times are read in the stated zone, unless they name another', () => {
  assert.match(zone(), /^Europe\/Berlin \(UTC\+0[12]:00\)$/);
  for (const text of [
    '2026-12-29 03:15:00', '2026-12-29  3:15', '2026/12/29 03:15', '2026-12-29#03:15:00:000', '20261229031500', '2026-12-29T02:15:00Z',
    '2026-12-29 10:15 +08:00', '2026-12-29 10:15:00 UTC+0800', '1798510500', '1798510500000',
  ]) assert.deepEqual(moment(text), { time: '2026-12-29T02:15:00.000Z' }, text);
  for (const text of ['90m', '1h 30m ago', '1.5H']) assert.deepEqual(moment(text), { agoMillis: 5_400_000 }, text);
  const earlier = Math.floor(Date.now() / 1000 - 5) * 1000;
  process.env.TZ = 'Asia/Shanghai'; // Its clocks never change.
  assert.equal(Date.parse(moment(dateTime(earlier).slice(11)).time), earlier);
  process.env.TZ = 'Europe/Berlin';
  refuses(moment, ['01/02/2026', '2026-02-30', '2026-12-29 25:00', '2026-12-29 03:15 CST', '2026-12-29 03:15 +99', '2026122903', '90', 'yesterday'], /^Type a time such as/);
  refuses(moment, ['2026-03-29 02:30', '2026-10-25 02:30'], /clocks change then in Europe\/Berlin/);
  assert.equal(localised('billing to 2026-12-29T02:15:00Z'), 'billing to 2026-12-29 03:15:00');
});

test('lists of queues and of attributes are read', () => {
  assert.deepEqual(queueIds('0 - 2, 5 1,'), [0, 1, 2, 5]);
  refuses(queueIds, ['2-0', 'all', '-1', '0-99999999'], /such as 0-2, 5/);
  assert.deepEqual(pairs(' a = b=c \r\n\n-d\ne=', 'k=v'), [['a', 'b=c'], ['-d', ''], ['e', '']]);
  refuses((text) => pairs(text, 'k=v'), ['a', '=b'], /such as k=v/);
  refuses(duration, ['30', '0s', '1 week'], /with its unit/);
});

test('characters that hide or reorder text are shown', () => {
  assert.equal(visible('a\u202eb\x1b\r\n\tc\r'), 'a\\u202eb\\u001b\r\n\tc\\u000d');
});
