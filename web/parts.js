// The pieces that pages share.
import {queryOf, session} from './api.js';
import {h, submitted} from './dom.js';

/** Each tone has a mark and always comes with a word, so no state is told by colour alone. */
const TONES = {
  good: ['in-sync', 'online', 'available', 'complete', 'good', 'Applied', 'Committed', 'valid'],
  warn: ['out-of-sync', 'degraded', 'major', 'paused', 'deferred', 'weak', 'missing', 'locked',
    'Partial-Apply', 'Partial-Remove', 'expiring', 'undone'],
  bad: ['offline', 'failed', 'critical', 'lost', 'expired'],
  hurt: ['host-trouble'],
  busy: ['running', 'soaking'],
  plain: ['unmanaged', 'skipped', 'aborted', 'Available'],
};

/** @param {string} state */
export function toneOf(state) {
  const found = Object.entries(TONES).find(([, states]) => states.includes(state));
  return found ? found[0] : 'open';
}

/** @param {string} state */
export function words(state) {
  return /^[A-Z]/.test(state) ? state : state.replace(/-/g, ' ');
}

/** @param {string} state */
export function mark(state) {
  return h(`i.mark.${toneOf(state)}`, {'aria-hidden': 'true'});
}

/** @param {string} state */
export function badge(state) {
  return h(`span.badge.${toneOf(state)}`, null, mark(state), words(state));
}

/** @param {number} count */
export function number(count) {
  return count.toLocaleString('en');
}

/** @param {number} count @param {string} noun */
export function countOf(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function now() {
  return Date.now() + session.clockAheadMs;
}

/** @param {number} ms */
export function duration(ms) {
  const s = Math.max(0, Math.round(ms / 1000));
  if (s < 90) return `${s} s`;
  if (s < 90 * 60) return `${Math.round(s / 60)} min`;
  return s < 48 * 3600 ? `${Math.round(s / 3600)} h` : `${number(Math.round(s / 86400))} days`;
}

/** @param {string | null | undefined} time */
export function age(time) {
  if (!time) return h('span.quiet', null, 'never');
  const ms = now() - Date.parse(time);
  return h('time', {datetime: time, title: new Date(time).toLocaleString()},
    ms < -2000 ? `in ${duration(-ms)}` : `${duration(ms)} ago`);
}

/** @param {string} page @param {Record<string, any>} [query] */
export function to(page, query = {}) {
  return `#/${page}${queryOf(query)}`;
}

/** @param {string} href @param {Child[]} children */
export function link(href, ...children) {
  return h('a', {href}, children);
}

/** @param {string} name @param {string | null} [host] */
export function subcloudLink(name, host) {
  return link(to(`subclouds/${encodeURIComponent(name)}`), host ? `${name}/${host}` : name);
}

/** @param {string} title @param {Child} aside @param {Child[]} content */
export function card(title, aside, ...content) {
  return h('section.card', null, h('header', null, h('h2', null, title), aside), content);
}

/** @param {Child} title @param {Child[]} controls */
export function heading(title, ...controls) {
  return h('div.heading', null, h('h1', null, title), h('div.controls', null, controls));
}

/** @param {string} text @param {string[]} commands */
export function empty(text, ...commands) {
  return h('div.empty', null, h('p', null, text),
    commands.length > 0 && h('pre', null, commands.join('\n')));
}

/** @param {string} text */
export function problem(text) {
  return h('p.problem', {role: 'alert'}, text);
}

/**
 * On a phone each row becomes a block, whose cells name their columns.
 * @param {string[]} columns
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  const cells = (/** @type {Child[]} */ row) =>
    row.map((cell, i) => h('td', {'data-column': columns[i]}, h('div', null, cell)));
  return h('div.scroll', null, h('table', null,
    h('thead', null, h('tr', null, columns.map(name => h('th', {scope: 'col'}, name)))),
    h('tbody', null, rows.map(row => h('tr', null, cells(row))))));
}

/** @param {Counts} counts @param {string[]} states */
export function bar(counts, states) {
  const present = states.filter(state => counts[state]);
  const label = present.map(state => `${counts[state]} ${words(state)}`).join(', ');
  return h('div.bar', {'role': 'img', 'aria-label': label, 'title': label},
    present.map(state => h(`span.${toneOf(state)}`, {size: counts[state]})));
}

/**
 * @param {string} page
 * @param {URLSearchParams} query
 * @param {List<unknown>} list
 * @param {string} noun
 */
export function pager(page, query, list, noun) {
  const at = (/** @type {string | null} */ cursor) =>
    to(page, {...Object.fromEntries(query), cursor});
  const partial = list.items.length < list.total;
  return h('nav.pager', {'aria-label': 'Pages'},
    h('span.quiet', null, partial && `${number(list.items.length)} of `, countOf(list.total, noun)),
    query.has('cursor') && h('a.button', {href: at(null)}, 'First page'),
    list.next && h('a.button', {href: at(list.next)}, 'Next page'));
}

/**
 * @param {string} label
 * @param {string} name
 * @param {URLSearchParams} query
 * @param {string} [placeholder]
 */
export function field(label, name, query, placeholder) {
  return h('label', null, label,
    h('input', {name, placeholder, value: query.get(name), spellcheck: 'false'}));
}

/**
 * @param {string} label
 * @param {string} name
 * @param {URLSearchParams} query
 * @param {string[]} values
 * @param {string} [blank]
 */
export function choice(label, name, query, values, blank = 'any') {
  const option = (/** @type {string} */ value) =>
    h('option', {value, selected: value === query.get(name)}, value);
  const any = h('option', null, blank);
  any.setAttribute('value', '');
  return h('label', null, label, h('select', {name}, any, values.map(option)));
}

/**
 * A form whose fields are the page's query.
 * @param {string} page
 * @param {Child[]} fields
 */
export function filters(page, ...fields) {
  const go = (/** @type {Event} */ event) => location.assign(to(page, submitted(event)));
  const chosen = (/** @type {Event} */ event) =>
    event.target instanceof HTMLSelectElement && go(event);
  return h('form.filters', {onsubmit: go, onchange: chosen, role: 'search'}, fields,
    h('button', null, 'Search'));
}

/** @param {Alarm[]} alarms */
export function alarmList(alarms) {
  return h('ul.rows', null, alarms.map(alarm => h('li', null, badge(alarm.severity),
    h('div', null, entityLink(alarm.entity), ' ', h('span.quiet', null, age(alarm.raised_at)),
      h('div', null, alarm.reason)))));
}

/** @param {string} entity */
export function entityLink(entity) {
  const site =
    /^subcloud=(.+?)(?:\.resource=.*|\.host=(.+?)(?:\.(?:network|resource)=.*)?)?$/.exec(entity);
  if (site) return subcloudLink(site[1], site[2]);
  const rollout = /^rollout=(\d+)$/.exec(entity);
  return rollout ? link(to(`rollouts/${rollout[1]}`), `rollout ${rollout[1]}`) : entity;
}

/** @param {Happening[]} events */
export function eventTable(events) {
  return table(['When', 'Where', 'What', 'User'], events.map(event =>
    [age(event.time), entityLink(event.entity), event.message, event.user || '']));
}
