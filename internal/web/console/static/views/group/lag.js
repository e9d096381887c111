// A group's lag over time: the node's checkpoints, and after them what the page has seen.

import { parameter, setParameters } from '../../address.js';
import { groupPath, SLOW_TIMEOUT_MS } from '../../api.js';
import { h } from '../../dom.js';
import { attached, watch } from '../../feed.js';
import { localised } from '../../format.js';
import { badge, button, card, changeLink, link, muted, notice, prose, when } from '../../parts.js';
import { plot } from '../../plot.js';
import { kindTone } from '../history.js';

/** @import { Child } from '../../dom.js' */
/** @import { Tone } from '../../parts.js' */
/** @typedef {Pick<Api.TimelinePoint, 'lag' | 'lagSeconds' | 'lagSecondsAtLeast'> & {time: number, lagAtLeast?: Api.Int64 | null, position: bigint | null}} Reading */

/** @type {Record<string, number>} */
const SPAN_MINUTES = { '15m': 15, '1h': 60, '6h': 360, '24h': 1440, '7d': 10_080 };
const MAX_LIVE_READINGS = 2000;
const MAX_MARKS = 12;

/** @param {number} time @param {Api.Int64 | null | undefined} exact @param {Api.Int64 | null | undefined} least */
function sample(time, exact, least) {
  const value = exact ?? least;
  return { time, value: value == null ? null : BigInt(typeof value === 'number' ? Math.round(value) : value), atLeast: exact == null };
}

/** @param {Api.Record[]} records @param {Api.Timeline['masters']} masters @returns {{time: number, tone: Tone, kind: string, text: Child}[]} */
function eventsOf(records, masters) {
  return [
    ...records.map((r) => ({ time: Date.parse(r.time ?? ''), tone: kindTone(r.kind), kind: r.kind, text: [changeLink(r.id ?? 0), ' ', localised(r.summary)] })),
    ...(masters ?? []).map(({ time, broker, from, to }) => ({
      time: Date.parse(time), tone: /** @type {Tone} */ ('bad'), kind: from === to ? 'restart' : 'failover', text: [link(broker, 'brokers'), from !== to && ` from ${from} to ${to}`],
    })),
  ].sort((a, b) => a.time - b.time);
}

/** @param {string} name */
export function lagCard(name) {
  const [messages, seconds] = [plot({ title: 'Lag in messages', unit: 'messages' }), plot({ title: 'Time behind', unit: 'seconds' })];
  const position = plot({ title: 'Sum of offsets', unit: 'position' });
  /** @type {Reading[]} */
  let live = [];

  return (/** @type {Api.Group} */ group, /** @type {number} */ at, /** @type {Api.Record[]} */ records) => {
    if (live.at(-1)?.time !== at) {
      const { lag, lagAtLeast, lagSeconds, lagSecondsAtLeast, offsets } = group;
      const sum = offsets.length > 0 ? offsets.reduce((total, o) => total + BigInt(o.offset), 0n) : null;
      live = [...live.slice(-MAX_LIVE_READINGS), { time: at, lag, lagAtLeast, lagSeconds, lagSecondsAtLeast, position: sum }];
    }
    const span = Object.hasOwn(SPAN_MINUTES, parameter('span')) ? parameter('span') : '1h';
    const spanMs = SPAN_MINUTES[span] * 60_000;
    /** @type {import('../../feed.js').Feed<Api.Timeline>} */
    const timeline = watch(`${groupPath(name)}/progress?span=${SPAN_MINUTES[span]}m`, { everyMs: 30_000, timeoutMs: SLOW_TIMEOUT_MS, basis: String(group.lag == null) });
    const { data, error } = timeline;
    // The browser's clock need not agree with the node's.
    const skew = data ? timeline.at - Date.parse(data.until) : 0;
    /** @type {Reading[]} */
    const past = (data?.points ?? []).map((p) => ({ ...p, time: Date.parse(p.time) + skew, position: p.queues > 0 ? BigInt(p.position) : null }));
    // What the page has seen is finer, and knows when a broker was down. A hidden page sees nothing.
    const seen = (/** @type {Reading} */ p) => live.some(({ time }) => Math.abs(time - p.time) < 3000);
    const readings = [...past.filter((p) => p.time < at && (p.time < live[0].time || !seen(p))), ...live].sort((a, b) => a.time - b.time);

    const since = Math.max(at - spanMs, readings.find((r) => (attached() ? r.lag : r.position) != null)?.time ?? 0);
    const all = eventsOf(records, data?.masters).filter(({ time }) => time + skew >= since);
    const events = all.slice(-MAX_MARKS).map((event, i) => ({ ...event, label: String.fromCharCode(65 + i) }));
    const marks = events.map((event) => ({ ...event, time: event.time + skew }));
    const spans = Object.keys(SPAN_MINUTES).map((label) => button(label, () => setParameters({ span: label }), { pressed: label === span }));
    return card(attached() ? 'Lag' : 'Progress', [
      error && !data && error.code !== 'not-found' && notice('warn', 'The past is missing from the plot: ', prose(error.message)),
      attached()
        ? h('div', { class: 'columns' },
          messages(readings.map((r) => sample(r.time, r.lag, r.lagAtLeast)), spanMs, marks),
          seconds(readings.map((r) => sample(r.time, r.lagSeconds, r.lagSecondsAtLeast)), spanMs, marks))
        : position(readings.map((r) => ({ time: r.time, value: r.position })), spanMs, marks),
      events.length > 0 && h('ul', { class: 'events', 'aria-label': 'Marks' },
        events.map((event) => h('li', {}, h('strong', {}, event.label), ' ', muted(when(event.time)), ' ', badge(event.tone, event.kind), ' ', event.text))),
      all.length > events.length && h('p', { class: 'muted' }, `Only the last ${MAX_MARKS} are marked. `, link('See the history', 'history', { group: name })),
    ], h('div', { class: 'segments', role: 'group', 'aria-label': 'Time span' }, spans));
  };
}
