import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { eventually, joinGroup, startCluster } from './nodes.js';
import { apply, cardOf, change, fill, fitsItsWidth, follow, openTab, outOfView, press, preview, screenshot, shows, tableOf } from './page.js';

let cluster, n1, n2, n3;

before(async () => {
  cluster = await startCluster(3);
  [n1, n2, n3] = cluster.nodes;
  await n1.call('topics', { name: 'orders', queues: 2 });
  await n1.call('topics', { name: 'payments', queues: 4 });
  await n1.importOffsets(Object.fromEntries(['billing', 'busy', 'closed', 'keys', 'listed', 'lost', 'moving', 'past', 'wide'].map((group) => [`orders@${group}`, [40, 50]])));
});

after(() => cluster?.stop());

const open = (t, hash, { node = n1, ...options } = {}) => openTab(t, node.url, hash, { fakeClock: true, ...options });
const focused = (page) => page.evaluate(() => (document.activeElement.labels?.[0]?.firstChild ?? document.activeElement).textContent);

/** Like shows, but hurries the page's clock to its next refresh. */
const refreshesTo = (page, locator, pattern) => eventually(async () => {
  if (!pattern.test(await locator.innerText())) await page.clock.fastForward(1000);
  assert.match(await locator.innerText(), pattern);
});

async function tabTo(page, label) {
  for (let presses = 0; presses < 80; presses++) {
    if (await focused(page) === label) return;
    await page.keyboard.press('Tab');
  }
  assert.fail(`Tab never reaches ${label}`);
}

async function member(t, node, options) {
  const consumer = await joinGroup(node, { topic: 'orders', ...options });
  t.after(consumer.leave);
  return consumer;
}

test('the cluster, its topics and their groups are listed', async (t) => {
  const page = await open(t, '');
  await shows(page.locator('main'), /Gantry: 3 of 3 nodes up, n\d leads, standalone\s+Nothing is wrong/);
  await shows(page.locator('.session'), /Times are in Asia\/Shanghai \(UTC\+08:00\)/);
  await follow(page, 'Cluster');
  await shows(tableOf(page, 'Nodes'), /Entries behind[^]*leader\s+\d+\s+\d+\s+\d+/);
  await screenshot(page, 'cluster');
  await follow(page, 'Topics');
  await shows(tableOf(page, 'Topics'), /payments\s+broker-a\s+4\s+4\s+read, write/);
  await screenshot(page, 'topics');
  await page.getByLabel('Search topics').fill('ORD');
  assert.doesNotMatch(await tableOf(page, 'Topics').innerText(), /payments/);
  await follow(page, 'orders');
  await shows(tableOf(page, 'Groups'), /billing\s+offline/);
  await follow(page, 'billing');
  await shows(page.getByRole('region', { name: 'Doctor' }), /no-members/);
  await follow(page, 'Brokers');
  await shows(page.locator('main'), /No broker is attached/);
  await page.goto(`${n1.url}/#/group?name=nobody`);
  await shows(page.locator('main'), /Not loaded.*nobody/);
});

test('a group shows its members by node as text, and a plot that starts in the past and goes on', async (t) => {
  const hostile = '<img src=x onerror=document.title=1>"\'&amp;</td><script>document.title=1</script>';
  const first = await member(t, n2, { clientId: hostile, group: 'moving', queues: [0] });
  await member(t, n3, { clientId: 'b'.repeat(300), group: 'moving', queues: [1] });
  await eventually(async () => assert.match(await n1.call('groups/moving/progress?span=1m'), /"position":"90"/));
  await first.commit(0, 1040);
  const page = await open(t, 'group?name=moving');
  await shows(tableOf(page, 'Members'), /n2\s+<img[^]*n3\s+bbb/);
  await shows(tableOf(page, 'Queues'), /1,040\s+<img/);
  assert.equal(await page.getByRole('cell', { name: hostile, exact: true }).count(), 2);
  assert.equal(await page.locator('main img, main script').count(), 0);
  assert.equal(await page.title(), 'moving · Gantry');
  assert.ok(await fitsItsWidth(page), 'a long id must not widen the page');

  const plot = page.getByRole('slider');
  await plot.focus();
  await first.commit(0, 2040);
  await refreshesTo(page, page.locator('figcaption'), /Sum of offsets: 2,090/);
  await screenshot(page, 'group');
  await page.keyboard.press('ArrowLeft');
  assert.match(await plot.getAttribute('aria-valuetext'), /^1,090 at/);
  await page.keyboard.press('Home');
  assert.match(await plot.getAttribute('aria-valuetext'), /^90 at/, 'only a checkpoint knows this value');
});

test('a clone is previewed, applied, found in the history and undone', async (t) => {
  const page = await open(t, 'group?name=billing');
  const dialog = page.getByRole('dialog');
  await press(page, 'Clone…');
  await dialog.getByLabel('Target group').fill('not a name');
  await press(dialog, 'Preview');
  await shows(dialog, /Nothing was changed: .*target/);
  await dialog.getByLabel('Target group').fill('audit');
  await press(dialog, 'Preview');
  await shows(dialog, /audit is a new group[^]*audit on orders at broker-a\s+0\s+none\s+40/);
  await assert.rejects(n1.call('groups/audit'), /not-found/);
  const [request] = await Promise.all([page.waitForRequest(/offsets\/clone/), press(dialog, 'Apply')]);
  assert.ok(request.postDataJSON().plan && request.postDataJSON().requestId);
  await shows(dialog, /Applied as change \d+\s+Go to group audit/);
  assert.equal(await n2.offsets('audit'), '40 50');
  await press(dialog, 'Close');

  await follow(page, 'History');
  await shows(tableOf(page, 'Changes'), /clone.*console[^]*put-topic/);
  await screenshot(page, 'history');
  for (const part of ['BILL', ' udi ']) {
    await fill(page, 'Group', part);
    await page.getByLabel('Kind').selectOption('clone');
    await press(page, 'Filter');
    await shows(page.locator('main'), /\b1 change\b[^]*billing to audit/);
  }
  await tableOf(page, 'Changes').getByRole('link').click();
  await shows(tableOf(page, 'Offsets'), /none\s+50/);
  await screenshot(page, 'change');
  await change(page, 'Undo…', undefined, /40\s+none/);
  assert.equal(await n2.offsets('audit').catch(() => ''), '');
  await shows(page.locator('main'), /This was undone by change/);
  await page.goBack();
  await shows(tableOf(page, 'Changes'), /billing to audit undone by change/);
});

test('a reset keeps all 64 bits, and an edit withdraws its preview', async (t) => {
  const page = await open(t, 'group?name=wide');
  const dialog = page.getByRole('dialog');
  await press(page, 'Reset…');
  await press(dialog, 'Preview');
  await shows(dialog, /90 messages replayed/);
  await dialog.getByLabel('Move to').selectOption('offset');
  assert.equal(await dialog.getByRole('button', { name: 'Apply' }).count(), 0);
  await dialog.getByLabel('Offset', { exact: true }).fill('1.5');
  await press(dialog, 'Preview');
  await shows(dialog, /“Offset” is “1.5”. Type a whole number from 0 to/);
  await fill(dialog, 'Offset', ' 9,223,372,036,854,775,807 ');
  await fill(dialog, 'Topics', 'orders ');
  await dialog.getByLabel('Queues').fill('1');
  await press(dialog, 'Preview');
  await shows(dialog, /skip 9,223,372,036,854,775,757/);
  await press(dialog, 'Apply');
  await shows(tableOf(page, 'Queues'), /9,223,372,036,854,775,807/);
  await shows(page.locator('figcaption'), /9,223,372,036,854,775,847/);
  assert.equal(await n2.offsets('wide'), '40 9223372036854775807');
});

async function previewShift(page) {
  const dialog = await preview(page, 'Reset…', { 'Move to': 'shift', Shift: '-10' });
  await shows(dialog, /20 messages replayed/);
  return dialog;
}

test('a plan outlasts a busy group, but not another change', async (t) => {
  const consumer = await member(t, n2, { clientId: 'busy@1', group: 'busy', queues: [0, 1] });
  const dialog = await previewShift(await open(t, 'group?name=busy'));
  await n1.call('offsets/reset', JSON.stringify({ group: 'busy', topic: 'orders', queues: [0], to: { offset: 100 } }));
  await press(dialog, 'Apply');
  await shows(dialog, /that plan was not applied[^]*100\s+90/);
  await screenshot(dialog.page(), 'reset');
  assert.equal(await n2.offsets('busy'), '100 50');
  await consumer.commit(1, 200);
  await press(dialog, 'Apply');
  await shows(dialog, /Applied as change[^]*busy@1/);
  assert.equal(await n2.offsets('busy'), '90 40');
});

test('a change whose reply is lost applies once', async (t) => {
  const page = await open(t, 'group?name=lost');
  const dialog = await previewShift(page);
  await page.route(/offsets\/reset/, async (route) => {
    await n1.call('offsets/reset', route.request().postData());
    await route.abort();
  }, { times: 1 });
  await press(dialog, 'Apply');
  await shows(dialog, /may have been applied/);
  await press(dialog, 'Apply');
  await shows(dialog, /Applied as change/);
  assert.equal(await n2.offsets('lost'), '30 40');
});

test('the keyboard alone finds and resets a group, and keeps its place through refreshes', async (t) => {
  const page = await open(t, '');
  const { keyboard } = page;
  await shows(page.locator('main'), /3 of 3/);
  await tabTo(page, 'Groups');
  await keyboard.press('Enter');
  await shows(tableOf(page, 'Groups'), /billing/);
  await keyboard.press('/');
  await keyboard.type('keys');
  await tabTo(page, 'keys');
  await n1.importOffsets({ 'orders@a-keys': [1] });
  await refreshesTo(page, tableOf(page, 'Groups'), /a-keys/);
  assert.equal(await focused(page), 'keys');
  await keyboard.press('Enter');
  await shows(page.locator('main'), /Queues with offsets/);
  await tabTo(page, 'Reset…');
  await keyboard.press('Enter');
  await tabTo(page, 'Preview');
  await keyboard.press('Enter');
  await eventually(async () => assert.match(await focused(page), /^Preview: /));
  await tabTo(page, 'Apply');
  await keyboard.press('Enter');
  await eventually(async () => assert.match(await focused(page), /^Applied as/));
  await keyboard.press('Escape');
  await shows(tableOf(page, 'Queues'), /broker-a\s+1\s+0/);
  assert.equal(await focused(page), 'Reset…');
});

test('a dialog that is closed during an apply still reports the outcome, on any page', async (t) => {
  const page = await open(t, 'group?name=closed');
  const dialog = await previewShift(page);
  let release;
  const held = new Promise((resolve) => { release = resolve; });
  await page.route(/offsets\/reset/, (route) => held.then(() => route.continue()), { times: 1 });
  await press(dialog, 'Apply');
  await page.keyboard.press('Escape');
  await follow(page, 'Topics');
  await shows(page.locator('.outcomes'), /Reset closed: being applied/);
  release();
  await shows(page.locator('.outcomes'), /Reset closed: applied as change \d+/);
  await press(page, 'Show');
  await shows(dialog, /Applied as change[^]*50\s+40/);
  assert.equal(await page.locator('.outcomes').innerText(), '');
});

test('a plan stays in view at 390 px, with long names and large numbers', async (t) => {
  const [group, topic] = ['g', 't'].map((letter) => letter.repeat(60));
  await n1.call('topics', { name: topic, queues: 2 });
  await n1.call('groups', { group });
  await n1.importOffsets({ [`${topic}@${group}`]: ['9223372036854775807', 1_234_567] });
  for (const width of [390, 1280]) {
    const page = await open(t, `group?name=${group}`, { width });
    for (const [action, fields, plan] of [['Reset…', {}, /1,234,567\s+0\s+replay 1,234,567/], ['Clone…', { 'Target group': 'c'.repeat(60) }, /retryMaxTimes 16/]]) {
      const dialog = await preview(page, action, fields);
      await shows(dialog, plan);
      assert.deepEqual(await outOfView(dialog), [], `${action} at ${width} px`);
      await screenshot(page, `plan-${width}-${action.slice(0, -1)}`);
      await press(dialog, 'Cancel');
    }
    assert.ok(await fitsItsWidth(page));
  }
});

test('a topic and a group are created, changed and deleted, and each plan shows the values', async (t) => {
  const page = await open(t, 'topics');
  let dialog = await preview(page, 'Create…', { Name: ' refunds ', 'Queues on each broker': '1,024', Attributes: 'reserve.time = 72' });
  await apply(dialog, /topic refunds at broker-a new\s+none[^]*readQueueNums 1024[^]*"reserve.time":"72"/);
  await follow(dialog, 'refunds');
  await change(page, 'Change…', { Access: '4', Attributes: '-reserve.time' }, /perm 6[^]*perm 4/);
  await shows(tableOf(page, 'Settings'), /1,024\s+1,024\s+read only\s+0/);

  await follow(page, 'Groups');
  dialog = await preview(page, 'Create…', { Name: 'search', retryMaxTimes: '3', 'Retry delays': '10s, 1m', 'Subscriptions by tag': 'refunds=paid' });
  await apply(dialog, /search is a new group[^]*retryMaxTimes 3[^]*\[10000,60000\][^]*paid/);
  await follow(dialog, 'search');
  await shows(page.locator('main'), /Its topics are unknown.*press Reset and name a topic/);
  await change(page, 'Reset…', { Topics: 'refunds', Queues: '0-1' }, /2 queues/);
  await change(page, 'Change…', { consumeBroadcastEnable: 'false' }, /consumeBroadcastEnable true\s+consumeBroadcastEnable false/);
  await change(page, 'Pause…', { For: '1h 30m' }, /would be paused until/);
  await change(page, 'Resume…', undefined, /consumeEnable false\s+consumeEnable true/);
  await change(page, 'Prepare successor…', { 'New group': 'search-v2' }, /search-v2 is a new group/);
  dialog = await preview(page, 'Delete…', {});
  await shows(dialog, /Here, --with-offsets is “With its offsets”/);
  await press(dialog, 'Cancel');
  await change(page, 'Delete…', { 'With its offsets': true }, /0\s+none[^]*group search at broker-a deleted[^]*retryMaxTimes 3/);
  await assert.rejects(n1.call('groups/search'), /not-found/);

  await page.goto(`${n1.url}/#/topic?name=refunds`);
  await change(page, 'Delete…', undefined, /search-v2 on refunds[^]*topic refunds at broker-a deleted/);
  await assert.rejects(n1.call('topics/refunds'), /not-found/);
});

test('a group goes back to a time that the console has printed', async (t) => {
  const page = await open(t, 'group?name=past', { fakeClock: false });
  await eventually(async () => assert.match(await n1.call('groups/past/progress'), /"position":"90"/));
  await new Promise((resolve) => setTimeout(resolve, 1000)); // The console prints whole seconds.
  await change(page, 'Reset…', {}, /90 messages replayed/);
  const printed = await page.getByRole('list', { name: 'Marks' }).getByRole('listitem').filter({ hasText: 'reset' }).locator('time').innerText();
  const dialog = await preview(page, 'Go back in time…', { Time: '29/12/2026' });
  await shows(dialog, /“Time” is “29\/12\/2026”. Type a time such as 20/);
  await fill(dialog, 'Time', ` ${printed} `);
  await press(dialog, 'Preview');
  await apply(dialog, /restore-checkpoint: past to the checkpoint of [^]*From the checkpoint of \d{4}-\d\d-\d\d \d\d:[^]*0\s+40/);
  assert.equal(await n2.offsets('past'), '40 50');
  await follow(dialog, 'past');
  await follow(page, 'History');
  await shows(tableOf(page, 'Changes'), /past to the checkpoint of \d{4}-\d\d-\d\d \d\d:\d\d:\d\d\s/);
});

test('files are exported, imported, and reset from', async (t) => {
  const file = (name, buffer) => ({ name, mimeType: 'text/plain', buffer });
  const page = await open(t, 'files?only=offsets');
  await press(page, 'Export');
  const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Save consumerOffset.json')]);
  const saved = readFileSync(await download.path(), 'utf8').replace('orders@listed', 'orders@copied');
  await change(page, 'Import…', { Files: file('consumerOffset.json', Buffer.from(saved)) }, /copied is a new group/);
  assert.equal(await n2.offsets('copied'), '40 50');

  await page.goto(`${n1.url}/#/group?name=listed`);
  const list = (text) => ({ 'Move to': 'file', 'CSV, JSON or a saved table': file('list.csv', Buffer.from(`\ufeff${text}`, 'utf16le')) });
  const dialog = await preview(page, 'Reset…', list('Topic;Queue;Offset\r\norders;1;many\r\n'));
  await shows(dialog, /Nothing was changed: list.csv.*2.*offset/);
  await press(dialog, 'Cancel');
  await change(page, 'Reset…', list('Topic;Queue;Offset\r\norders;1;9223372036854775806\r\n'), /1 queue/);
  assert.equal(await n2.offsets('listed'), '40 9223372036854775806');
});

test('without a leader, or without its node, the console keeps what it knew and recovers', async (t) => {
  const page = await open(t, 'group?name=billing');
  const [banner, main] = [page.locator('.alerts'), page.locator('main')];
  await shows(main, /no-members/);
  await shows(page.locator('.session'), /Connected to n1/);
  await Promise.all([n2.kill(), n3.kill()]);
  await refreshesTo(page, banner, /Node n1 has no leader/);
  await shows(main, /Stale[^]*broker-a\s+1\s+50/);
  assert.ok(await page.getByRole('button', { name: 'Reset…' }).isDisabled());
  await screenshot(page, 'leaderless');
  await follow(page, 'Cluster');
  await refreshesTo(page, main, /^(?![^]*Stale)[^]*Leader\s+none\s+Nodes answering\s+1 of 3[^]*unreachable\s+unknown/);
  await page.goBack();
  await shows(main, /Stale[^]*broker-a\s+1\s+50/);

  await n1.kill();
  await refreshesTo(page, banner, /Node n1 does not answer/);
  assert.equal(await banner.getByRole('link', { name: 'n2' }).getAttribute('href'), `${n2.url}/#/group?name=billing`);

  for (const node of cluster.nodes) node.start();
  await Promise.all(cluster.nodes.map((node) => node.ready()));
  await eventually(() => n2.call('offsets/reset', { group: 'billing', to: { offset: 77 } }));
  await refreshesTo(page, main, /^(?![^]*Stale)[^]*broker-a\s+1\s+77/);
  assert.equal(await banner.innerText(), '');

  // The guard against cross-site requests must let such a link through.
  await follow(page, 'Cluster');
  const [other] = await Promise.all([page.context().waitForEvent('page'), page.getByRole('link', { name: n2.http }).click({ modifiers: ['ControlOrMeta'] })]);
  await shows(other.locator('body'), /Connected to n2/);
});

test('10,000 groups are paged, sorted and searched', async (t) => {
  const { nodes: [node], stop } = await startCluster(1);
  t.after(stop);
  await node.importOffsets(Object.fromEntries(Array.from({ length: 10_000 }, (_, i) => [`orders@group-${String(i).padStart(4, '0')}`, [i]])));
  const page = await open(t, 'groups', { node });
  const groups = page.getByRole('region', { name: 'Groups' });
  await shows(groups, /10,000 groups[^]*1–50 of 10,000/);
  assert.equal(await groups.locator('tbody tr').count(), 50);
  await screenshot(page, 'groups');
  await press(groups, 'Group');
  await press(groups, 'Group');
  await shows(groups.locator('tbody'), /^group-9999/);
  await press(groups, 'Next');
  await follow(groups, 'group-9949');
  await page.goBack();
  await shows(groups, /51–100[^]*group-9949[^]*group-9900/);
  await page.getByLabel('Search groups').fill(' 73');
  await shows(groups, /299 of 10,000 groups[^]*1–50/);
  await press(groups, 'Next');
  const shared = await open(t, page.url().split('#/')[1], { node });
  await shows(cardOf(shared, 'Groups'), /51–100 of 299/);
  assert.equal(await tableOf(shared, 'Groups').innerText(), await tableOf(page, 'Groups').innerText());
  await follow(shared, 'Overview');
  await shows(shared.locator('main'), /Nothing is wrong[^]*1–10 of 10,000/);
});

test('with accounts, the console asks to sign in and shows each only what it may see', async (t) => {
  const acl = `accounts:
  - {accessKey: operator, secretKey: "sécret:of-operator", admin: true}
  - {accessKey: billing-app, secretKey: secret-of-billing, groupPerms: [billing=SUB], topicPerms: [orders=SUB]}
`;
  const { nodes: [node], stop } = await startCluster(1, { acl });
  t.after(stop);
  await node.importOffsets({ 'orders@billing': [40], 'orders@payroll': [50] }, { Authorization: `Basic ${Buffer.from('operator:sécret:of-operator').toString('base64')}` });
  const page = await open(t, 'groups', { node });
  const body = page.locator('body');
  async function signIn(accessKey, secretKey) {
    await page.getByLabel('Access key').fill(accessKey);
    await page.getByLabel('Secret key').fill(secretKey);
    await page.keyboard.press('Enter');
  }

  const [refusal] = await Promise.all([page.waitForResponse((response) => response.request().headers().authorization !== undefined), signIn('operator', 'wrong-secret')]);
  assert.equal(await refusal.headerValue('WWW-Authenticate'), null);
  await shows(body, /secret key is wrong/);
  await screenshot(page, 'signin');
  await signIn('operator', 'sécret:of-operator');
  await shows(body, /Signed in as operator[^]*payroll/);
  await page.reload();
  await shows(body, /payroll/);
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  await press(page, 'Sign out');
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);

  await signIn('billing-app', 'secret-of-billing');
  await shows(body, /may not see this/);
  assert.doesNotMatch(await body.innerText(), /payroll/);
  await page.getByLabel('Group name').fill('billing');
  await press(page, 'Open');
  await shows(tableOf(page, 'Queues'), /broker-a\s+0\s+40/);
});
