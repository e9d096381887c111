import { openUndo } from '../actions/offsets.js';
import { inAddress, parameter } from '../address.js';
import { h } from '../dom.js';
import { watch } from '../feed.js';
import { localised } from '../format.js';
import { action, card, changeLink, figures, heading, loaded, notice, when } from '../parts.js';
import { planView, resultLinks } from '../plan.js';

const MAX_OVERLAPS = 20;

export function changeView() {
  const id = parameter('id');
  const showPlan = planView(inAddress, 50);

  /** @param {Api.Change} change */
  const show = (change) => [
    figures({ Kind: change.kind, Time: when(change.time), By: change.actor ?? 'unnamed', From: change.address ?? 'unknown' }),
    change.undoneBy ? notice('warn', 'This was undone by ', changeLink(change.undoneBy), '.') : null,
    change.undoes ? notice('info', 'This undoes ', changeLink(change.undoes), '.') : null,
    change.overlaps?.length
      ? notice('plain', 'Later changes touch the same values:', change.overlaps.slice(0, MAX_OVERLAPS).map((later) => [' ', changeLink(later)]), change.overlaps.length > MAX_OVERLAPS && ' and more')
      : null,
    card('Before and after', showPlan(change), h('p', {}, resultLinks(change))),
  ];

  return () => {
    /** @type {import('../feed.js').Feed<Api.Change>} */
    const feed = watch(`history/${encodeURIComponent(id)}`, { everyMs: 5000 });
    const { data } = feed;
    return [heading(`Change ${id}`, data && localised(data.summary), data && action('Undo', () => openUndo(data), { kind: 'primary' })), loaded(feed, show)];
  };
}
