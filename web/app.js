// Signing in, choosing the page from the URL's fragment, and keeping it live.
import {notify} from './actions.js';
import {ApiError, followEvents, get, send, session, setToken} from './api.js';
import {byId, h, show, submitted} from './dom.js';
import {alarms, events} from './pages/alarms.js';
import {certificates} from './pages/certificates.js';
import {overview} from './pages/overview.js';
import {patches} from './pages/patches.js';
import {rollout} from './pages/rollout.js';
import {rollouts} from './pages/rollouts.js';
import {subcloud} from './pages/subcloud.js';
import {subclouds} from './pages/subclouds.js';
import {duration, empty, link, problem, to} from './parts.js';

const POLL_MS = 2500; // Ages move on, and a controller that hangs closes no stream.
const GATHER_MS = 400; // At least, between two refreshes, however many events come.
const STALE_MS = 10000;

/** @type {Record<string, {title: string, list: Page, one?: Page}>} */
const SECTIONS = {
  '': {title: 'Overview', list: overview},
  'subclouds': {title: 'Subclouds', list: subclouds, one: subcloud},
  'rollouts': {title: 'Rollouts', list: rollouts, one: rollout},
  'patches': {title: 'Patches', list: patches},
  'certificates': {title: 'Certificates', list: certificates},
  'alarms': {title: 'Alarms', list: alarms},
  'events': {title: 'Events', list: events},
};

const live = {shown: '', heardAt: 0, lost: false, loading: false, again: false, following: false};
let timer = 0;
/** @type {Element | null} */
let focusedBeforeFreeze = null;

function route() {
  const [path, query] = location.hash.replace(/^#\/?/, '').split('?');
  const [key, name = ''] = path.split('/');
  const known = Object.keys(SECTIONS).includes(key) ? key : '';
  return {key: known, name, query: new URLSearchParams(query), section: SECTIONS[known]};
}

function showTop() {
  const current = route().key;
  const signOut = () => {
    setToken(null);
    location.reload(); // Which also ends the event stream.
  };
  show(byId('top'), [
    h('a.brand', {href: to('')}, h('img', {src: '/icon.svg', role: 'presentation'}), 'Muster'),
    session.token && h('nav', {'aria-label': 'Sections'}, Object.entries(SECTIONS).map(
      ([key, {title}]) =>
        h('a', {'href': to(key), 'aria-current': key === current && 'page'}, title))),
    session.user && h('div.who', null,
      h('span.quiet', null, `${session.user} (${session.admin ? 'admin' : 'reader'})`),
      h('button', {onclick: signOut}, 'Sign out')),
  ]);
}

/**
 * An inert page loses the focus, so it is given back afterwards.
 * @param {HTMLElement} page
 * @param {boolean} frozen
 */
function freeze(page, frozen) {
  if (page.inert === frozen) return;
  if (frozen) focusedBeforeFreeze = document.activeElement;
  page.inert = frozen;
  const unclaimed = !frozen && document.activeElement === document.body;
  if (unclaimed && focusedBeforeFreeze instanceof HTMLElement) {
    focusedBeforeFreeze.focus({preventScroll: true});
  }
}

/** Old data must never look current, also after the screen has slept. */
function showFreshness() {
  const silentMs = Date.now() - live.heardAt;
  const stale = Boolean(session.token) && (live.lost || (live.heardAt > 0 && silentMs > STALE_MS));
  document.body.classList.toggle('stale', stale);
  freeze(byId('page'), stale);
  show(byId('warning'), stale && h('p', null, h('b', null, 'The controller does not answer. '),
    live.heardAt > 0 && // A screen reader is not to announce each second.
      h('span', {'aria-live': 'off'}, `What you see is ${duration(silentMs)} old. `),
    'Trying again…'));
}

/** @param {string} [reason] */
function showSignIn(reason) {
  setToken(null);
  live.shown = '';
  showTop();
  showFreshness();
  const signIn = (/** @type {Event} */ event) => {
    const token = submitted(event).token || '';
    if (!/^[!-~]+$/.test(token)) return showSignIn('That is not an API token.');
    setToken(token);
    refresh();
  };
  show(byId('page'), h('form.card.sign-in', {onsubmit: signIn}, h('h1', null, 'Sign in'),
    h('label', null, 'API token',
      h('input', {name: 'token', type: 'password', required: true, autofocus: true})),
    h('button.primary', null, 'Sign in'), reason && problem(reason),
    h('p.quiet', null, 'Or get a link that signs you in:'), h('pre', null, 'muster dashboard')));
}

/** @returns {Promise<Child>} */
async function content() {
  if (!session.user) {
    const user = await get('/whoami');
    Object.assign(session, {user: user.name, admin: user.role === 'admin'});
  }
  const {section, name, query} = route();
  document.title = `${name || section.title} · Muster`;
  try {
    return await (name && section.one ? section.one : section.list)(query, name);
  } catch (error) {
    if (!(error instanceof ApiError) || error.unreachable || error.status === 401) throw error;
    return h('section.card', null, empty(error.message),
      h('p.empty', null, link(to(route().key), `Back to ${section.title.toLowerCase()}`)));
  }
}

async function load() {
  const hash = location.hash || '#/';
  try {
    const fresh = await content();
    Object.assign(live, {heardAt: Date.now(), lost: false});
    if (hash !== (location.hash || '#/')) return;
    if (hash !== live.shown) changePage(hash);
    show(byId('page'), fresh);
    listen();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.status === 401) showSignIn('That token is wrong, or its user was deleted.');
    else live.lost = true;
  }
}

/**
 * Another page starts empty and at the top; new filters keep the focus.
 * @param {string} hash
 */
function changePage(hash) {
  const page = byId('page');
  if (hash.split('?')[0] !== live.shown.split('?')[0]) {
    show(page, null);
    if (live.shown) page.focus();
    scrollTo(0, 0);
  }
  live.shown = hash;
  queueMicrotask(() => page.querySelectorAll('form').forEach(form => form.reset()));
}

async function refresh() {
  live.again = live.loading;
  if (live.loading || !session.token) return;
  clearTimeout(timer);
  live.loading = true;
  try {
    await load();
  } finally {
    live.loading = false;
    timer = setTimeout(refresh, live.again ? 0 : POLL_MS);
    showTop();
    showFreshness();
  }
}

async function listen() {
  if (live.following) return;
  live.following = true;
  let gathering = false;
  await followEvents(() => {
    if (gathering) return;
    gathering = true;
    setTimeout(() => {
      gathering = false;
      if (!live.loading) refresh();
    }, GATHER_MS);
  }).catch(refresh);
  live.following = false;
}

async function arrive() {
  const code = /^#code=(\w+)$/.exec(location.hash);
  if (code) {
    history.replaceState(null, '', to(''));
    try {
      setToken((await send('POST', '/sign-in', {code: code[1]})).token);
    } catch (error) {
      const reason = error instanceof Error ? error.message : String(error);
      if (!session.token) return showSignIn(reason);
      notify(`You are signed in as before: ${reason}`, true);
    }
  }
  if (session.token) refresh();
  else showSignIn();
}

addEventListener('hashchange', arrive);
addEventListener('refresh', refresh);
addEventListener('resize', refresh);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', refresh); // For the map.
document.addEventListener('visibilitychange', () => {
  showFreshness();
  refresh();
});
setInterval(showFreshness, 1000);
arrive();
