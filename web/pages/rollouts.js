import {confirm, perform} from '../actions.js';
import {get, send, session} from '../api.js';
import {h, submitted} from '../dom.js';
import {
  age, badge, bar, card, countOf, empty, field, heading, link, number, pager, table, to,
} from '../parts.js';

export const STEP_STATES = ['complete', 'failed', 'running', 'deferred', 'pending', 'skipped'];
const PLAN_STEPS_SHOWN = 100;

/** @param {Rollout} rollout */
export function progress({counts, total}) {
  const done = counts.complete + counts.skipped + counts.failed;
  return h('div.progress', null, bar(counts, STEP_STATES),
    h('span.quiet', null, `${number(done)} of ${number(total)}`));
}

/** @param {Plan} plan */
function describe(plan) {
  const {pending, deferred, skipped} = plan.counts;
  const steps = plan.steps.slice(0, PLAN_STEPS_SHOWN);
  const sentences = [
    pending ?
      `It will touch ${countOf(pending, 'host')} in ${countOf(plan.subclouds, 'subcloud')}.` :
      'By the last audits, no host can be or needs to be fixed now.',
    deferred && `It will fix ${countOf(deferred, 'deferred host')} when it can.`,
    skipped && `It will skip ${countOf(skipped, 'host')}.`,
    plan.least_time !== '0s' && `The delays alone take ${plan.least_time}.`,
  ];
  return [
    sentences.filter(Boolean).join(' '), ...plan.notes,
    table(['Target', 'State', 'Plan'],
      steps.map(step => [step.target, badge(step.state), step.detail])),
    steps.length < plan.total && `The first ${steps.length} of ${number(plan.total)} are listed.`,
  ];
}

/** @param {Event} event */
function preview(event) {
  const {checks = '', gates, ...options} = submitted(event);
  const list = (/** @type {string} */ text) => text.split(/[\s,]+/).filter(Boolean);
  const body = {checks: list(checks), gates: gates && list(gates), ...options};
  perform(async () => {
    const plan = await send('POST', '/rollouts?dry_run=true', body);
    if (!await confirm('Start rollout', ...describe(plan))) return false;
    const {id} = await send('POST', '/rollouts', body);
    location.assign(to(`rollouts/${id}`));
    return `Started rollout ${id}.`;
  });
}

/** @param {URLSearchParams} query */
function startForm(query) {
  return card('Start a rollout', null, h('form.filters', {onsubmit: preview},
    field('Checks, in order', 'checks', query, 'l3-conf l3-agent'),
    field('Selector', 'select', query, 'every host'),
    field('Subclouds at once', 'max_parallel', query, '1'),
    field('Hosts at once', 'hosts_at_once', query, '1'), field('Delay', 'delay', query, '0s'),
    field('Canaries', 'canary', query, '0'), field('Gates', 'gates', query, 'none'),
    field('Failures allowed', 'max_failures', query, '0'),
    h('button.primary', null, 'Preview the plan')));
}

/** @type {Page} */
export async function rollouts(query) {
  /** @type {List<Rollout>} Few are kept, so one page holds them all. */
  const list = await get('/rollouts', {limit: 1000, cursor: query.get('cursor')});
  const rows = list.items.reverse().map(each => [
    link(to(`rollouts/${each.id}`), `${each.id}: ${each.checks.join(', ')}`), badge(each.state),
    progress(each), each.waiting_for, [age(each.created_at), h('div.quiet', null, each.user)]]);
  return [
    heading('Rollouts'), session.admin && startForm(query),
    h('section.card', null, list.total ?
      [table(['Rollout', 'State', 'Progress', 'Waiting for', 'Started'], rows),
        pager('rollouts', query, list, 'rollout')] :
      empty('No rollout yet. One fixes a check on every host that needs it, at a pace you set.',
        'muster rollout start CHECK --dry-run')),
  ];
}
