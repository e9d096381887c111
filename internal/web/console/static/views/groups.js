import { openCreateGroup } from '../actions/groups.js';
import { href, parameter } from '../address.js';
import { groupTable } from '../backlog.js';
import { h, submitting } from '../dom.js';
import { attached, watch } from '../feed.js';
import { count, number } from '../format.js';
import { action, card, field, filter, filterChoice, filters, heading, loaded, matching, unanswered, uncounted } from '../parts.js';
import { tidy } from '../typed.js';
import { brokerNames } from './brokers.js';

/** @returns {import('../feed.js').Feed<Api.Groups>} */
export const watchGroups = () => watch('groups?sort=lagSeconds', { everyMs: 5000 });

/** An account that may not list groups may still see its own. */
export function openByName() {
  const onsubmit = submitting(({ name }) => location.assign(href('group', { name: tidy(name) })));
  return h('form', { class: 'filters', 'data-key': 'by-name', onsubmit }, field('Group name', { name: 'name', required: true }), h('button', { class: 'primary' }, 'Open'));
}

export function groupsView() {
  const groups = groupTable({ label: 'Groups' });

  return () => {
    const feed = watchGroups();
    const [isNamed, isOn, topic, state] = [matching('search'), matching('topic'), parameter('topic'), parameter('state')];
    const matches = (/** @type {Api.GroupSummary} */ group) => isNamed(group.name) && (!topic || group.topics.some(isOn)) && (!state || (state === 'online') === (group.members > 0));
    const subtitle = attached() ? 'The one that is furthest behind comes first.' : 'No broker is attached, so there is no lag to see.';
    if (feed.error?.code === 'forbidden') return [heading('Groups', null), loaded(feed, () => null), openByName()];
    const brokers = brokerNames();
    return [
      heading('Groups', subtitle, action('Create', () => openCreateGroup(brokers), { kind: 'primary' })),
      filters('oninput',
        filter('Search groups', 'search', { type: 'search' }), filter('On topic', 'topic'),
        filterChoice('Members', 'state', [['', 'Any'], ['online', 'Online'], ['offline', 'Offline']])),
      loaded(feed, (data) => {
        const found = data.groups.filter(matches);
        const total = (found.length < data.groups.length ? `${number(found.length)} of ` : '') + count(data.groups.length, 'group');
        return [unanswered(data.unreachableNodes), uncounted(data.uncountedBrokers), card('Groups', groups(found, data.groups.length > 0), h('span', { role: 'status' }, total))];
      }),
    ];
  };
}
