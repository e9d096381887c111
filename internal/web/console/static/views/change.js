import { openChange } from '../dialog.js';
import { cutOff, watch } from '../feed.js';
import { dateTime } from '../format.js';
import { button, card, changeLink, figures, heading, loaded, notice } from '../parts.js';
import { planView } from '../plan.js';

const MAX_OVERLAPS = 20;

/** @param {URLSearchParams} parameters */
export function changeView(parameters) {
  const id = parameters.get('id') ?? '';
  const showPlan = planView();
  const undo = () => openChange({
    title: `Undo change ${id}`,
    explanation: 'Puts back exactly what the change replaced. The undo is a change too, and can be undone.',
    path: 'undo',
    request: () => ({ id: BigInt(id) }),
  });

  /** @param {Api.Change} change */
  const show = (change) => [
    figures({ Kind: change.kind, 'Local time': change.time && dateTime(change.time), By: change.actor ?? 'unnamed', From: change.address ?? 'unknown' }),
    change.undoes ? notice('info', 'This undoes ', changeLink(change.undoes), '.') : null,
    change.overlaps?.length
      ? notice('plain', 'Later changes touch the same values:', change.overlaps.slice(0, MAX_OVERLAPS).map((later) => [' ', changeLink(later)]), change.overlaps.length > MAX_OVERLAPS && ' and more')
      : null,
    card('Before and after', showPlan(change)),
  ];

  return () => {
    /** @type {import('../feed.js').Feed<Api.Change>} */
    const feed = watch(`history/${encodeURIComponent(id)}`, 5000);
    return [heading(`Change ${id}`, feed.data?.summary, button('Undo…', undo, { kind: 'primary', off: !feed.data || cutOff() })), loaded(feed, show)];
  };
}
