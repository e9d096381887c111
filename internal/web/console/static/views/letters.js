import { openRedrive } from '../actions/groups.js';
import { parameter } from '../address.js';
import { groupPath, LONGEST_TIMEOUT_MS, withQuery } from '../api.js';
import { h } from '../dom.js';
import { watch } from '../feed.js';
import { count, number, visible } from '../format.js';
import { action, badge, card, code, filter, filterChoice, filters, groupLink, heading, known, link, loaded, messageLink, notice, prose, stack, uncounted, when } from '../parts.js';
import { given, period, periodFilters } from '../selection.js';
import { table } from '../table.js';

/** @import { Feed } from '../feed.js' */

export function deadLettersView() {
  const groups = table({
    label: 'Groups with dead letters', none: 'No group is known to have dead letters.',
    key: (/** @type {Api.DeadLetterCount} */ g) => g.group,
    columns: [
      { title: 'Group', sortBy: (g) => g.group, cell: (g) => link(g.group, 'letters', { group: g.group }) },
      { title: 'Not redriven', numeric: true, sortBy: (g) => g.waiting ?? undefined, cell: (g) => known(g.waiting) },
      { title: 'On the brokers', numeric: true, sortBy: (g) => g.held ?? undefined, cell: (g) => known(g.held) },
    ],
  });

  return () => {
    /** @type {Feed<Api.DeadLetterGroups>} */
    const feed = watch('dead-letters', { everyMs: 10_000, timeoutMs: 20_000 });
    return [
      heading('Dead letters', 'Messages that a group has given up on, or that were parked.'),
      loaded(feed, (data) => [uncounted(data.uncountedBrokers), card('Groups', groups([...data.groups].sort((a, b) => (b.waiting ?? 0) - (a.waiting ?? 0))))]),
    ];
  };
}

export function lettersView() {
  const group = parameter('group');
  const readPeriod = period();
  const letters = table({
    label: 'Dead letters', none: 'No dead letter waits.',
    key: (/** @type {Api.DeadLetter} */ l) => `${l.broker} ${l.offset}`,
    columns: [
      { title: 'Time', sortBy: (l) => Date.parse(l.storeTime), cell: (l) => [when(l.storeTime), ' ', l.redriven && badge('plain', 'redriven')] },
      { title: 'Message', cell: (l) => messageLink(l, code(visible(l.messageId))) },
      { title: 'Topic', sortBy: (l) => l.originTopic, cell: (l) => l.originTopic },
      { title: 'Keys', cell: (l) => code(visible(l.keys?.join(' ') ?? '')) },
      { title: 'Tags', cell: (l) => code(visible(l.tags ?? '')) },
      { title: 'Attempts', numeric: true, cell: (l) => l.reconsumeTimes },
      { title: 'Broker', sortBy: (l) => l.broker, cell: (l) => l.broker },
    ],
  });

  /** @param {Api.DeadLetters} list @param {boolean} filtered */
  const show = (list, filtered) => card('Oldest first', stack(
    list.missed?.map((note) => notice('warn', `Those on ${note.broker} are missing: `, prose(note.reason))),
    letters(list.letters, filtered),
    list.more && notice('plain', `Later ones match too, beyond these ${number(list.letters.length)}. A redrive covers them all.`),
  ), list.held != null && h('span', { role: 'status' }, `${count(list.held, 'dead letter')}, of which ${number(list.waiting ?? 0)} not redriven`));

  return () => {
    const { mistake, ...times } = readPeriod();
    const selection = given({ ...times, topic: parameter('topic'), key: parameter('key'), broker: parameter('broker') });
    const path = withQuery(`${groupPath(group)}/dead-letters`, { ...selection, all: parameter('all'), limit: parameter('limit') });
    return [
      heading(`Dead letters of ${group}`, ['Back to ', groupLink(group)], !mistake && action('Redrive', () => openRedrive(group, selection), { kind: 'primary' })),
      filters('onsubmit', filter('Key or id', 'key'), filter('First sent to', 'topic'), filter('Broker', 'broker'), periodFilters(),
        filterChoice('Redriven ones', 'all', [['', 'Left out'], ['true', 'Shown']]),
        filterChoice('Show', 'limit', [['', 'Oldest 100'], ['1000', 'Oldest 1,000'], ['10000', 'Oldest 10,000']]), h('button', {}, 'Filter')),
      mistake ? notice('bad', mistake)
        : loaded(watch(path, { everyMs: 10_000, timeoutMs: LONGEST_TIMEOUT_MS }), (/** @type {Api.DeadLetters} */ list) => show(list, Object.keys(selection).length > 0)),
    ];
  };
}
