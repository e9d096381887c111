// Builds elements, and updates the page in place so that focus, selection and typed
// text survive a refresh. A string only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Attributes */

const HANDLERS = ['onclick', 'oninput', 'onsubmit', 'onkeydown', 'onpointermove', 'onpointerleave', 'onblur'];

/** @param {Child} child @returns {Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child instanceof Node) return [child];
  // What is left out keeps its place, so that its siblings are matched with themselves.
  return [document.createTextNode(child === false || child == null ? '' : String(child))];
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Children} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) Reflect.set(element, name, value);
    else if (name.startsWith('aria-') && value !== undefined) element.setAttribute(name, String(value));
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value));
  }
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

/**
 * An element with a data-key is matched by that key when the page is updated.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {Children} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Children} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute('data-key') : null);

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // Whether a <details> is open is the reader's choice.
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
  updateChildren(old, [...fresh.childNodes]);
}

/** @param {Element} parent @param {Node[]} fresh */
function updateChildren(parent, fresh) {
  const old = [...parent.childNodes];
  const keyed = new Map(old.map((node) => [keyOf(node), node]));
  const wanted = fresh.map((node, i) => {
    const key = keyOf(node);
    const twin = key === null ? old[i] : keyed.get(key);
    if (twin?.nodeName !== node.nodeName || keyOf(twin) !== key) return node;
    keyed.delete(key);
    update(twin, node);
    return twin;
  });
  const kept = new Set(wanted);
  for (const node of old) if (!kept.has(node)) node.remove();
  let place = parent.firstChild;
  for (const node of wanted) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** Makes root hold content. @param {Element} root @param {Child} content */
export function patch(root, content) {
  const focused = document.activeElement;
  const inside = root.contains(focused);
  updateChildren(root, nodesOf(content));
  if (!inside || document.activeElement === focused || !(focused instanceof HTMLElement)) return;
  // A row that moved has lost the focus; one that went leaves it to the heading.
  if (focused.isConnected) focused.focus({ preventScroll: true });
  else focus(root, '[tabindex="-1"]');
}

/** @param {ParentNode} root @param {string} selector */
export function focus(root, selector) {
  const element = root.querySelector(selector);
  if (element instanceof HTMLElement) element.focus();
}

/** Returns what is in the form that an event came from. @param {Event} event */
export const formData = (event) => new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));

/** @param {Event} event */
export const formValues = (event) => Object.fromEntries([...formData(event)].map(([name, value]) => [name, String(value)]));

/** Has the browser save a file. @param {string} name @param {BlobPart} content */
export function save(name, content) {
  const url = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  h('a', { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** @param {(values: Record<string, string>) => unknown} action */
export const submitting = (action) => (/** @type {Event} */ event) => {
  event.preventDefault();
  action(formValues(event));
};
