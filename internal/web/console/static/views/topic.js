import { openDeleteTopic, openUpdateTopic } from '../actions/topics.js';
import { inAddress, parameter } from '../address.js';
import { topicPath } from '../api.js';
import { MEMBERS_COLUMN } from '../backlog.js';
import { disagreementNotice } from '../config.js';
import { attached, watch } from '../feed.js';
import { number } from '../format.js';
import { jobLink, jobReport } from '../job.js';
import { action, badge, card, empty, groupLink, heading, known, link, loaded, messageLink, muted, stack, when } from '../parts.js';
import { deliveryTable } from '../plan.js';
import { amount, table } from '../table.js';
import { TOPIC_COLUMNS } from './topics.js';

export function topicView() {
  const name = parameter('name');
  const pending = deliveryTable(inAddress('pending'));
  const settings = table({ label: 'Settings', place: inAddress('settings'), key: (/** @type {Api.Topic} */ topic) => topic.broker, columns: TOPIC_COLUMNS });
  const groups = table({
    label: 'Groups', none: 'No group has offsets on it.', pageSize: 20, place: inAddress('groups'),
    key: (/** @type {Api.TopicReader} */ group) => group.name,
    columns: [
      { title: 'Group', sortBy: (group) => group.name, cell: (group) => groupLink(group.name) },
      MEMBERS_COLUMN,
      { title: 'Lag here', numeric: true, shown: attached, sortBy: (group) => amount(group.lag), cell: (group) => known(group.lag) },
    ],
  });
  const held = (/** @type {Api.QueueRange} */ queue) => BigInt(queue.end) - BigInt(queue.start);
  const queues = table({
    label: 'Queues', none: 'Its queues have yet to be read.', pageSize: 32, place: inAddress('queues'),
    key: (/** @type {Api.QueueRange} */ queue) => `${queue.broker} ${queue.queue}`,
    columns: [
      { title: 'Broker', sortBy: (queue) => queue.broker, cell: (queue) => queue.broker },
      { title: 'Queue', numeric: true, cell: (queue) => [!queue.written && badge('warn', 'not written'), ' ', queue.queue] },
      { title: 'Start', numeric: true, cell: (queue) => (held(queue) > 0n ? messageLink({ ...queue, offset: queue.start }) : number(queue.start)) },
      { title: 'End', numeric: true, cell: (queue) => number(queue.end) },
      { title: 'Messages', numeric: true, sortBy: held, cell: (queue) => number(held(queue)) },
      { title: 'Last message', cell: (queue) => (held(queue) > 0n ? messageLink({ ...queue, offset: String(BigInt(queue.end) - 1n) }, queue.lastMessage ? when(queue.lastMessage) : 'show') : muted('none')) },
    ],
  });

  /** @param {Api.TopicDescription} topic */
  const show = (topic) => [
    stack(topic.differences?.map(disagreementNotice)),
    stack(topic.jobs?.map((job) => card(`Fewer queues, as job ${job.id}`, jobReport(job), jobLink(job)))),
    topic.pending?.length ? card('Pending changes', pending(topic.pending)) : null,
    card('Groups', groups([...topic.groups].sort((a, b) => Number(b.lag ?? 0) - Number(a.lag ?? 0)))),
    card('Queues', attached() ? queues(topic.queues) : empty('No broker is attached, so its queues hold no messages.')),
    card('Settings', settings(topic.brokers)),
  ];

  return () => {
    /** @type {import('../feed.js').Feed<Api.TopicDescription>} */
    const feed = watch(topicPath(name));
    const { data } = feed;
    return [
      heading(name, ['Topic · ', link('its history', 'history', { topic: name })],
        data && [action('Delete', () => openDeleteTopic(data)), action('Change', () => openUpdateTopic(data), { kind: 'primary' })]),
      loaded(feed, show),
    ];
  };
}
