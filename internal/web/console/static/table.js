import { inAddress } from './address.js';
import { h } from './dom.js';
import { number } from './format.js';
import { button, empty } from './parts.js';

/** @import { Child } from './dom.js' */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {boolean} [numeric] aligns right, and sorts the largest first
 * @property {(row: Row) => string | number | bigint | undefined} [sortBy]
 * @property {() => boolean} [shown]
 */

/**
 * @template Row
 * @typedef {object} Options
 * @property {string} label
 * @property {(row: Row) => string} key
 * @property {Column<Row>[]} columns
 * @property {Child} [none]
 * @property {number} [pageSize]
 * @property {import('./address.js').Place} [place]
 * @property {(row: Row) => string | undefined} [tone] a class for the row
 * @property {{key: (row: Row) => string, title: (row: Row) => Child}} [section] heads each run of rows that share
 *   its key. Long names then have the whole width, and the table never scrolls sideways
 */

/** For sortBy. @param {Api.Int64 | null | undefined} value */
export const amount = (value) => (value == null ? undefined : BigInt(value));

/** @param {{title: string}} column */
const nameOf = (column) => column.title.toLowerCase().replace(/\W+/g, '-');

/** Returns a function that draws rows a page at a time. @template Row @param {Options<Row>} options */
export function table({ label, key, columns: allColumns, none = 'None.', pageSize = 50, place = inAddress(), tone, section }) {
  /** The order is a column's name, after a minus sign if it is descending. */
  function order() {
    const sort = place.get('sort');
    return { column: allColumns.find((column) => column.sortBy && nameOf(column) === sort.replace(/^-/, '')), descending: sort.startsWith('-') };
  }

  /** @param {Row[]} rows */
  function inOrder(rows) {
    const { column, descending } = order();
    const sortBy = column?.sortBy;
    if (!sortBy) return rows;
    return rows.map((row) => ({ row, by: sortBy(row) })).sort(({ by: a }, { by: b }) => {
      // What is unknown comes last in either direction.
      if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
      return (Number(a > b) - Number(a < b)) * (descending ? -1 : 1);
    }).map(({ row }) => row);
  }

  /** @param {Column<Row>} column */
  function header(column) {
    const { column: sorted, descending } = order();
    const sort = () => place.set({ sort: ((sorted === column ? !descending : column.numeric) ? '-' : '') + nameOf(column), page: '' });
    const direction = descending ? 'descending' : 'ascending';
    return h('th', { scope: 'col', class: column.numeric && 'numeric', 'aria-sort': sorted === column ? direction : undefined },
      column.sortBy ? button(column.title, sort) : column.title);
  }

  return (/** @type {Row[]} */ rows, filtered = false) => {
    if (rows.length === 0) return empty(filtered ? 'Nothing matches.' : none);
    const columns = allColumns.filter((column) => column.shown?.() ?? true);
    const lastPage = Math.ceil(rows.length / pageSize);
    const page = Math.max(1, Math.min(parseInt(place.get('page'), 10) || 1, lastPage));
    const turnTo = (/** @type {number} */ next) => () => place.set({ page: next > 1 ? String(next) : '' });
    const first = (page - 1) * pageSize;
    const shown = inOrder(rows).slice(first, first + pageSize);
    const lines = shown.flatMap((row, i) => [
      ...(section && (i === 0 || section.key(row) !== section.key(shown[i - 1]))
        ? [h('tr', { 'data-key': `before ${key(row)}` }, h('th', { colspan: columns.length, scope: 'rowgroup' }, section.title(row)))] : []),
      h('tr', { 'data-key': key(row), class: tone?.(row) }, columns.map((c) => h('td', { class: c.numeric && 'numeric', 'data-title': c.title }, c.cell(row)))),
    ]);
    return h('div', { class: 'table' },
      // Above the rows, so that Tab reaches it without passing them all.
      lastPage > 1 && h('nav', { class: 'pager', 'aria-label': `Pages of ${label}` },
        h('span', { role: 'status' }, `${number(first + 1)}–${number(first + shown.length)} of ${number(rows.length)}`),
        button('Previous', turnTo(page - 1), { off: page === 1 }),
        button('Next', turnTo(page + 1), { off: page === lastPage })),
      h('div', { class: section ? 'fitted' : 'scroll' }, h('table', { 'aria-label': label }, h('thead', {}, h('tr', {}, columns.map(header))), h('tbody', {}, lines))));
  };
}
