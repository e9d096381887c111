import { h } from '../dom.js';
import { watch } from '../feed.js';
import { count } from '../format.js';
import { badge, card, field, filters, heading, href, loaded } from '../parts.js';
import { table } from '../table.js';

const READABLE = 4;
const WRITABLE = 2;

/** @param {Api.Topic} topic */
function access({ perm }) {
  if (perm & READABLE && perm & WRITABLE) return 'read, write';
  if (perm & READABLE) return badge('warn', 'read only');
  return perm & WRITABLE ? badge('warn', 'write only') : badge('bad', 'closed');
}

/** @param {URLSearchParams} parameters */
export function topicsView(parameters) {
  const topics = table({
    label: 'Topics', none: 'There are no topics yet. gantryctl topic create makes one.',
    key: (/** @type {Api.Topic} */ topic) => `${topic.name} ${topic.broker}`,
    columns: [
      { title: 'Topic', sortBy: (topic) => topic.name, cell: (topic) => h('strong', {}, topic.name) },
      { title: 'Broker', sortBy: (topic) => topic.broker, cell: (topic) => topic.broker },
      { title: 'Read queues', numeric: true, sortBy: (topic) => topic.readQueues, cell: (topic) => topic.readQueues },
      { title: 'Write queues', numeric: true, cell: (topic) => topic.writeQueues },
      { title: 'Access', cell: access },
      { title: 'Attributes', cell: (topic) => [...(topic.order ? ['ordered'] : []), ...Object.entries(topic.attributes ?? {}).map((pair) => pair.join('='))].join(', ') },
      {
        title: 'See',
        cell: ({ name }) => [
          h('a', { href: href('groups', { topic: name }), 'aria-label': `Groups on ${name}` }, 'Groups'), ' · ',
          h('a', { href: href('history', { topic: name }), 'aria-label': `History of ${name}` }, 'History'),
        ],
      },
    ],
  });

  return () => {
    /** @type {import('../feed.js').Feed<Api.Topics>} */
    const feed = watch('topics', 5000);
    const search = parameters.get('search') ?? '';
    return [
      heading('Topics', 'One line for each topic on each broker name.'),
      filters('topics', parameters, 'oninput', field('Search topics', { name: 'search', type: 'search', value: search })),
      loaded(feed, (data) => {
        const found = data.topics.filter((topic) => topic.name.toLowerCase().includes(search.toLowerCase()));
        return card('Topics', topics(found, search), h('span', { role: 'status' }, count(new Set(found.map((topic) => topic.name)).size, 'topic')));
      }),
    ];
  };
}
