import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { launch } from './browser.js';
import { eventually, joinGroup, PATIENCE_MS, startCluster } from './nodes.js';

let browser, cluster, n1, n2, n3;

before(async () => {
  browser = await launch();
  cluster = await startCluster(3);
  [n1, n2, n3] = cluster.nodes;
  await n1.call('topics', { name: 'orders', queues: 2 });
  await n1.call('topics', { name: 'payments', queues: 4 });
  await n1.importOffsets(Object.fromEntries(['billing', 'busy', 'keys', 'lost', 'moving', 'wide'].map((group) => [`orders@${group}`, [40, 50]])));
});

after(async () => {
  await browser?.close();
  await cluster?.stop();
});

/** Opens a tab. The test fails on an exception, a breach of the policy, a cookie or a request to anywhere else. */
async function open(t, hash, { node = n1, replies = {} } = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, colorScheme: process.env.COLOR_SCHEME ?? 'light' });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => message.type() === 'error' && !message.text().startsWith('Failed to load resource') && faults.push(message.text()));
  page.on('request', (request) => request.url().startsWith(`${node.url}/`) || faults.push(`requested ${request.url()}`));
  t.after(async () => {
    const cookies = await context.cookies();
    await context.close();
    assert.deepEqual([...faults, ...cookies], []);
  });
  for (const [path, reply] of Object.entries(replies)) {
    await page.route((url) => url.pathname === `/v1/${path}`, (route) => route.fulfill({ json: reply(route.request().postDataJSON()) }));
  }
  await page.clock.install();
  await page.goto(`${node.url}/#/${hash}`);
  return page;
}

const shows = (locator, pattern) => eventually(async () => assert.match(await locator.innerText(), pattern));
const press = (scope, name) => scope.getByRole('button', { name, exact: true }).click();
const follow = (scope, name) => scope.getByRole('link', { name, exact: true }).click();
const tableOf = (scope, name) => scope.getByRole('table', { name, exact: true });
const focused = (page) => page.evaluate(() => (document.activeElement.labels?.[0]?.firstChild ?? document.activeElement).textContent);
const screenshot = (page, name) => process.env.SCREENSHOTS && page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });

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
  await shows(page.locator('main'), /Leader\s+n\d\s+Nodes answering\s+3 of 3/);
  await shows(tableOf(page, 'Nodes'), /Entries behind[^]*leader\s+\d+\s+\d+\s+\d+/);
  await screenshot(page, 'cluster');
  await follow(page, 'Topics');
  await shows(tableOf(page, 'Topics'), /payments\s+broker-a\s+4\s+4\s+read, write/);
  await screenshot(page, 'topics');
  await page.getByLabel('Search topics').fill('ORD');
  assert.doesNotMatch(await tableOf(page, 'Topics').innerText(), /payments/);
  await follow(page, 'Groups on orders');
  await shows(tableOf(page, 'Groups'), /billing\s+orders\s+offline\s+unknown/);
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
  await shows(tableOf(page, 'Queues'), /1,040(\s+unknown){3}\s+<img/);
  assert.equal(await page.getByRole('cell', { name: hostile, exact: true }).count(), 2);
  assert.equal(await page.locator('main img, main script').count(), 0);
  assert.equal(await page.title(), 'moving · Gantry');
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), 'a long id must not widen the page');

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
  await shows(dialog, /audit\s+orders\s+broker-a\s+0\s+none\s+40/);
  await assert.rejects(n1.call('groups/audit'), /not-found/);
  const [request] = await Promise.all([page.waitForRequest(/offsets\/clone/), press(dialog, 'Apply')]);
  assert.ok(request.postDataJSON().plan && request.postDataJSON().requestId);
  await shows(dialog, /Applied as change/);
  assert.equal(await n2.offsets('audit'), '40 50');
  await press(dialog, 'Close');

  await follow(page, 'History');
  await shows(tableOf(page, 'Changes'), /clone.*console[^]*put-topic/);
  await screenshot(page, 'history');
  await page.getByLabel('Group', { exact: true }).fill('audit');
  await press(page, 'Filter');
  await shows(page.locator('main'), /\b1 change\b/);
  await tableOf(page, 'Changes').getByRole('link').click();
  await shows(tableOf(page, 'Offsets'), /none\s+50/);
  await screenshot(page, 'change');
  await press(page, 'Undo…');
  await shows(dialog, /nothing has changed yet[^]*40\s+none/);
  await press(dialog, 'Apply');
  await shows(dialog, /Applied as change/);
  assert.equal(await n2.offsets('audit').catch(() => ''), '');
});

test('a reset keeps all 64 bits, and an edit withdraws its preview', async (t) => {
  const page = await open(t, 'group?name=wide');
  const dialog = page.getByRole('dialog');
  await press(page, 'Reset…');
  await press(dialog, 'Preview');
  await shows(dialog, /90 messages replayed/);
  await dialog.getByLabel('Move to').selectOption('offset');
  assert.equal(await dialog.getByRole('button', { name: 'Apply' }).count(), 0);
  await dialog.getByLabel('Offset', { exact: true }).fill('9223372036854775807');
  await dialog.getByLabel('Topic').selectOption('orders');
  await dialog.getByLabel('Queues').fill('1');
  await press(dialog, 'Preview');
  await shows(dialog, /skip 9,223,372,036,854,775,757/);
  await press(dialog, 'Apply');
  await shows(tableOf(page, 'Queues'), /9,223,372,036,854,775,807/);
  await shows(page.locator('figcaption'), /9,223,372,036,854,775,847/);
  assert.equal(await n2.offsets('wide'), '40 9223372036854775807');
});

async function previewShift(page) {
  const dialog = page.getByRole('dialog');
  await press(page, 'Reset…');
  await dialog.getByLabel('Move to').selectOption('shift');
  await dialog.getByLabel('Shift', { exact: true }).fill('-10');
  await press(dialog, 'Preview');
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

test('attached brokers show lag, direct members and drift, which is settled after a preview', async (t) => {
  const queue = { broker: 'broker-a', topic: 'orders', queue: 0 };
  const subject = { broker: 'broker-a', type: 'offsets', topic: 'orders', group: 'billing' };
  const pending = [{ ...subject, change: 7, state: 'unconfirmed', problem: 'the broker restarted' }];
  const master = { address: '127.0.0.1:10911', role: 'master' };
  const differences = [
    { ...subject, ...master, queue: 0, kind: 'behind', gantry: 140, replica: 40, loss: true },
    { broker: 'broker-a', type: 'topic', topic: 'payments', ...master, kind: 'different', gantry: { perm: 6, order: false }, replica: { perm: 4, order: false } },
  ];
  const requests = [];
  const settle = (body) => {
    requests.push({ ...body, requestId: Boolean(body.requestId) });
    const totals = { queues: 1, topics: 0, groups: 0, settings: 0, replayed: 0, skipped: 100, uncounted: 0 };
    return { id: 8, applied: !body.dryRun, plan: 'p1', totals, moves: [{ ...queue, group: 'billing', old: 40, new: 140, skipped: 100 }], configs: [], clients: [] };
  };
  const lags = { absent: {}, audit: { lag: 0, lagSeconds: 0 }, billing: { lag: 1200, lagSeconds: 3725 }, partial: { lagAtLeast: 7, lagSecondsAtLeast: 65 } };
  const page = await open(t, 'groups', {
    replies: {
      groups: () => ({ groups: Object.entries(lags).map(([name, lag]) => ({ name, ...lag, members: 0, topics: ['orders'] })) }),
      'groups/billing': () => ({
        name: 'billing', lag: 1200, losses: 1, pending, offsets: [{ ...queue, offset: 140 }], progress: [{ ...queue, offset: 140, end: 1340, lag: 1200 }],
        members: [{ clientId: 'app@1', address: '127.0.0.1:50000', language: 'JAVA', nodes: [], topics: ['orders'], direct: true }],
      }),
      brokers: () => ({ mode: 'managed', pending, brokers: [{ name: 'broker-a', cluster: 'main', master: master.address, slaves: [], lastLook: new Date(), pending: 1, losses: 1 }] }),
      drift: () => ({ inSync: false, total: 2, differences, pending, held: [], unreachable: [{ broker: 'broker-b', reason: 'connection refused' }] }),
      'drift/repair': settle,
      'drift/accept': settle,
    },
  });
  await press(page, 'Lag');
  await shows(tableOf(page, 'Groups'), /billing.*1,200\s+1h 2m\s+partial.*at least 7\s+at least 1m 5s\s+audit.*\b0\s+0s\s+absent.*unknown\s+unknown/);
  await follow(page, 'billing');
  await shows(page.locator('main'), /Lag\s+1,200[^]*direct\s+app@1[^]*140\s+1,340\s+1,200/);
  await follow(page, 'See the drift');
  await shows(page.locator('main'), /broker-b could not be compared[^]*loss\s+140\s+40[^]*perm=6\s+perm=4[^]*unconfirmed/);
  await screenshot(page, 'brokers');
  const dialog = page.getByRole('dialog');
  for (const action of ['Repair…', 'Accept…']) {
    await press(page, action);
    if (action === 'Repair…') await press(dialog, 'Preview');
    await shows(dialog, /Covers group billing[^]*skip 100/);
    await press(dialog, 'Apply');
    await press(dialog, 'Close');
  }
  const [preview, apply] = [{ group: 'billing', dryRun: true, requestId: false }, { group: 'billing', plan: 'p1', requestId: true }];
  assert.deepEqual(requests, [{ ...preview, rewind: false }, { ...apply, rewind: false }, preview, apply]);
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
  await press(groups, 'Next');
  await shows(groups, /51–100[^]*group-0050/);
  await press(groups, 'Group');
  await press(groups, 'Group');
  await shows(groups.locator('tbody'), /^group-9999/);
  await page.getByLabel('Search groups').fill('7312');
  await follow(groups, 'group-7312');
  await shows(tableOf(page, 'Queues'), /7,312/);
  await page.goBack();
  await shows(groups, /1 of 10,000 groups/);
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
