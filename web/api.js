// The public API. The token lives in this tab's session storage and travels only in a header.

const TIMEOUT_MS = 6000;
const CHANGE_TIMEOUT_MS = 60000;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get unreachable() {
    return this.status === 0 || this.status >= 502;
  }
}

export const session = {
  token: sessionStorage.getItem('token'),
  user: '',
  admin: false,
  clockAheadMs: 0, // The controller's, so that ages are right on a screen with a wrong clock.
};

/** @param {string | null} token */
export function setToken(token) {
  Object.assign(session, {token, user: '', admin: false});
  if (token) sessionStorage.setItem('token', token);
  else sessionStorage.removeItem('token');
}

/**
 * A query string without the empty values.
 * @param {Record<string, any>} values
 */
export function queryOf(values) {
  const text = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return text ? `?${text}` : '';
}

/** @param {Response} response */
function noteClock(response) {
  const aheadMs = Date.parse(response.headers.get('Date') || '') - Date.now();
  session.clockAheadMs = Math.abs(aheadMs) > 3000 ? aheadMs : 0;
}

/** @param {string} method @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function send(method, path, body) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), method === 'GET' ? TIMEOUT_MS : CHANGE_TIMEOUT_MS);
  try {
    const response = await fetch(`/api/v1${path}`, {
      method,
      body: body && JSON.stringify(body),
      headers: {'Authorization': `Bearer ${session.token}`, 'Content-Type': 'application/json'},
      signal: abort.signal,
    });
    const answer = await response.json();
    noteClock(response);
    if (!response.ok) throw new ApiError(response.status, answer.detail || response.statusText);
    return answer;
  } catch (error) {
    if (error instanceof ApiError) throw error;
    const doubt = method === 'GET' ? '' : '; it may have acted, so look before you try again';
    throw new ApiError(0, `the controller does not answer${doubt}`);
  } finally {
    clearTimeout(timer);
  }
}

/** @param {string} path @param {Record<string, any>} [query] */
export function get(path, query = {}) {
  return send('GET', path + queryOf(query));
}

/**
 * A list, or why its filters are refused: a mistyped selector must not take its form away.
 * @param {string} path
 * @param {Record<string, any>} query
 */
export function search(path, query) {
  return get(path, query).catch(error => {
    if (error.status !== 400 && error.status !== 404) throw error;
    return error.message;
  });
}

/**
 * Call `heard` at each part of the event stream, until it ends. EventSource cannot send a header.
 * @param {() => void} heard
 */
export async function followEvents(heard) {
  const headers = {Authorization: `Bearer ${session.token}`};
  const response = await fetch('/api/v1/events/stream', {headers});
  if (!response.ok || !response.body) return;
  const reader = response.body.getReader();
  while (!(await reader.read()).done) heard();
}
