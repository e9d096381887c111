import { h, svg } from './dom.js';
import { redraw } from './feed.js';
import { clock, dateTime, number } from './format.js';
import { empty } from './parts.js';

/** @typedef {{time: number, position: bigint | null}} Sample null means that there were no offsets */

const DAY_MS = 86_400_000;
const TOP = 8;
const BOTTOM = 172;

/** Returns round values that enclose a range. @param {bigint} low @param {bigint} high */
function ticksOver(low, high) {
  const power = 10n ** BigInt(String((high - low) / 4n).length - 1);
  const step = [1n, 2n, 5n].map((factor) => factor * power).find((size) => size * 4n >= high - low) ?? 10n * power;
  const ticks = [low - (low % step)];
  while (ticks.length < 2 || ticks[ticks.length - 1] < high) ticks.push(ticks[ticks.length - 1] + step);
  return ticks;
}

/** Returns a function that plots samples, oldest first. The pointer or the arrow keys read off a value. */
export function plot() {
  /** @type {number | undefined} */
  let cursorTime;
  const point = (/** @type {number | undefined} */ time) => {
    cursorTime = time;
    redraw();
  };

  return (/** @type {Sample[]} */ all, /** @type {number} */ spanMs) => {
    const until = all.at(-1)?.time ?? 0;
    const inSpan = all.filter((_, i) => (all[i + 1]?.time ?? Infinity) > until - spanMs);
    const samples = inSpan.slice(Math.max(0, inSpan.findIndex((sample) => sample.position !== null)));
    const known = samples.flatMap(({ time, position }) => (position === null ? [] : [{ time, position }]));
    if (known.length === 0) return empty('The group has had no offsets in this time.');

    const since = Math.min(Math.max(until - spanMs, samples[0].time), until - 5000);
    const positions = known.map((sample) => sample.position);
    const ticks = ticksOver(positions.reduce((a, b) => (a < b ? a : b)), positions.reduce((a, b) => (a > b ? a : b)));
    const x = (/** @type {number} */ time) => Math.max(0, (100 * (time - since)) / (until - since));
    // Only differences become doubles, so that small moves of large offsets still show.
    const y = (/** @type {bigint} */ position) => BOTTOM - ((BOTTOM - TOP) * Number(position - ticks[0])) / Number(ticks[ticks.length - 1] - ticks[0]);

    // Steps, not slopes: nothing is known of the time between two samples.
    let line = '';
    let area = '';
    samples.forEach(({ time, position }, i) => {
      if (position === null) return;
      const [left, right, level] = [x(time), x(samples[i + 1]?.time ?? until), y(position)];
      line += `${samples[i - 1]?.position == null ? 'M' : 'L'}${left} ${level}H${right}`;
      area += `M${left} ${BOTTOM}V${level}H${right}V${BOTTOM}Z`;
    });

    const index = Math.max(0, known.findLastIndex((sample) => sample.time <= (cursorTime ?? until)));
    const cursor = known[index];
    const reading = `${number(cursor.position)} at ${dateTime(cursor.time)}`;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      const to = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: known.length - 1 }[event.key];
      if (to === undefined || event.altKey) return;
      event.preventDefault();
      point(known[Math.max(0, to)]?.time);
    };
    const onpointermove = (/** @type {PointerEvent} */ event) => {
      const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
      point(since + ((until - since) * (event.clientX - box.left)) / box.width);
    };
    const label = (/** @type {number} */ time) => (until - since > DAY_MS / 2 ? dateTime(time).slice(5, -3) : clock(time));
    const moved = known[known.length - 1].position - known[0].position;

    return h('figure', { class: 'plot' },
      h('figcaption', {}, h('span', {}, 'Sum of offsets: ', h('strong', {}, reading)), h('span', {}, `${moved < 0n ? '' : '+'}${number(moved)} since ${label(since)}`)),
      h('div', { class: 'axis', 'aria-hidden': true }, ticks.map((tick) => h('span', {}, number(tick))).reverse()),
      svg('svg', {
        height: 196, tabindex: 0, role: 'slider', 'aria-label': 'Sum of offsets over time',
        'aria-valuemin': 0, 'aria-valuemax': known.length - 1, 'aria-valuenow': index, 'aria-valuetext': reading,
        onkeydown, onpointermove, onpointerleave: () => point(undefined),
      },
      ticks.map((tick) => svg('line', { class: 'grid', x1: 0, x2: '100%', y1: y(tick), y2: y(tick) })),
      svg('svg', { viewBox: '0 0 100 196', preserveAspectRatio: 'none' }, svg('path', { class: 'area', d: area }), svg('path', { class: 'line', d: line })),
      svg('circle', { cx: `${x(cursor.time)}%`, cy: y(cursor.position), r: 4 }),
      ['start', 'middle', 'end'].map((anchor, i) => svg('text', { x: `${50 * i}%`, y: 192, 'text-anchor': anchor }, label(since + ((until - since) * i) / 2)))));
  };
}
