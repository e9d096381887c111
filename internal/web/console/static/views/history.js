import { withQuery } from '../api.js';
import { h } from '../dom.js';
import { watch } from '../feed.js';
import { count, dateTime, extent } from '../format.js';
import { badge, card, changeLink, choice, field, filters, heading, loaded, muted } from '../parts.js';
import { table } from '../table.js';

const KINDS = [
  'clone', 'reset', 'undo', 'import', 'restore-checkpoint', 'restore-backup', 'put-topic', 'delete-topic', 'put-group', 'delete-group',
  'setting', 'drift-repair', 'drift-accept', 'forget-broker', 'tool-commit', 'observed', 'clamp', 'rewind',
];

/** @param {URLSearchParams} parameters */
export function historyView(parameters) {
  const records = table({
    label: 'Changes', none: 'No change has been recorded.',
    key: (/** @type {Api.Record} */ record) => String(record.id),
    columns: [
      { title: 'Change', cell: (record) => changeLink(record.id ?? 0) },
      { title: 'Local time', cell: (record) => record.time && h('time', { datetime: record.time }, dateTime(record.time)) },
      { title: 'Kind', cell: (record) => badge(['rewind', 'clamp', 'observed'].includes(record.kind) ? 'warn' : 'plain', record.kind) },
      { title: 'Summary', cell: (record) => record.summary },
      { title: 'Extent', cell: (record) => extent(record.totals) },
      { title: 'By', cell: (record) => [record.actor, ' ', muted(record.address)] },
    ],
  });

  return () => {
    const [group, topic, actor, kind, limit] = ['group', 'topic', 'actor', 'kind', 'limit'].map((name) => parameters.get(name) ?? '');
    /** @type {import('../feed.js').Feed<Api.History>} */
    const feed = watch(withQuery('history', { group, topic, actor, kind, limit }), 5000);
    return [
      heading('History', 'Open a change to see its values before and after, or to undo it.'),
      filters('history', parameters, 'onsubmit',
        field('Group', { name: 'group', value: group, placeholder: 'Any' }),
        field('Topic', { name: 'topic', value: topic, placeholder: 'Any' }),
        field('By', { name: 'actor', value: actor, placeholder: 'Anyone' }),
        choice('Kind', 'kind', [['', 'Any'], ...KINDS.map((name) => [name])], kind),
        choice('Show', 'limit', [['', 'Newest 100'], ['1000', 'Newest 1,000'], ['0', 'All']], limit),
        h('button', {}, 'Filter')),
      loaded(feed, (data) => card('Changes', records(data.records, group + topic + actor + kind),
        h('span', { role: 'status' }, count(data.records.length, 'change'), data.more && '; older ones match too'))),
    ];
  };
}
