// The one way in which the console changes anything: preview, then apply that plan.

import { asApiError, call } from './api.js';
import { focus, formValues, h, patch, submitting } from './dom.js';
import { refresh } from './feed.js';
import { sentence } from './format.js';
import { button, changeLink, notice } from './parts.js';
import { planView } from './plan.js';

/** @import { Child } from './dom.js' */

/** A little over the API's longest limit, whose own failure says more. */
const CHANGE_TIMEOUT_MS = 310_000;

/** crypto.randomUUID is missing on plain HTTP. */
const newRequestId = () => `console-${crypto.getRandomValues(new BigUint64Array(2)).join('-')}`;

/**
 * Without fields, the preview starts at once.
 * @param {object} operation
 * @param {string} operation.title
 * @param {string} operation.explanation
 * @param {string} operation.path
 * @param {(values: Record<string, string>) => Child} [operation.fields]
 * @param {(values: Record<string, string>) => object} operation.request
 */
export function openChange({ title, explanation, path, fields, request }) {
  // One id for the dialog's life: however often Apply is pressed, a request applies once.
  const requestId = newRequestId();
  const dialog = h('dialog', { 'aria-label': title });
  const showPlan = planView(8, draw);
  /** @type {Record<string, string>} */
  let values = {};
  /** @type {Api.Change | undefined} */
  let change;
  /** @type {Child} */
  let failure;
  let busy = false;
  let outdated = false;
  let uncertain = false;

  /** @param {object} options @returns {Promise<Api.Change>} */
  const send = (options) => call(path, { body: { ...request(values), ...options }, timeoutMs: CHANGE_TIMEOUT_MS });

  /** @param {() => Promise<void>} step */
  async function run(step) {
    if (busy) return;
    busy = true;
    failure = undefined;
    draw();
    try {
      await step();
    } catch (thrown) {
      const error = asApiError(thrown);
      failure = `${uncertain ? 'This try failed' : 'Nothing was changed'}: ${sentence(error.message)}`;
      if (error.code === 'unauthenticated') refresh();
    }
    busy = false;
    draw();
    // Not the Apply button, or a second Enter would apply a plan that nobody has read.
    if (change && !failure) focus(dialog, 'h3');
  }

  const preview = () => run(async () => {
    const asked = values;
    change = undefined;
    const plan = await send({ dryRun: true });
    if (asked === values) change = plan;
  });

  /** @param {string} plan */
  const apply = (plan) => run(async () => {
    try {
      change = await send({ plan, requestId });
      uncertain = false;
      refresh();
    } catch (thrown) {
      const { code } = asApiError(thrown);
      uncertain ||= ['outcome-unknown', 'unreachable', 'internal'].includes(code);
      if (code !== 'refused') throw thrown;
      const fresh = await send({ dryRun: true });
      if (fresh.plan === plan) throw thrown;
      [change, outdated, uncertain] = [fresh, true, false];
    }
  });

  /** @param {Event} event */
  function edited(event) {
    [values, change, failure, outdated] = [formValues(event), undefined, undefined, false];
    draw();
  }

  function draw() {
    const shown = change;
    const done = Boolean(shown?.applied);
    const previewAgain = submitting((given) => {
      if (busy) return;
      values = given;
      void preview();
    });
    patch(dialog, [
      h('header', {}, h('h2', { tabindex: -1 }, title), h('p', {}, explanation)),
      h('div', { class: 'stack' },
        !done && (fields || !shown) && h('form', { oninput: edited, onsubmit: previewAgain },
          h('fieldset', { disabled: uncertain || (busy && Boolean(shown)) },
            fields?.(values), h('button', { class: !shown && 'primary', 'aria-disabled': busy }, 'Preview'))),
        failure !== undefined && notice('bad', failure),
        uncertain && notice('warn', 'The change may have been applied. It is safe to press Apply again here: it is applied only once. The history shows it too.'),
        shown && h('h3', { tabindex: -1 }, done ? ['Applied as ', changeLink(shown.id ?? 0)] : 'Preview: nothing has changed yet'),
        outdated && !done && h('p', { class: 'notice warn', role: 'alert' },
          'Something else changed after the preview, so that plan was not applied. This is the plan now.'),
        shown && showPlan(shown)),
      h('footer', {},
        h('span', { role: 'status', class: 'muted' }, busy && 'Working…'),
        button(done || uncertain ? 'Close' : 'Cancel', () => dialog.close(), { off: busy && Boolean(shown) }),
        shown && !done && button('Apply', () => apply(shown.plan), { kind: 'primary', off: busy })),
    ]);
  }

  // Closing would not stop a change under way, only hide its outcome.
  dialog.addEventListener('cancel', (event) => busy && change && event.preventDefault());
  dialog.addEventListener('close', () => dialog.remove());
  document.body.append(dialog);
  draw();
  dialog.showModal();
  if (fields) focus(dialog, 'input, select');
  else void preview();
}
