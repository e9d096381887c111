// Talks to the node that served the page.

const ACCOUNT_KEY = 'gantry.account';

/** Its code is one of the API's, or "unreachable" if no answer came. */
export class ApiError extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error */
export const asApiError = (error) => (error instanceof ApiError ? error : new ApiError('internal', String(error)));

/** For what asks every client, or reads every replica. */
export const SLOW_TIMEOUT_MS = 50_000;
/** A little over the API's longest limit, whose own failure says more. */
export const LONGEST_TIMEOUT_MS = 310_000;

/** @param {string} name */
export const groupPath = (name) => `groups/${encodeURIComponent(name)}`;

/** @param {string} name */
export const topicPath = (name) => `topics/${encodeURIComponent(name)}`;

/** @typedef {{accessKey: string, secretKey: string}} Account */

/** The account lives in session storage, which ends with the tab. @returns {Account | null} */
export const account = () => JSON.parse(sessionStorage.getItem(ACCOUNT_KEY) ?? 'null');

/** @param {Account | null} next */
export function setAccount(next) {
  if (next) sessionStorage.setItem(ACCOUNT_KEY, JSON.stringify(next));
  else sessionStorage.removeItem(ACCOUNT_KEY);
}

/** Parses JSON, leaving as strings the integers that a double might round. @param {string} text */
function decode(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) => (/^-?\d{16,}$/.test(token) ? `"${token}"` : token)));
}

/** Writes a request with exact bigints. @param {unknown} value @returns {string} */
function encode(value) {
  if (typeof value === 'bigint') return String(value);
  if (Array.isArray(value)) return `[${value.map(encode).join(',')}]`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const given = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${given.map(([name, item]) => `${JSON.stringify(name)}:${encode(item)}`).join(',')}}`;
}

/** @param {Account | null} by @returns {Record<string, string>} */
function identify(by) {
  if (!by) return { 'Gantry-Actor': 'console' };
  const bytes = new TextEncoder().encode(`${by.accessKey}:${by.secretKey}`);
  return { Authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` };
}

/**
 * Sends a GET, or with a body a POST. A body is JSON, unless it is a file or a form.
 * @template Reply
 * @param {string} path @param {{body?: object, method?: string, timeoutMs?: number, by?: Account | null}} [options]
 * @returns {Promise<Reply>}
 */
export async function call(path, { body, method = body ? 'POST' : 'GET', timeoutMs = 10_000, by = account() } = {}) {
  const raw = body instanceof Blob || body instanceof FormData;
  let response, reply;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      body: raw ? body : body && encode(body),
      // X-Requested-With keeps the node from asking for the browser's own password prompt.
      headers: { 'X-Requested-With': 'console', ...(body && !raw && { 'Content-Type': 'application/json' }), ...identify(by) },
      credentials: 'omit',
      cache: 'no-store',
      signal: AbortSignal.timeout(timeoutMs),
    });
    reply = decode(await response.text());
  } catch {
    throw new ApiError('unreachable', response ? `the reply, with status ${response.status}, cannot be read` : 'the node does not answer');
  }
  if (!response.ok) throw new ApiError(reply?.code ?? 'internal', reply?.message ?? `status ${response.status}`);
  return reply;
}

/** Appends the parameters that are not blank. @param {string} path @param {object} parameters */
export function withQuery(path, parameters) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) if (value || value === 0) query.set(name, String(value));
  return String(query) ? `${path}?${query}` : path;
}
