import { h, submitting } from '../dom.js';
import { watch } from '../feed.js';
import { abridge, count, number } from '../format.js';
import { badge, behind, card, choice, field, filters, groupLink, heading, href, loaded, muted, notice, totalLag, unanswered } from '../parts.js';
import { table } from '../table.js';

/** @param {Api.GroupSummary} group */
function knownLag(group) {
  const lag = group.lag ?? group.lagAtLeast;
  return lag == null ? undefined : BigInt(lag);
}

/** An account that may not list groups may still see its own. */
function openByName() {
  const onsubmit = submitting(({ name }) => location.assign(href('group', { name: name.trim() })));
  return h('form', { class: 'filters', 'data-key': 'by-name', onsubmit }, field('Group name', { name: 'name', required: true }), h('button', { class: 'primary' }, 'Open'));
}

/** @param {URLSearchParams} parameters */
export function groupsView(parameters) {
  const groups = table({
    label: 'Groups', none: 'There are no groups yet. One appears with its first consumer or offset.',
    key: (/** @type {Api.GroupSummary} */ group) => group.name,
    columns: [
      { title: 'Group', sortBy: (group) => group.name, cell: (group) => groupLink(group.name) },
      { title: 'Topics', cell: (group) => abridge(group.topics) },
      { title: 'Members', numeric: true, sortBy: (group) => group.members, cell: (group) => (group.members > 0 ? badge('good', `${number(group.members)} online`) : muted('offline')) },
      { title: 'Lag', numeric: true, sortBy: knownLag, cell: totalLag },
      { title: 'Behind', numeric: true, sortBy: (group) => group.lagSeconds ?? group.lagSecondsAtLeast ?? undefined, cell: behind },
    ],
  });

  return () => {
    /** @type {import('../feed.js').Feed<Api.Groups>} */
    const feed = watch('groups', 5000);
    const [search, topic, state] = ['search', 'topic', 'state'].map((name) => parameters.get(name) ?? '');
    const matches = (/** @type {Api.GroupSummary} */ group) => group.name.toLowerCase().includes(search.toLowerCase())
      && (!topic || group.topics.includes(topic)) && (!state || (state === 'online') === (group.members > 0));
    return [
      heading('Groups', 'Lag is known only where an attached broker gives the ends of the queues.'),
      feed.error?.code === 'forbidden' ? openByName() : filters('groups', parameters, 'oninput',
        field('Search groups', { name: 'search', type: 'search', value: search }),
        field('On topic', { name: 'topic', value: topic, placeholder: 'Any' }),
        choice('Members', 'state', [['', 'Any'], ['online', 'Online'], ['offline', 'Offline']], state)),
      loaded(feed, (data) => {
        const found = data.groups.filter(matches);
        const total = (found.length < data.groups.length ? `${number(found.length)} of ` : '') + count(data.groups.length, 'group');
        const uncounted = data.uncountedBrokers ? notice('warn', `The figures of broker ${abridge(data.uncountedBrokers)} are unknown.`) : null;
        return [unanswered(data.unreachableNodes), uncounted, card('Groups', groups(found, search + topic + state), h('span', { role: 'status' }, total))];
      }),
    ];
  };
}
