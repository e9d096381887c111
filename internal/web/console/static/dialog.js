// The one way in which the console changes anything that has a plan: preview, then apply that plan.

import { inMemory } from './address.js';
import { asApiError, call, LONGEST_TIMEOUT_MS, withQuery } from './api.js';
import { focus, formData, formValues, h, patch } from './dom.js';
import { redraw, refresh } from './feed.js';
import { readAll } from './form.js';
import { localised } from './format.js';
import { isActive } from './job.js';
import { dismiss, report } from './outcomes.js';
import { button, changeLink, code, notice, prose, stack } from './parts.js';
import { planView, resultLinks } from './plan.js';
import { Mistyped } from './typed.js';

/** @import { Field } from './form.js' */

/**
 * @typedef {object} Operation
 * @property {string} title
 * @property {string} explanation
 * @property {string} path
 * @property {string} [method] is given if the request goes in the query. Its "upload" is then the body
 * @property {object} [fixed] the part of the request that no field gives
 * @property {(typed: Record<string, string>) => (Field | false)[]} [fields] Without any, the preview starts at once
 */

const FOLLOW_MS = 1000;
const PAGE_SIZE = 16;
/** The API's warning on a plan that would be refused. */
const CANNOT_APPLY = 'this cannot be applied now';

/** crypto.randomUUID is missing on plain HTTP. */
const newRequestId = () => `console-${crypto.getRandomValues(new BigUint64Array(2)).join('-')}`;

/** @param {Operation} operation @param {{upload?: object}} fields @param {object} options @returns {Promise<Api.Change>} */
function send({ path, method }, { upload, ...fields }, options) {
  const [request, timeoutMs] = [{ ...fields, ...options }, LONGEST_TIMEOUT_MS];
  return method ? call(withQuery(path, request), { method, body: upload, timeoutMs }) : call(path, { body: request, timeoutMs });
}

/** @param {Api.Change} change */
const unsettled = ({ clients, pending, job }) => clients.some((client) => !client.moved) || Boolean(pending?.length) || Boolean(job && isActive(job));

/** A link to the page that is open already closes it too. @param {string} title */
export function newDialog(title) {
  const dialog = h('dialog', { 'aria-label': title });
  dialog.addEventListener('close', () => dialog.open || dialog.remove());
  dialog.addEventListener('click', (event) => event.target instanceof HTMLAnchorElement && !event.ctrlKey && !event.metaKey && dialog.close());
  return dialog;
}

/** @param {HTMLDialogElement} dialog */
export function showDialog(dialog) {
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {Operation} operation */
export function openChange(operation) {
  const { title, explanation, fixed } = operation;
  // One id for the dialog's life: however often Apply is pressed, a request applies once.
  const requestId = newRequestId();
  const dialog = newDialog(title);
  const showPlan = planView(() => inMemory(draw), PAGE_SIZE);
  /** @type {Record<string, string>} */
  let typed = {};
  let request = {};
  /** @type {Api.Change | undefined} */
  let change;
  /** @type {string | undefined} */
  let failure;
  /** @type {'previewing' | 'applying' | undefined} */
  let busy;
  let outdated = false;
  let uncertain = false;
  let following = false;

  const fields = () => operation.fields?.(typed).filter((field) => field !== false) ?? [];

  /** @param {NonNullable<typeof busy>} state @param {() => Promise<void>} step */
  async function run(state, step) {
    if (busy) return;
    [busy, failure] = [state, undefined];
    draw();
    try {
      await step();
    } catch (thrown) {
      const error = asApiError(thrown);
      const effect = uncertain ? 'This try failed: ' : 'Nothing was changed: ';
      failure = thrown instanceof Mistyped ? thrown.message : (!uncertain && /nothing was/.test(error.message) ? '' : effect) + error.message;
      if (error.code === 'unauthenticated') refresh();
    }
    busy = undefined;
    draw();
    // Not the Apply button, or a second Enter would apply a plan that nobody has read.
    if (change && !failure) focus(dialog, 'h3');
    if (state === 'applying' && !dialog.open) report(requestId, outcome);
    void follow();
  }

  /** @param {FormData} form */
  const preview = (form) => run('previewing', async () => {
    const asked = typed;
    change = undefined;
    request = { ...fixed, ...await readAll(fields(), form) };
    const plan = await send(operation, request, { dryRun: true });
    if (asked === typed) change = plan;
  });

  /** @param {string} plan */
  const apply = (plan) => run('applying', async () => {
    try {
      change = await send(operation, request, { plan, requestId });
      uncertain = false;
      refresh();
    } catch (thrown) {
      const { code: kind } = asApiError(thrown);
      uncertain ||= ['outcome-unknown', 'unreachable', 'internal'].includes(kind);
      if (kind !== 'refused') throw thrown;
      const fresh = await send(operation, request, { dryRun: true });
      if (fresh.plan === plan) throw thrown;
      [change, outdated, uncertain] = [fresh, true, false];
    }
  });

  /** Keeps the result up to date while clients move, brokers take it, or its job runs. */
  async function follow() {
    if (following) return;
    following = true;
    for (let looks = 0; dialog.open && change?.applied && unsettled(change); looks++) {
      await new Promise((resolve) => setTimeout(resolve, FOLLOW_MS * Math.min(5, 1 + looks / 30)));
      /** @type {Api.Change | undefined} */
      const now = await call(`history/${change.id}`).catch(() => undefined);
      failure = now ? undefined : 'The change is applied, but cannot be followed just now';
      if (now) change = { ...change, clients: now.clients, pending: now.pending, job: now.job };
      draw();
    }
    following = false;
  }

  /** @returns {import('./outcomes.js').Outcome} */
  function outcome() {
    const reopen = () => {
      dismiss(requestId);
      showDialog(dialog);
      void follow();
    };
    if (busy) return { tone: 'info', text: `${title}: being applied…`, reopen };
    if (change?.applied) return { tone: 'good', text: [`${title}: applied as `, changeLink(change.id ?? 0), '.'], reopen };
    if (uncertain) return { tone: 'warn', text: `${title}: it may have been applied. Show it to try again, which is safe.`, reopen };
    return { tone: 'bad', text: [`${title}: `, prose(failure ?? 'not applied, since something else changed after the preview')], reopen };
  }

  /** @param {Event} event */
  function edited(event) {
    [typed, change, failure, outdated] = [formValues(event), undefined, undefined, false];
    draw();
  }

  /** @param {Event} event */
  function submitted(event) {
    event.preventDefault();
    void preview(formData(event));
  }

  /** Says which field stands for each flag that the API has named. */
  function flagNotes() {
    const said = [failure, ...change?.warnings ?? []].join(' ');
    return fields().flatMap((field) => field.flags ?? []).filter(({ flag }) => said.includes(flag)).map(({ flag, label }) => notice('plain', 'Here, ', code(flag), ` is “${label}”.`));
  }

  function draw() {
    const shown = change;
    const done = Boolean(shown?.applied);
    const refused = shown?.warnings?.some((warning) => warning.startsWith(CANNOT_APPLY));
    const links = done && shown && resultLinks(shown);
    patch(dialog, [
      h('header', {}, h('h2', { tabindex: -1 }, title), h('p', {}, explanation)),
      stack(
        !done && (fields().length > 0 || !shown) && h('form', { oninput: edited, onsubmit: submitted },
          h('fieldset', { class: 'fields', disabled: uncertain || busy === 'applying' },
            fields().map((field) => field.control), h('button', { class: !shown && 'primary', 'aria-disabled': Boolean(busy), 'data-key': 'preview' }, 'Preview'))),
        failure !== undefined && notice('bad', prose(failure)),
        stack(!done && flagNotes()),
        uncertain && notice('warn', 'The change may have been applied. It is safe to press Apply again here: it is applied only once. The history shows it too.'),
        shown && h('h3', { tabindex: -1 }, done ? ['Applied as ', changeLink(shown.id ?? 0)] : 'Preview: nothing has changed yet'),
        links ? h('p', {}, links) : shown?.summary && h('p', { class: 'muted' }, localised(`${shown.kind}: ${shown.summary}`)),
        outdated && !done && h('p', { class: 'notice warn', role: 'alert' },
          'Something else changed after the preview, so that plan was not applied. This is the plan now.'),
        shown && showPlan(shown)),
      h('footer', {},
        h('span', { role: 'status', class: 'muted' }, busy ? 'Working…' : done && shown && unsettled(shown) && 'Following it…'),
        button(done || uncertain || busy === 'applying' ? 'Close' : 'Cancel', () => dialog.close()),
        shown && !done && button('Apply', () => apply(shown.plan), { kind: 'primary', off: Boolean(busy) || refused })),
    ]);
    if (!dialog.open) redraw();
  }

  // Closing does not stop a change under way.
  dialog.addEventListener('close', () => busy === 'applying' && !dialog.open && report(requestId, outcome));
  showDialog(dialog);
  draw();
  if (fields().length > 0) focus(dialog, 'input, select');
  else void preview(new FormData());
}
