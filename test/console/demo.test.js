// The demo's tour in the console, beside a real broker. test/demo/tour_test.go starts the demo.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { apply, cardOf, follow, openTab, press, preview, screenshot, shows, tableOf } from './page.js';

const { CONSOLE_URL, DEMO_DIR } = process.env;
/** A queue must stand for a minute, and the first page asks the doctor only twice in one. */
const LONG_MS = 150_000;

const kill = (name) => process.kill(Number(readFileSync(join(DEMO_DIR, `${name}.pid`), 'utf8')), 'SIGKILL');

test('the tour', async (t) => {
  const page = await openTab(t, CONSOLE_URL, '', { timezoneId: 'UTC' });
  const [main, concerns] = [page.locator('main'), tableOf(page, 'Concerns')];
  await shows(concerns.locator('tbody'), /^blocked\s+billing[^]*dead letters\s+mail\s+5 messages/, LONG_MS);
  await screenshot(page, 'overview');
  await follow(concerns, 'billing');
  await shows(cardOf(page, 'Queue 1 of orders on broker-a is blocked'), /order-9[^]*"amount": "12,50"/);
  await shows(cardOf(page, 'Lag'), /Lag in messages: \d+[^]*Time behind: \dm/);
  await screenshot(page, 'console');

  const dialog = await preview(page, 'Skip this message…');
  await apply(dialog, /keys order-9[^]*2\s+3\s+skip 1/);
  await shows(tableOf(dialog, 'Online clients'), /@billing\s+taken/, LONG_MS);
  await press(dialog, 'Close');

  await follow(page, 'Dead letters');
  await follow(page, 'mail');
  await shows(tableOf(page, 'Dead letters'), /orders\s+order-4\s+paid/);
  await preview(page, 'Redrive…', {});
  await apply(dialog, /5 would be sent/, /done\s+5 of 5, 5 sent/);
  await press(dialog, 'Close');

  await follow(page, 'Groups');
  await follow(page, 'shipping');
  await preview(page, 'Hand over…', { 'To group': 'shipping-v2' });
  await apply(dialog, /shipping-v2 gets the offsets at which shipping stops/, /shipping-v2 may consume, after a pause/);
  await press(dialog, 'Close');

  await follow(page, 'Overview');
  kill('broker');
  await shows(concerns.locator('tbody'), /^broker down\s+broker-a/);
  kill(/(n\d) leads/.exec(await main.innerText())[1]);
  await shows(main, /Gantry: 2 of 3 nodes up|Gantry does not answer/);
  await shows(main, /Gantry: 3 of 3 nodes up[^]*Brokers up\s+1 of 1/, LONG_MS);
  await follow(tableOf(page, 'Groups by lag'), 'billing');
  await shows(page.getByRole('list', { name: 'Marks' }), /skip change[^]*restart broker-a/, LONG_MS);
  await screenshot(page, 'after-the-tour');
});
