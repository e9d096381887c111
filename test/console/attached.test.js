// The views of attached brokers. test/attached/console_test.go sets the scene, and acts on it when asked. The tests build on each other.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { PATIENCE_MS } from './nodes.js';
import { apply, cardOf, change, fill, fitsItsWidth, follow, openTab, outOfView, press, preview, screenshot, shows, tableOf } from './page.js';

const { CONSOLE_URL, STAGE_URL, HOSTILE } = process.env;

const open = (t, hash, options) => openTab(t, CONSOLE_URL, hash, options);
const stage = async (act) => assert.ok((await fetch(`${STAGE_URL}/${act}`)).ok, act);

test('the first page leads to the blocked queue, whose message is text, and a skip is followed until the client has moved', async (t) => {
  const page = await open(t, 'overview?blockedAfter=1s');
  const main = page.locator('main');
  await shows(main, /Gantry: 3 of 3 nodes up.*managed\s+Yes: 1 problem[^]*Blocked queues\s+1[^]*Drift\s+none\s+Brokers up\s+2 of 2/, 2 * PATIENCE_MS);
  await shows(tableOf(page, 'Concerns'), /blocked\s+billing\s+queue 0 of orders on broker-a/);
  await shows(tableOf(page, 'Groups by lag').locator('tbody'), /^billing\s+orders\s+1 online\s+\d+s\s+18/);
  await page.setViewportSize({ width: 390, height: 860 });
  assert.deepEqual(await outOfView(main), []);
  await screenshot(page, 'overview-390');
  await follow(tableOf(page, 'Concerns'), 'billing');

  const blocked = cardOf(page, 'Queue 0 of orders on broker-a is blocked');
  await shows(blocked, /stuck on message 2 /);
  assert.equal(await blocked.getByRole('group', { name: 'Body' }).innerText(), `${HOSTILE}\\u202e\\u001b\ufffd`);
  await shows(tableOf(page, 'Queues').locator('tr.stuck'), /orders blocked\s+broker-a\s+0\s+2\s+20\s+18/);
  assert.deepEqual(await outOfView(main), []);
  await page.setViewportSize({ width: 1280, height: 860 });
  await follow(blocked, 'message 2');
  await shows(main, /Properties/);
  assert.equal(await main.getByText(HOSTILE, { exact: true }).count(), 6, 'its keys and tags twice, and a property with its value');
  assert.equal(await main.locator('img, script').count(), 0);
  const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Save the body')]);
  assert.deepEqual(readFileSync(await download.path()), Buffer.concat([Buffer.from(`${HOSTILE}\u202e\x1b`), Buffer.of(0xff)]));
  await fill(page, 'Offset', '1,000');
  await press(page, 'Show');
  await shows(main, /there is no message 1000 yet/);
  await page.goBack();

  const dialog = await preview(page, 'Skip this message…');
  await apply(dialog, /2\s+3\s+skip 1/, /parked as dead letter 0[^]*Not taken yet/);
  await stage('mend-billing');
  await shows(tableOf(dialog, 'Online clients'), /\btaken$/);
  await follow(dialog, 'the group’s dead letters');
  await shows(tableOf(page, 'Dead letters'), /orders\s+<img/);
});

test('dead letters are filtered and redriven, and then nothing is wrong', async (t) => {
  const page = await open(t, '');
  await shows(tableOf(page, 'Concerns'), /dead letters\s+billing\s+1 message not redriven/);
  await page.getByRole('link', { name: /Dead letters\s*1/ }).click();
  await follow(tableOf(page, 'Groups with dead letters'), 'billing');
  for (const [until, listed] of [['soon', /“Until” is “soon”. Type a time/], ['1h ago', /Nothing matches/], ['now', /1 not redriven[^]*<img/]]) {
    await fill(page, 'Until', until);
    await press(page, 'Filter');
    await shows(page.locator('main'), listed);
  }
  const dialog = await preview(page, 'Redrive…', { 'Messages a second': '1,000' });
  await apply(dialog, /1 would be sent, at 1,000 a second/, /done\s+1 of 1, 1 sent/);
  await dialog.getByRole('link', { name: /^job/ }).click();
  await shows(page.locator('main'), /redrive[^]*done/);
  await follow(page, 'Overview');
  await shows(page.locator('main'), /Nothing is wrong/);
});

test('the doctor’s verdict does not outlive the last consumer', async (t) => {
  const page = await open(t, 'group?name=shipping');
  const doctor = cardOf(page, 'Doctor');
  await shows(doctor, /Nothing is wrong/);
  await press(page, 'Ask for their offsets');
  await shows(tableOf(page, 'Offsets in the clients'), /orders\s+broker-a\s+0\s+20/);
  let answer;
  const held = new Promise((resolve) => { answer = resolve; });
  await page.route(/doctor/, (route) => held.then(() => route.continue()));
  await stage('stop-shipping');
  await shows(cardOf(page, 'Members'), /No member is online/);
  assert.match(await doctor.innerText(), /Stale[^]*Nothing was wrong then/);
  answer();
  await shows(doctor, /^(?![^]*Stale)[^]*no-members/);
});

test('the plots have the lag from before the page was opened, with changes, rewinds and failovers marked', async (t) => {
  await stage('rewind-audit');
  await stage('fail-over');
  const page = await open(t, 'group?name=billing');
  const [messages, seconds] = ['Lag in messages over time', 'Time behind over time'].map((name) => page.getByRole('slider', { name }));
  await shows(page.getByRole('list', { name: 'Marks' }), /A .* skip change \d+ billing on orders[^]*redrive[^]*C .* failover broker-a from/);
  assert.equal(await messages.locator('.mark').count(), 3);
  for (const [plot, past] of [[messages, /^18 at/], [seconds, /^\d*[1-9]s at/]]) {
    const readings = [];
    await plot.press('Home');
    for (let left = Number(await plot.getAttribute('aria-valuemax')); left > 0; left--) {
      readings.push(await plot.getAttribute('aria-valuetext'));
      await plot.press('ArrowRight');
    }
    assert.ok(readings.some((reading) => past.test(reading)), readings.join());
  }
  await press(page, '15m');
  assert.match(page.url(), /span=15m/);
  await page.setViewportSize({ width: 390, height: 800 });
  assert.ok(await fitsItsWidth(page));
  await page.goto(`${CONSOLE_URL}/#/group?name=audit`);
  await shows(page.getByRole('list', { name: 'Marks' }), /rewind change \d+/);
});

test('a broker that is down comes first, and what it has lost is repaired after a preview', async (t) => {
  const page = await open(t, '');
  await stage('crash-broker-b');
  await shows(tableOf(page, 'Concerns').locator('tbody'), /^broker down\s+broker-b/);
  await shows(page.locator('main'), /^(?![^]*looking)/);
  assert.doesNotMatch(await tableOf(page, 'Concerns').innerText(), /unreachable-broker/, 'one failure is one problem');
  await shows(page.locator('main'), /Dead letters\s+unknown[^]*Brokers up\s+1 of 2/);
  await screenshot(page, 'broker-down');
  await stage('start-broker-b');
  await shows(tableOf(page, 'Concerns'), /drift\s+Brokers\s+1 difference/);
  await follow(tableOf(page, 'Concerns'), 'Brokers');
  await shows(tableOf(page, 'Differences'), /broker-b master.*audit on orders\s+0.*loss\s+4\s/);
  await screenshot(page, 'brokers');
  const dialog = await preview(page, 'Accept…');
  await shows(dialog, /Covers every broker[^]*audit on orders at broker-b\s+0\s+4\s/);
  await press(dialog, 'Cancel');
  await change(page, 'Repair…', {}, /audit on orders at broker-b/);
  await shows(page.locator('main'), /Every master matches Gantry/);
});

test('a broker name is added to and drained, the drain is cancelled, and a running one is not forgotten', async (t) => {
  const page = await open(t, 'topics');
  const dialog = await preview(page, 'Create…', { Name: 'refunds', Broker: 'broker-a' });
  await apply(dialog, /topic refunds at broker-a new/);
  await follow(dialog, 'refunds');
  await shows(tableOf(page, 'Queues'), /broker-a\s+7\s+0\s+0/);
  await follow(page, 'Brokers');

  await preview(page, 'Drain broker-a', {});
  await shows(dialog, /Nothing was changed: .*refunds[^]*Here, --force is “Even if a topic/);
  await press(dialog, 'Cancel');
  await preview(page, 'Add broker-b', {});
  await apply(dialog, /topic refunds at broker-b new/, /done/);
  await press(dialog, 'Close');
  await preview(page, 'Forget broker-a');
  await shows(dialog, /stop it first/);
  await press(dialog, 'Cancel');

  await preview(page, 'Drain broker-a', { 'Quiet time': '10m' });
  await apply(dialog, /perm 6\s+perm 4/, /Waiting for: /);
  await press(dialog, 'Close');
  await follow(page, 'Overview');
  await shows(page.locator('main'), /Running jobs\s+1/);
  await tableOf(page, 'Concerns').getByRole('link', { name: /^Job/ }).click();
  await press(page, 'Cancel…');
  await press(dialog, 'Cancel the job');
  await shows(page.locator('main'), /cancelled/);
});
