import { asApiError, call, SLOW_TIMEOUT_MS } from '../api.js';
import { newDialog, showDialog } from '../dialog.js';
import { h, patch } from '../dom.js';
import { refresh } from '../feed.js';
import { jobTitle } from '../job.js';
import { button, notice, prose, stack } from '../parts.js';

/** @type {Record<string, string>} */
const EFFECTS = {
  redrive: 'What it has sent stays sent, and a later redrive leaves that out.',
  clone: 'The target keeps its offsets, and gets no more of the source’s retries.',
  handover: 'A handover that is under way is rolled back. After one, only the forwarding of retries stops.',
  shrink: 'The write count stays low. To raise it again, undo the change.',
  'add-broker': 'What has not reached the broker is withdrawn.',
  'drain-broker': 'The broker’s topics are opened to producers again.',
};

/** A cancel has no plan, and the job's page shows how it ends. @param {Api.Job} job */
export function openCancel(job) {
  const title = `Cancel job ${job.id}`;
  const dialog = newDialog(title);
  /** @param {string} [failure] */
  const draw = (failure) => patch(dialog, [
    h('header', {}, h('h2', {}, title), h('p', {}, jobTitle(job))),
    stack(h('p', {}, 'It ends after its present step. ', EFFECTS[job.kind]), failure && notice('bad', prose(failure))),
    h('footer', {}, h('span'), button('Keep it', () => dialog.close()), button('Cancel the job', cancel, { kind: 'primary' })),
  ]);

  async function cancel() {
    try {
      await call('jobs/cancel', { body: { id: job.id }, timeoutMs: SLOW_TIMEOUT_MS });
      dialog.close();
    } catch (error) {
      draw(asApiError(error).message);
    }
    refresh();
  }

  draw();
  showDialog(dialog);
}
