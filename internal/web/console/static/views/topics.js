import { accessText, openCreateTopic } from '../actions/topics.js';
import { parameter } from '../address.js';
import { h } from '../dom.js';
import { attached, watch } from '../feed.js';
import { count, number } from '../format.js';
import { action, badge, card, filter, filterChoice, filters, heading, known, loaded, matching, topicLink, when } from '../parts.js';
import { table } from '../table.js';
import { brokerNames } from './brokers.js';

const READ_AND_WRITE = 6;

/** The columns of a topic on one broker name. @type {import('../table.js').Column<Api.Topic>[]} */
export const TOPIC_COLUMNS = [
  { title: 'Broker', sortBy: (topic) => topic.broker, cell: (topic) => topic.broker },
  { title: 'Read queues', numeric: true, sortBy: (topic) => topic.readQueues, cell: (topic) => number(topic.readQueues) },
  { title: 'Write queues', numeric: true, cell: (topic) => number(topic.writeQueues) },
  { title: 'Access', cell: ({ perm }) => ((perm & READ_AND_WRITE) === READ_AND_WRITE ? accessText(perm) : badge('warn', accessText(perm))) },
  { title: 'Attributes', cell: (topic) => [...(topic.order ? ['ordered'] : []), ...Object.entries(topic.attributes ?? {}).map((pair) => pair.join('='))].join(', ') },
  { title: 'Groups', numeric: true, sortBy: (topic) => topic.groupCount, cell: (topic) => number(topic.groupCount) },
  { title: 'Messages', numeric: true, shown: attached, sortBy: (topic) => topic.messages ?? undefined, cell: (topic) => known(topic.messages) },
  { title: 'Last message', shown: attached, sortBy: (topic) => Date.parse(topic.lastMessage ?? '') || 0, cell: (topic) => when(topic.lastMessage) },
];

export function topicsView() {
  const topics = table({
    label: 'Topics', none: 'There are no topics yet.',
    key: (/** @type {Api.Topic} */ topic) => `${topic.name} ${topic.broker}`,
    columns: [{ title: 'Topic', sortBy: (topic) => topic.name, cell: (topic) => topicLink(topic.name) }, ...TOPIC_COLUMNS],
  });

  return () => {
    /** @type {import('../feed.js').Feed<Api.Topics>} */
    const feed = watch('topics', { everyMs: 5000 });
    const [isNamed, brokers] = [matching('search'), brokerNames()];
    return [
      heading('Topics', 'One line for each topic on each broker name.', action('Create', () => openCreateTopic(brokers), { kind: 'primary' })),
      filters('oninput', filter('Search topics', 'search', { type: 'search' }), filterChoice('Retries and dead letters', 'own', [['', 'Left out'], ['shown', 'Shown']])),
      loaded(feed, (data) => {
        const found = data.topics.filter(({ name }) => isNamed(name) && (parameter('own') || !/^%(RETRY|DLQ)%/.test(name)));
        return card('Topics', topics(found, data.topics.length > 0), h('span', { role: 'status' }, count(new Set(found.map((topic) => topic.name)).size, 'topic')));
      }),
    ];
  };
}
