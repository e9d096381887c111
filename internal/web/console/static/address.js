// The address holds all that decides what a page shows, so that Back and a shared link bring it back.

import { withQuery } from './api.js';
import { redraw } from './feed.js';

/** @param {string} view @param {object} [parameters] */
export const href = (view, parameters = {}) => withQuery(`#/${view}`, parameters);

export const viewName = () => location.hash.replace(/^#\/?/, '').split('?')[0];

const query = () => new URLSearchParams(location.hash.replace(/^[^?]*/, ''));

/** @param {string} name */
export const parameter = (name) => query().get(name) ?? '';

/** @param {Record<string, string>} values */
export function setParameters(values) {
  history.replaceState(null, '', href(viewName(), { ...Object.fromEntries(query()), ...values }));
  redraw();
}

/** A new filter goes back to the first pages. @param {Record<string, string>} values */
export function setFilter(values) {
  const pages = [...query().keys()].filter((name) => /(^|\.)page$/.test(name));
  setParameters({ ...Object.fromEntries(pages.map((name) => [name, ''])), ...values });
}

/** @typedef {{get: (name: string) => string, set: (values: Record<string, string>) => void}} Place where a table keeps its order and page */

/** @param {string} [id] tells apart the tables of one page @returns {Place} */
export function inAddress(id) {
  const full = (/** @type {string} */ name) => (id ? `${id}.${name}` : name);
  return {
    get: (name) => parameter(full(name)),
    set: (values) => setParameters(Object.fromEntries(Object.entries(values).map(([name, value]) => [full(name), value]))),
  };
}

/** For a dialog, which has no address. @param {() => void} changed @returns {Place} */
export function inMemory(changed) {
  /** @type {Record<string, string>} */
  const kept = {};
  return {
    get: (name) => kept[name] ?? '',
    set(values) {
      Object.assign(kept, values);
      changed();
    },
  };
}
