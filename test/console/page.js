// Opens the console in Chromium, and does there what a person would.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { after, before } from 'node:test';
import { chromium } from 'playwright-core';
import { eventually, PATIENCE_MS } from './nodes.js';

let browser;

before(async () => {
  const candidates = process.env.PATH.split(delimiter).flatMap((dir) => ['chromium', 'chromium-browser'].map((name) => join(dir, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error('chromium is not on PATH; install it, or set CHROMIUM');
  browser = await chromium.launch({
    executablePath,
    // The last keeps Chromium's own services from looking up any host.
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
});

after(() => browser?.close());

/** Opens a tab. The test fails on an exception, a breach of the policy, a cookie or a request to anywhere else. */
export async function openTab(t, url, hash, { width = 1280, height = 860, timezoneId = 'Asia/Shanghai', fakeClock = false } = {}) {
  const context = await browser.newContext({ viewport: { width, height }, timezoneId, colorScheme: process.env.COLOR_SCHEME ?? 'light' });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => message.type() === 'error' && !message.text().startsWith('Failed to load resource') && faults.push(message.text()));
  page.on('request', (request) => request.url().replace(/^blob:/, '').startsWith(`${url}/`) || faults.push(`requested ${request.url()}`));
  t.after(async () => {
    const cookies = await context.cookies();
    await context.close();
    assert.deepEqual([...faults, ...cookies], []);
  });
  if (fakeClock) await page.clock.install();
  await page.goto(`${url}/#/${hash}`);
  return page;
}

export const shows = (locator, pattern, patienceMs) => eventually(async () => assert.match(await locator.innerText(), pattern), patienceMs);
export const press = (scope, name) => scope.getByRole('button', { name, exact: true }).click();
export const follow = (scope, name) => scope.getByRole('link', { name, exact: true }).first().click();
export const fill = (scope, label, text) => scope.getByLabel(label, { exact: true }).fill(text);
export const tableOf = (scope, name) => scope.getByRole('table', { name, exact: true });
export const cardOf = (scope, name) => scope.getByRole('region', { name, exact: true });
export const screenshot = (page, name) => process.env.SCREENSHOTS && page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });

/** Presses a button, fills in its dialog, and asks for the plan. A field's value is its text, an option's value, true or files. */
export async function preview(page, action, fields) {
  const dialog = page.getByRole('dialog');
  await press(page, action);
  for (const [label, value] of Object.entries(fields ?? {})) {
    const control = dialog.getByLabel(label, { exact: true });
    if (!await control.isVisible()) await dialog.getByText('More settings').click();
    if (value === true) await control.check();
    else if (typeof value === 'object') await control.setInputFiles(value);
    else if (await control.evaluate((element) => element.tagName === 'SELECT')) await control.selectOption(value);
    else await control.fill(value);
  }
  if (fields) await press(dialog, 'Preview');
  return dialog;
}

/** Reads a plan, applies it, and leaves the result open. */
export async function apply(dialog, plan, result = /./) {
  await shows(dialog, /nothing has changed yet/);
  await shows(dialog, plan);
  await press(dialog, 'Apply');
  await shows(dialog, /Applied as change/);
  await shows(dialog, result);
}

/** Makes a whole change. */
export async function change(page, action, fields, plan) {
  const dialog = await preview(page, action, fields);
  await apply(dialog, plan);
  await press(dialog, 'Close');
}

export const fitsItsWidth = (page) => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);

/** Returns the texts that lie beyond the right edge, or overflow their box. */
export const outOfView = (scope) => scope.locator('td, th, .badge, li, h2, button').evaluateAll((all) => all
  .filter((element) => element.getBoundingClientRect().right > innerWidth || element.scrollWidth > element.clientWidth + 1).map((element) => element.textContent));
