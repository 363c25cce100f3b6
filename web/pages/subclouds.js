import {action, confirm} from '../actions.js';
import {get, search, send} from '../api.js';
import {h} from '../dom.js';
import {
  badge, choice, countOf, empty, field, filters, heading, link, mark, pager, problem,
  subcloudLink, table, to,
} from '../parts.js';

const STATES = ['offline', 'host-trouble', 'out-of-sync', 'unknown', 'in-sync', 'unmanaged'];
const STATUSES = ['in-sync', 'out-of-sync', 'unknown'];
const LINKED_FILTERS = ['availability', 'sync', 'management'];
const PROBLEMS_SHOWN = 3;

/** @param {Subcloud} subcloud */
function problems(subcloud) {
  const checks = Object.entries(subcloud.checks);
  const wrong = checks.filter(([, check]) => check.status !== 'in-sync');
  wrong.sort(([, a], [, b]) => a.status.localeCompare(b.status));
  if (subcloud.state === 'offline' || subcloud.state === 'unmanaged' || !wrong.length) {
    const state = wrong.length ? 'not audited' : 'in sync';
    return h('span.quiet', null, checks.length ?
      `${countOf(checks.length, 'check')} ${state}` : '');
  }
  return [
    wrong.slice(0, PROBLEMS_SHOWN).map(([name, check]) =>
      h('div', null, mark(check.status), h('b', null, name), ' ', check.reason)),
    wrong.length > PROBLEMS_SHOWN &&
      h('span.quiet', null, `and ${wrong.length - PROBLEMS_SHOWN} more`),
  ];
}

/** @param {Record<string, string>} labels */
export function labelTags(labels) {
  const entries = Object.entries(labels);
  return [
    entries.slice(0, 6).map(([key, value]) =>
      h('a.tag', {href: to('subclouds', {select: `${key}=${value}`})}, `${key}=${value}`)),
    entries.length > 6 && h('span.quiet', null, `+${entries.length - 6}`),
  ];
}

/** @param {string | null} select */
export function auditNow(select) {
  return action(select ? 'Audit now' : 'Audit all now', async () => {
    const {total} = await get('/subclouds', {select, limit: 1});
    if (total > 1 && !await confirm('Audit now', `Every check runs at once on ${select ?
      `the ${countOf(total, 'subcloud')} that match ${select}` :
      `all ${countOf(total, 'subcloud')}`}.`,
    'Of the filters, only the selector narrows an audit.')) {
      return false;
    }
    const {requested} = await send('POST', '/audits', select ? {select} : {});
    return `Asked for ${countOf(requested, 'audit')}.`;
  });
}

/**
 * Filters that a link brought, which the form has no field for.
 * @param {URLSearchParams} query
 */
function otherFilters(query) {
  const keys = [...LINKED_FILTERS, 'reason'].filter(key => query.has(key));
  return keys.length > 0 && h('p', null, 'Only ', keys.map(key =>
    h('span.tag', null, `${key}: ${query.get(key)}`)), ' ', link(to('subclouds'), 'Show all'));
}

/** @type {Page} */
export async function subclouds(query) {
  const [status, groups] = await Promise.all([get('/status'), get('/groups', {limit: 1000})]);
  const asked = Object.fromEntries(query);
  if (!asked.check && asked.status) Object.assign(asked, {sync: asked.status, status: ''});
  /** @type {List<Subcloud> | string} */
  const list = await search('/subclouds', {limit: 50, ...asked});
  const form = filters('subclouds',
    field('Name', 'q', query), field('Selector', 'select', query, 'region=eu,!canary'),
    choice('State', 'state', query, STATES),
    choice('Group', 'group', query, groups.items.map((/** @type {MapGroup} */ g) => g.name)),
    choice('Check', 'check', query, Object.keys(status.checks)),
    choice('Status', 'status', query, STATUSES),
    choice('Sort by', 'sort', query, ['state', 'group'], 'name'),
    LINKED_FILTERS.map(name => h('input', {type: 'hidden', name, value: query.get(name)})));
  const results = typeof list === 'string' ? problem(list) :
    !status.subclouds.total ?
      empty('No subcloud yet.', 'muster join-token create --subcloud berlin') :
      !list.total ? empty('No subcloud matches.') : [
        table(['Subcloud', 'State', 'Checks', 'Group', 'Labels'], list.items.map(each => [
          subcloudLink(each.name), badge(each.state), problems(each), each.group,
          labelTags(each.labels)])),
        pager('subclouds', query, list, 'subcloud'),
      ];
  return [
    heading('Subclouds', status.subclouds.total > 0 && auditNow(query.get('select'))),
    h('section.card', null, form, otherFilters(query), results),
  ];
}
