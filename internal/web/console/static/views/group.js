import { openDeleteGroup, openHandover, openPause, openResume, openSuccessor, openUpdateGroup } from '../actions/groups.js';
import { openClone, openReset, openRestore, topicsOf } from '../actions/offsets.js';
import { inAddress, parameter } from '../address.js';
import { groupPath, withQuery } from '../api.js';
import { catchUp, deadLetters } from '../backlog.js';
import { isConfig, settingList } from '../config.js';
import { h } from '../dom.js';
import { attached, watch } from '../feed.js';
import { count, number } from '../format.js';
import { action, behind, card, empty, figures, groupLink, heading, link, loaded, muted, notice, prose, stack, totalLag, unanswered } from '../parts.js';
import { deliveryTable, pauseText } from '../plan.js';
import { blockedCards, doctorCard, watchDiagnosis } from './group/diagnosis.js';
import { lagCard } from './group/lag.js';
import { membersCard, queuesCard } from './group/tables.js';

/** @import { Feed } from '../feed.js' */

/** @param {Api.Group} group */
function notices(group) {
  const { name, paused, losses, liteTopic } = group;
  return stack(
    unanswered([...group.unreachableNodes ?? [], ...group.unreachableBrokers ?? [], ...group.unreachableProxies ?? []]),
    paused && notice('info', ...(paused.handedOverTo ? ['It is paused, and was handed over to ', groupLink(paused.handedOverTo), '.'] : [`It is ${pauseText(paused)}.`])),
    losses ? notice('warn', `Brokers have lost ${count(losses, 'record')} of this group. `, link('See the drift', 'brokers', { group: name })) : null,
    liteTopic && notice('info', `It reads the lite topics of ${liteTopic}, whose offsets and lag only the brokers know.`),
    !liteTopic && topicsOf(group).length === 0 && notice('info', 'Its topics are unknown, since it has no offsets and no member online. ',
      'Start one of its consumers, or press Reset and name a topic, or clone another group into it.'),
    group.warnings?.map((warning) => notice('warn', 'Warning: ', prose(warning))));
}

/** @param {Api.Group} group */
function summary(group) {
  const members = { 'Members online': number(group.members.length) };
  if (!attached()) return figures({ ...members, Topics: number(topicsOf(group).length), 'Queues with offsets': number(group.offsets.length) });
  const pace = group.consumeRate == null ? muted('unknown') : [group.arrivalRate ?? 0, group.consumeRate].map((rate) => rate.toFixed(1)).join(' / ');
  return figures({ Behind: behind(group), Lag: totalLag(group), 'In / out a second': pace, 'Catches up': catchUp(group), 'Dead letters': deadLetters(group), ...members });
}

/** @param {Api.Group} group */
function settingsCard(group) {
  const stored = group.settings?.map(({ broker, config }) => h('details', {}, h('summary', {}, `On ${broker}`), isConfig(config) && settingList(config)));
  return card('Settings', stored ?? empty('It has no settings of its own. Create a group of this name to give it some.'),
    stored && action('Change', () => openUpdateGroup(group)), action('Delete', () => openDeleteGroup(group)));
}

/** @param {Api.Group} group */
const actions = (group) => [
  group.paused ? action('Resume', () => openResume(group)) : action('Pause', () => openPause(group)),
  action('Prepare successor', () => openSuccessor(group)), action('Hand over', () => openHandover(group)), action('Clone', () => openClone(group)),
  action('Go back in time', () => openRestore(group)), action('Reset', () => openReset(group), { kind: 'primary' }),
];

export function groupView() {
  const name = parameter('name');
  const [lag, members, queues, pending] = [lagCard(name), membersCard(name), queuesCard(name), deliveryTable(inAddress('pending'))];

  /** @param {Api.Group} group @param {number} at @param {Api.Record[]} records */
  function show(group, at, records) {
    const doctor = watchDiagnosis(group, records[0]?.id);
    return [
      notices(group), summary(group), blockedCards(group, doctor), lag(group, at, records), doctorCard(doctor),
      group.pending?.length ? card('Pending changes', pending(group.pending)) : null,
      queues(group, doctor), members(group), settingsCard(group),
    ];
  }

  return () => {
    /** @type {Feed<Api.Group>} */
    const feed = watch(groupPath(name), { everyMs: 2000 });
    /** @type {Feed<Api.History>} */
    const history = watch(withQuery('history', { group: name, sources: true }), { everyMs: 5000 });
    // The doctor waits for the last change, or it would run twice.
    const ready = history.data || history.error || feed.error;
    return [
      heading(name, ['Consumer group · ', link('its history', 'history', { group: name }), attached() && [' · ', link('its dead letters', 'letters', { group: name })]], feed.data && actions(feed.data)),
      loaded(ready ? feed : { ...feed, data: undefined }, (group) => show(group, feed.at, history.data?.records ?? [])),
    ];
  };
}
