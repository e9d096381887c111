// Chooses the view from the address, and draws the frame around it.

import { account, setAccount } from './api.js';
import { focus, h, patch } from './dom.js';
import { cutOff, forget, needsAccount, redraw, refresh, start, watchCluster } from './feed.js';
import { badge, button, heading, href } from './parts.js';
import { brokersView } from './views/brokers.js';
import { changeView } from './views/change.js';
import { clusterView, consoleLink, rememberAddresses } from './views/cluster.js';
import { groupView } from './views/group.js';
import { groupsView } from './views/groups.js';
import { historyView } from './views/history.js';
import { signInView } from './views/signin.js';
import { topicsView } from './views/topics.js';

/** @typedef {(parameters: URLSearchParams) => () => import('./dom.js').Child} View keeps its state, and returns what draws it */

/** @type {Map<string, {open: View, section: string}>} */
const VIEWS = new Map([
  ['cluster', { open: clusterView, section: 'Cluster' }],
  ['topics', { open: topicsView, section: 'Topics' }],
  ['groups', { open: groupsView, section: 'Groups' }],
  ['group', { open: groupView, section: 'Groups' }],
  ['history', { open: historyView, section: 'History' }],
  ['change', { open: changeView, section: 'History' }],
  ['brokers', { open: brokersView, section: 'Brokers' }],
]);
const NOT_FOUND = { open: () => () => heading('No such page', 'Choose one from the menu.'), section: '' };
const SECTIONS = new Set([...VIEWS.values()].map((view) => view.section));

const root = /** @type {HTMLElement} */ (document.getElementById('app'));
let visits = 0;
let page = openPage();
/** @type {ReturnType<typeof signInView> | undefined} */
let signIn;
let wasCutOff = false;

function openPage() {
  const [name, query] = location.hash.replace(/^#\/?/, '').split('?');
  const { open, section } = VIEWS.get(name || 'cluster') ?? NOT_FOUND;
  return { draw: open(new URLSearchParams(query)), section, key: ++visits };
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
}

function navigate() {
  closeDialogs();
  page = openPage();
  refresh();
  focus(root, 'h1');
}

/** @param {string} [reason] */
function signOut(reason) {
  setAccount(null);
  forget();
  closeDialogs();
  signIn = signInView(reason, () => {
    signIn = undefined;
    navigate();
  });
  redraw();
  focus(root, 'input');
}

function banner() {
  if (!cutOff()) return null;
  const { data, error } = watchCluster();
  const node = data ? `Node ${data.node}` : 'This node';
  const others = data?.nodes.filter((other) => other.id !== data.node).flatMap((other) => consoleLink(other, other.id, location.hash) ?? []) ?? [];
  let state = `${node} has no leader.`;
  if (error) state = error.code === 'unreachable' ? `${node} does not answer.` : `${node} cannot serve: ${error.message}.`;
  return h('p', { class: 'banner' },
    h('strong', {}, state), ' Data may be out of date, and changes cannot be made here. The console keeps trying.',
    others.length > 0 && [' Other nodes:', others.map((link) => [' ', link])]);
}

function health() {
  const { data, error } = watchCluster();
  if (error) return badge('bad', 'Offline');
  if (!data) return null;
  if (!data.leader) return badge('bad', 'No leader');
  return data.healthy ? badge('good', 'Healthy') : badge('warn', 'Degraded');
}

function sidebar() {
  const { data } = watchCluster();
  const user = account();
  return h('header', { class: 'sidebar' },
    h('p', { class: 'brand' }, h('img', { src: 'logo.svg', alt: '', width: 28, height: 28 }), 'Gantry'),
    h('nav', { 'aria-label': 'Main' }, [...SECTIONS].map((section) => (
      h('a', { href: href(section.toLowerCase()), 'aria-current': section === page.section ? 'page' : undefined }, section)))),
    h('div', { class: 'session' },
      health(),
      data && h('p', {}, `Connected to ${data.node}`),
      user && h('p', {}, `Signed in as ${user.accessKey}`),
      user && button('Sign out', () => signOut())));
}

function draw() {
  if (!signIn && needsAccount()) {
    signOut(account() ? 'The node no longer accepts this account.' : undefined);
    return;
  }
  if (!signIn) rememberAddresses(watchCluster().data?.nodes ?? []);
  patch(root, signIn ? signIn() : h('div', { class: 'frame' },
    button('Skip to content', () => focus(root, 'h1'), { kind: 'skip' }),
    sidebar(),
    h('div', {}, h('div', { role: 'alert', class: 'alerts' }, banner()), h('main', { 'data-key': page.key }, page.draw()))));
  document.title = `${root.querySelector('h1')?.textContent} · Gantry`;
  const recovered = wasCutOff && !signIn && !cutOff();
  wasCutOff = !signIn && cutOff();
  if (recovered) refresh();
}

addEventListener('hashchange', navigate);
addEventListener('keydown', (event) => {
  const typing = event.target instanceof Element && event.target.closest('input, select, dialog');
  if (event.key !== '/' || typing || event.ctrlKey || event.metaKey || !root.querySelector('[role=search]')) return;
  event.preventDefault();
  focus(root, '[role=search] input');
});
start(draw);
redraw();
