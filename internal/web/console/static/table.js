import { h } from './dom.js';
import { redraw } from './feed.js';
import { number } from './format.js';
import { button, empty } from './parts.js';

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => import('./dom.js').Child} cell
 * @property {boolean} [numeric] aligns right, and sorts the largest first
 * @property {(row: Row) => string | number | bigint | undefined} [sortBy]
 */

/**
 * Returns a function that draws rows a page at a time, and remembers the page and the order.
 * @template Row
 * @param {{label: string, key: (row: Row) => string, columns: Column<Row>[], none?: string, pageSize?: number, changed?: () => void}} options
 */
export function table({ label, key, columns, none = 'None.', pageSize = 50, changed = redraw }) {
  let page = 0;
  let lastFilter = '';
  /** @type {Column<Row> | undefined} */
  let sorted;
  let descending = false;

  /** @param {Row[]} rows */
  function inOrder(rows) {
    const sortBy = sorted?.sortBy;
    if (!sortBy) return rows;
    return rows.map((row) => ({ row, by: sortBy(row) })).sort(({ by: a }, { by: b }) => {
      // What is unknown comes last in either direction.
      if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
      return (Number(a > b) - Number(a < b)) * (descending ? -1 : 1);
    }).map(({ row }) => row);
  }

  /** @param {Column<Row>} column */
  function header(column) {
    const sort = () => {
      descending = sorted === column ? !descending : Boolean(column.numeric);
      sorted = column;
      turnTo(0);
    };
    const direction = descending ? 'descending' : 'ascending';
    return h('th', { scope: 'col', class: column.numeric && 'numeric', 'aria-sort': sorted === column ? direction : undefined },
      column.sortBy ? button(column.title, sort) : column.title);
  }

  /** @param {number} next */
  function turnTo(next) {
    page = next;
    changed();
  }

  /** A new filter goes back to the first page. */
  return (/** @type {Row[]} */ rows, filter = '') => {
    const lastPage = Math.max(0, Math.ceil(rows.length / pageSize) - 1);
    page = filter === lastFilter ? Math.min(page, lastPage) : 0;
    lastFilter = filter;
    if (rows.length === 0) return empty(filter ? 'Nothing matches.' : none);
    const first = page * pageSize;
    const shown = inOrder(rows).slice(first, first + pageSize);
    return h('div', { class: 'table' },
      // Above the rows, so that Tab reaches it without passing them all.
      lastPage > 0 && h('nav', { class: 'pager', 'aria-label': `Pages of ${label}` },
        h('span', { role: 'status' }, `${number(first + 1)}–${number(first + shown.length)} of ${number(rows.length)}`),
        button('Previous', () => turnTo(page - 1), { off: page === 0 }),
        button('Next', () => turnTo(page + 1), { off: page === lastPage })),
      h('div', { class: 'scroll' }, h('table', { 'aria-label': label },
        h('thead', {}, h('tr', {}, columns.map(header))),
        h('tbody', {}, shown.map((row) => h('tr', { 'data-key': key(row) }, columns.map((c) => h('td', { class: c.numeric && 'numeric' }, c.cell(row)))))))));
  };
}
