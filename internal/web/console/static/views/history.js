import { parameter } from '../address.js';
import { withQuery } from '../api.js';
import { h } from '../dom.js';
import { watch } from '../feed.js';
import { count, extent, localised } from '../format.js';
import { badge, card, changeLink, filter, filterChoice, filters, heading, loaded, muted, notice, when } from '../parts.js';
import { given, period, periodFilters } from '../selection.js';
import { table } from '../table.js';

/** Those that no operator asked for. */
const UNASKED = ['rewind', 'forward', 'clamp', 'observed'];
const KINDS = [
  'clone', 'reset', 'skip', 'redrive', 'pause', 'resume', 'handover', 'cancel-job', 'undo', 'import', 'restore-checkpoint', 'restore-backup', 'put-topic', 'delete-topic',
  'put-group', 'delete-group', 'add-broker', 'drain-broker', 'forget-broker', 'setting', 'drift-repair', 'drift-accept', 'tool-commit', ...UNASKED,
].sort();

/** @param {string} kind @returns {import('../parts.js').Tone} */
export const kindTone = (kind) => (UNASKED.includes(kind) ? 'warn' : 'info');

export function historyView() {
  const readPeriod = period();
  const records = table({
    label: 'Changes', none: 'No change has been recorded.',
    key: (/** @type {Api.Record} */ record) => String(record.id), tone: (record) => (record.undoneBy ? 'undone' : undefined),
    columns: [
      { title: 'Change', cell: (record) => changeLink(record.id ?? 0) },
      { title: 'Time', sortBy: (record) => record.id, cell: (record) => when(record.time) },
      { title: 'Kind', sortBy: (record) => record.kind, cell: (record) => badge(kindTone(record.kind), record.kind) },
      { title: 'Summary', cell: (record) => [h('span', {}, localised(record.summary)), record.undoneBy && [' ', badge('plain', 'undone'), ' by ', changeLink(record.undoneBy)]] },
      { title: 'Extent', cell: (record) => extent(record.totals) },
      { title: 'By', sortBy: (record) => record.actor, cell: (record) => [record.actor, ' ', muted(record.address)] },
    ],
  });

  return () => {
    const { mistake, ...times } = readPeriod();
    const selection = given({ ...times, ...Object.fromEntries(['group', 'topic', 'actor', 'kind'].map((name) => [name, parameter(name)])) });
    /** @param {Api.History} data */
    const show = (data) => card('Changes', records(data.records, Object.keys(selection).length > 0),
      h('span', { role: 'status' }, count(data.records.length, 'change'), data.more && '; older ones match too'));
    return [
      heading('History', 'Open a change to see its values before and after, or to undo it. A filter matches any part of a name.'),
      filters('onsubmit', filter('Group', 'group'), filter('Topic', 'topic'), filter('By', 'actor', { placeholder: 'Anyone' }), periodFilters(),
        filterChoice('Kind', 'kind', [['', 'Any'], ...KINDS.map((name) => [name])]),
        filterChoice('Show', 'limit', [['', 'Newest 100'], ['1000', 'Newest 1,000'], ['0', 'All']]), h('button', {}, 'Filter')),
      mistake ? notice('bad', mistake) : loaded(watch(withQuery('history', { ...selection, limit: parameter('limit'), partial: true, sources: true }), { everyMs: 5000 }), show),
    ];
  };
}
