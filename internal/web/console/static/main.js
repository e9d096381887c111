// Chooses the view from the address, and draws the frame around it.

import { href, viewName } from './address.js';
import { account, setAccount } from './api.js';
import { focus, h, patch } from './dom.js';
import { cutOff, forget, needsAccount, redraw, refresh, start, watchCluster } from './feed.js';
import { zone } from './format.js';
import { forgetOutcomes, outcomeList } from './outcomes.js';
import { button, heading } from './parts.js';
import { brokersView } from './views/brokers.js';
import { changeView } from './views/change.js';
import { clusterView, consoleLink, rememberAddresses } from './views/cluster.js';
import { filesView } from './views/files.js';
import { groupView } from './views/group.js';
import { groupsView } from './views/groups.js';
import { historyView } from './views/history.js';
import { jobsView, jobView } from './views/jobs.js';
import { deadLettersView, lettersView } from './views/letters.js';
import { messageView } from './views/message.js';
import { overviewView } from './views/overview.js';
import { signInView } from './views/signin.js';
import { topicView } from './views/topic.js';
import { topicsView } from './views/topics.js';

/** @typedef {() => () => import('./dom.js').Child} View keeps its state, and returns what draws it */

/** The menu, each entry with its views by name. It links to the first. @type {Record<string, Record<string, View>>} */
const SECTIONS = {
  Overview: { overview: overviewView },
  Groups: { groups: groupsView, group: groupView },
  Topics: { topics: topicsView, topic: topicView, message: messageView },
  'Dead letters': { 'dead-letters': deadLettersView, letters: lettersView },
  Jobs: { jobs: jobsView, job: jobView },
  History: { history: historyView, change: changeView },
  Brokers: { brokers: brokersView },
  Files: { files: filesView },
  Cluster: { cluster: clusterView },
};

const root = /** @type {HTMLElement} */ (document.getElementById('app'));
let visits = 0;
let page = openPage();
/** @type {ReturnType<typeof signInView> | undefined} */
let signIn;
let wasCutOff = false;

function openPage() {
  const name = viewName() || 'overview';
  const section = Object.keys(SECTIONS).find((title) => Object.hasOwn(SECTIONS[title], name));
  return { draw: section ? SECTIONS[section][name]() : () => heading('No such page', 'Choose one from the menu.'), section, key: ++visits };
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
  forgetOutcomes();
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

function sidebar() {
  const { data, error } = watchCluster();
  const user = account();
  return h('header', { class: 'sidebar' },
    h('p', { class: 'brand' }, h('img', { src: 'logo.svg', alt: '', width: 28, height: 28 }), 'Gantry'),
    h('nav', { 'aria-label': 'Main' }, Object.entries(SECTIONS).map(([section, views]) => (
      h('a', { href: href(Object.keys(views)[0]), 'aria-current': section === page.section ? 'page' : undefined }, section)))),
    h('div', { class: 'session' },
      data && h('p', {}, `${error ? 'No answer from' : 'Connected to'} ${data.node}`),
      h('p', {}, `Times are in ${zone()}`),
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
    h('div', {}, h('div', { class: 'alerts' }, h('div', { role: 'alert' }, banner()), outcomeList()), h('main', { 'data-key': page.key }, page.draw()))));
  document.title = `${root.querySelector('h1')?.textContent} · Gantry`;
  const recovered = wasCutOff && !signIn && !cutOff();
  wasCutOff = !signIn && cutOff();
  if (recovered) refresh();
}

addEventListener('hashchange', navigate);
addEventListener('keydown', (event) => {
  const typing = event.target instanceof Element && event.target.closest('input, select, textarea, dialog');
  if (event.key !== '/' || typing || event.ctrlKey || event.metaKey || !root.querySelector('[role=search] input')) return;
  event.preventDefault();
  focus(root, '[role=search] input');
});
start(draw);
redraw();
