import { parameter } from '../address.js';
import { asApiError, call, LONGEST_TIMEOUT_MS, withQuery } from '../api.js';
import { openChange } from '../dialog.js';
import { h, save } from '../dom.js';
import { redraw } from '../feed.js';
import * as form from '../form.js';
import { action, button, card, code, filterChoice, filters, heading, notice, prose, stack } from '../parts.js';
import { brokerNames } from './brokers.js';

const TABLES = [['', 'All'], ['topics,groups', 'Topics and groups'], ['topics', 'Topics'], ['groups', 'Groups'], ['offsets', 'Offsets'], ['topics,groups,offsets', 'Topics, groups and offsets, of running groups too']];

/** @param {File[]} files */
function upload(files) {
  const body = new FormData();
  for (const file of files) body.append('file', file);
  return { upload: body };
}

/** @param {string[]} brokers */
const openImport = (brokers) => openChange({
  title: 'Import a broker’s files', explanation: 'What the files hold replaces what is stored, all or nothing.', path: 'import', method: 'POST',
  fields: () => [
    form.files('Files', true, upload),
    brokers.length > 1 && form.select('Broker', [...brokers.map((name) => [name]), ['*', 'All']], (broker) => (broker === '*' ? { allBrokers: true } : { broker }), '--all-brokers'),
    form.select('Tables', TABLES, (only) => ({ only }), '--only'),
  ],
});

export function filesView() {
  let outcome = '';
  /** @type {Api.Export['files']} */
  let exported = [];

  /** @param {string | undefined} broker */
  async function read(broker) {
    [outcome, exported] = ['Reading…', []];
    redraw();
    try {
      /** @type {Api.Export} */
      const reply = await call(withQuery('export', { broker, only: parameter('only') }), { timeoutMs: LONGEST_TIMEOUT_MS });
      [outcome, exported] = [`These are of one moment${broker ? `, and of ${broker}` : ''}.`, reply.files];
    } catch (error) {
      outcome = `Not exported: ${asApiError(error).message}`;
    }
    redraw();
  }

  return () => {
    const brokers = brokerNames();
    return [
      heading('Files', 'Topics, groups and offsets, in the files that a broker keeps them in.'),
      card('Import', h('p', {}, 'Takes ', code('topics.json'), ', ', code('subscriptionGroup.json'), ' and ', code('consumerOffset.json'), ', their ', code('.bak'), ' files, or the output of ',
        code('mqadmin exportMetadata'), '. A running group keeps its offsets unless you choose otherwise.'), action('Import', () => openImport(brokers), { kind: 'primary' })),
      card('Export', stack(
        filters('oninput', brokers.length > 1 && filterChoice('Broker', 'broker', brokers.map((name) => [name])), filterChoice('Tables', 'only', TABLES.slice(0, -1)),
          button('Export', () => read(parameter('broker') || brokers[0]))),
        h('div', { role: 'status' }, outcome && notice('plain', prose(outcome))),
        h('div', { class: 'actions' }, exported.map((file) => button(`Save ${file.name}`, () => save(file.name, file.content)))))),
    ];
  };
}
