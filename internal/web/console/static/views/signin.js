import { asApiError, call, setAccount } from '../api.js';
import { h, submitting } from '../dom.js';
import { redraw } from '../feed.js';
import { sentence } from '../format.js';
import { field, muted, notice } from '../parts.js';

/** @param {string | undefined} failure why the last session ended @param {() => void} signedIn */
export function signInView(failure, signedIn) {
  const onsubmit = submitting(async ({ accessKey, secretKey }) => {
    const by = { accessKey: accessKey.trim(), secretKey };
    try {
      await call('cluster', { by });
    } catch (thrown) {
      const error = asApiError(thrown);
      failure = error.code === 'unauthenticated' ? 'The access key or the secret key is wrong.' : `Not signed in: ${sentence(error.message)}`;
      redraw();
      return;
    }
    setAccount(by);
    signedIn();
  });

  return () => h('main', { class: 'signin' }, h('form', { class: 'card stack', onsubmit },
    h('img', { src: 'logo.svg', alt: '', width: 40, height: 40 }),
    h('h1', { tabindex: -1 }, 'Sign in'),
    field('Access key', { name: 'accessKey', required: true, autocomplete: 'username' }),
    field('Secret key', { name: 'secretKey', required: true, type: 'password', autocomplete: 'current-password' }),
    failure && notice('bad', failure),
    h('button', { class: 'primary' }, 'Sign in'),
    muted('The secret is kept in this tab until you sign out or close it.')));
}
