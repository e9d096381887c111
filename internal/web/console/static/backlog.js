// The table of groups, and how a group's pace reads.

import { age, abridge, number } from './format.js';
import { attached } from './feed.js';
import { badge, behind, groupLink, known, link, muted, totalLag } from './parts.js';
import { pauseText } from './plan.js';
import { amount, table } from './table.js';

/** @param {Api.GroupSummary | Api.Group} group */
export const secondsBehind = (group) => group.lagSeconds ?? group.lagSecondsAtLeast ?? undefined;

/** @param {Api.GroupSummary | Api.Group} group */
export function catchUp({ consumeRate, catchUpSeconds }) {
  if (consumeRate == null) return muted('unknown');
  if (catchUpSeconds == null) return 'never';
  return catchUpSeconds > 0 ? `in ${age(catchUpSeconds)}` : 'keeps up';
}

/** @param {Api.GroupSummary | Api.Group} group */
export const deadLetters = ({ name, deadLetters: waiting }) => (waiting ? link(number(waiting), 'letters', { group: name }) : known(waiting));

/** @param {Api.GroupSummary} group */
function topics(group) {
  if (group.liteTopic) return `lite topics of ${group.liteTopic}`;
  return abridge(group.topics.filter((topic) => !topic.startsWith('%'))) || muted('unknown');
}

/** @type {import('./table.js').Column<{members: number}>} */
export const MEMBERS_COLUMN = { title: 'Members', numeric: true, sortBy: (group) => group.members, cell: (group) => (group.members > 0 ? `${number(group.members)} online` : muted('offline')) };

/** @param {{label: string, pageSize?: number}} options */
export function groupTable(options) {
  return table({
    ...options, none: 'There are no groups yet. One appears with its first consumer or offset.',
    key: (/** @type {Api.GroupSummary} */ group) => group.name,
    columns: [
      { title: 'Group', sortBy: (group) => group.name, cell: (group) => [groupLink(group.name), ' ', group.paused && badge('plain', pauseText(group.paused))] },
      { title: 'Topics', cell: topics },
      MEMBERS_COLUMN,
      { title: 'Behind', numeric: true, shown: attached, sortBy: secondsBehind, cell: behind },
      { title: 'Lag', numeric: true, shown: attached, sortBy: (group) => amount(group.lag ?? group.lagAtLeast), cell: totalLag },
      { title: 'Catches up', shown: attached, cell: catchUp },
      { title: 'Dead letters', numeric: true, shown: attached, sortBy: (group) => group.deadLetters ?? undefined, cell: deadLetters },
    ],
  });
}
