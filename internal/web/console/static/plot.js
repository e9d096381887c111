import { h, svg } from './dom.js';
import { redraw } from './feed.js';
import { age, clock, dateTime, number } from './format.js';
import { empty } from './parts.js';

/** @typedef {{time: number, value: bigint | null, atLeast?: boolean}} Sample null means that it is unknown */
/** @typedef {{time: number, tone: import('./parts.js').Tone, label: string}} Mark */

const DAY_MS = 86_400_000;
const TOP = 20;
const BOTTOM = 152;
const HEIGHT = 176;
const SECOND_STEPS = [1n, 2n, 5n, 15n, 30n, 60n, 120n, 300n, 900n, 1800n, 3600n, 7200n, 21_600n, 43_200n, 86_400n, 172_800n, 604_800n];

/** Returns round values that enclose a range. @param {bigint} low @param {bigint} high @param {bigint[]} preferred */
function ticksOver(low, high, preferred) {
  const power = 10n ** BigInt(String((high - low) / 4n).length - 1);
  const step = [...preferred, ...[1n, 2n, 5n].map((factor) => factor * power)].find((size) => size * 4n >= high - low) ?? 10n * power;
  const ticks = [low - (low % step)];
  while (ticks.length < 2 || ticks[ticks.length - 1] < high) ticks.push(ticks[ticks.length - 1] + step);
  return ticks;
}

/** Returns the samples of a span that ends with the last, from the first that is known. @param {Sample[]} all @param {number} spanMs */
function within(all, spanMs) {
  const until = all.at(-1)?.time ?? 0;
  const inSpan = all.filter((_, i) => (all[i + 1]?.time ?? Infinity) > until - spanMs);
  return inSpan.slice(Math.max(0, inSpan.findIndex((sample) => sample.value !== null)));
}

/**
 * Returns a function that plots samples, oldest first. The pointer or the arrow keys read off a value.
 * @param {{title: string, unit: 'messages' | 'seconds' | 'position'}} options
 */
export function plot({ title, unit }) {
  const format = (/** @type {bigint} */ value) => (unit === 'seconds' ? age(Number(value)).replace(/ 0\w$/, '') : number(value));
  /** @type {number | undefined} */
  let cursorTime;
  const point = (/** @type {number | undefined} */ time) => {
    cursorTime = time;
    redraw();
  };

  return (/** @type {Sample[]} */ all, /** @type {number} */ spanMs, /** @type {Mark[]} */ marks) => {
    const samples = within(all, spanMs);
    const known = samples.flatMap(({ value, ...sample }) => (value === null ? [] : [{ ...sample, value }]));
    if (known.length === 0) return empty(`${title}: unknown in this time.`);

    const until = samples[samples.length - 1].time;
    const since = Math.min(Math.max(until - spanMs, samples[0].time), until - 5000);
    const values = known.map((sample) => sample.value);
    const ticks = ticksOver(unit === 'position' ? values.reduce((a, b) => (a < b ? a : b)) : 0n, values.reduce((a, b) => (a > b ? a : b)), unit === 'seconds' ? SECOND_STEPS : []);
    const x = (/** @type {number} */ time) => Math.min(100, Math.max(0, (100 * (time - since)) / (until - since)));
    // Only differences become doubles, so that small moves of large offsets still show.
    const y = (/** @type {bigint} */ value) => BOTTOM - ((BOTTOM - TOP) * Number(value - ticks[0])) / Number(ticks[ticks.length - 1] - ticks[0]);

    // Steps, since a node keeps no sample while nothing moves. Only a waiting message's age rises meanwhile.
    let line = '';
    let area = '';
    samples.forEach(({ time, value }, i) => {
      if (value === null) return;
      const next = samples[i + 1]?.value ?? value;
      const [left, right, from, to] = [x(time), x(samples[i + 1]?.time ?? until), y(value), y(unit === 'seconds' && value > 0n && next > value ? next : value)];
      line += `${samples[i - 1]?.value == null ? 'M' : 'L'}${left} ${from}L${right} ${to}`;
      area += `M${left} ${BOTTOM}V${from}L${right} ${to}V${BOTTOM}Z`;
    });

    const index = Math.max(0, known.findLastIndex((sample) => sample.time <= (cursorTime ?? until)));
    const cursor = known[index];
    const value = `${cursor.atLeast ? 'at least ' : ''}${format(cursor.value)}`;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      const to = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: known.length }[event.key];
      if (to === undefined || event.altKey) return;
      event.preventDefault();
      point(known[Math.max(0, to)]?.time);
    };
    const onpointermove = (/** @type {PointerEvent} */ event) => {
      const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
      point(since + ((until - since) * (event.clientX - box.left)) / box.width);
    };
    const label = (/** @type {number} */ time) => (until - since > DAY_MS / 2 ? dateTime(time).slice(0, -3) : clock(time));
    const flag = (/** @type {Mark} */ mark) => svg('g', { class: `mark ${mark.tone}` },
      svg('line', { x1: `${x(mark.time)}%`, x2: `${x(mark.time)}%`, y1: 14, y2: BOTTOM }), svg('text', { x: `${x(mark.time)}%`, y: 10, 'text-anchor': 'middle' }, mark.label));

    return h('figure', { class: 'plot' },
      h('figcaption', {}, h('span', {}, `${title}: `, h('strong', {}, value)), h('span', {}, dateTime(cursor.time))),
      h('div', { class: 'axis', 'aria-hidden': true }, ticks.map((tick) => h('span', {}, format(tick))).reverse()),
      svg('svg', {
        height: HEIGHT, tabindex: 0, role: 'slider', 'aria-label': `${title} over time`,
        'aria-valuemin': 0, 'aria-valuemax': known.length - 1, 'aria-valuenow': index, 'aria-valuetext': `${value} at ${dateTime(cursor.time)}`,
        onkeydown, onpointermove, onpointerleave: () => point(undefined),
      },
      svg('g', {}, ticks.map((tick) => svg('line', { class: 'grid', x1: 0, x2: '100%', y1: y(tick), y2: y(tick) }))),
      svg('svg', { viewBox: `0 0 100 ${HEIGHT}`, preserveAspectRatio: 'none' }, svg('path', { class: 'area', d: area }), svg('path', { class: 'line', d: line })),
      svg('g', {}, marks.filter((mark) => mark.time >= since).map(flag)),
      svg('circle', { cx: `${x(cursor.time)}%`, cy: y(cursor.value), r: 4 }),
      ['start', 'end'].map((anchor, i) => svg('text', { x: `${100 * i}%`, y: HEIGHT - 4, 'text-anchor': anchor }, label(i ? until : since)))));
  };
}
