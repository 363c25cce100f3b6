import {confirm, perform} from '../actions.js';
import {get, send, session} from '../api.js';
import {h, submitted} from '../dom.js';
import {
  age, badge, bar, card, empty, field, heading, link, number, pager, table, to,
} from '../parts.js';
import {describe} from '../plan.js';

export const STEP_STATES =
  ['complete', 'failed', 'undone', 'soaking', 'running', 'deferred', 'pending', 'skipped'];

/** @param {Rollout} rollout */
export function progress({counts, total}) {
  const done = counts.complete + counts.skipped + counts.failed + counts.undone;
  return h('div.progress', null, bar(counts, STEP_STATES),
    h('span.quiet', null, `${number(done)} of ${number(total)}`,
      counts.undone > 0 && `, ${number(counts.undone)} undone`));
}

/** @param {Rollout} rollout */
export function title({id, checks, undoes, enforces, superseded}) {
  const enforcing = superseded ? 'once enforced ' : 'enforcing ';
  const purpose = undoes ? `undo of ${undoes}, ` : enforces ? enforcing : '';
  return `${id}: ${purpose}${checks.join(', ')}`;
}

/** @param {Event} event */
function preview(event) {
  const {checks = '', gates, ...options} = submitted(event);
  const list = (/** @type {string} */ text) => text.split(/[\s,]+/).filter(Boolean);
  const body = {checks: list(checks), gates: gates && list(gates), ...options};
  perform(async () => {
    const plan = await send('POST', '/rollouts?dry_run=true', body);
    if (!await confirm('Start rollout', ...describe(plan))) return false;
    const {id} = await send('POST', '/rollouts', {...body, plan: plan.plan});
    location.assign(to(`rollouts/${id}`));
    return `Started rollout ${id}.`;
  });
}

/** @param {URLSearchParams} query @param {string[]} policies */
function startForm(query, policies) {
  const usual = (/** @type {string} */ value) => policies.length ? `policy, or ${value}` : value;
  return card('Start a rollout', null, h('form.filters', {onsubmit: preview},
    field('Checks, in order', 'checks', query, 'l3-conf l3-agent'),
    field('Selector', 'select', query, 'every host'),
    field('Policy', 'policy', query, policies.includes('default') ? 'default' : 'none'),
    field('Subclouds at once', 'max_parallel', query, usual('1')),
    field('Hosts at once', 'hosts_at_once', query, usual('1')),
    field('Delay', 'delay', query, usual('0s')), field('Canaries', 'canary', query, usual('0')),
    field('Gates', 'gates', query, usual('none')),
    field('Failures allowed', 'max_failures', query, usual('0')),
    h('button.primary', null, 'Preview the plan')));
}

/** @type {Page} */
export async function rollouts(query) {
  /** @type {[List<Rollout>, List<Rollout>, List<{name: string}>]} One page holds all, as a rule. */
  const [list, all, policies] = await Promise.all([
    get('/rollouts', {limit: 1000, cursor: query.get('cursor')}),
    get('/rollouts', {limit: 1000, all: true, state: 'complete'}),
    get('/policies', {limit: 1000})]);
  // The plain list leaves out enforcement that is idle, though it may change a host at any time.
  const idle = all.items.filter(each =>
    each.enforces && !each.superseded && !list.items.some(({id}) => id === each.id));
  list.items = [...list.items, ...idle].sort((a, b) => Number(b.id) - Number(a.id));
  list.total += idle.length;
  const rows = list.items.map(each => [
    link(to(`rollouts/${each.id}`), title(each)), badge(each.state),
    progress(each), each.waiting_for, [age(each.created_at), h('div.quiet', null, each.user)]]);
  return [
    heading('Rollouts'),
    session.admin && startForm(query, policies.items.map(({name}) => name)),
    h('section.card', null, list.total ?
      [table(['Rollout', 'State', 'Progress', 'Waiting for', 'Started'], rows),
        pager('rollouts', query, list, 'rollout')] :
      empty('No rollout yet. One fixes a check on every host that needs it, at a pace you set.',
        'muster rollout start CHECK --dry-run')),
  ];
}
