import {action, confirm} from '../actions.js';
import {get, send} from '../api.js';
import {h} from '../dom.js';
import {
  age, badge, card, countOf, duration, empty, heading, link, mark, now, number, pager, subcloudLink,
  table, to, toneOf,
} from '../parts.js';
import {progress, STEP_STATES} from './rollouts.js';

const NO_LIMIT = 1000000; // The most that a rollout takes, which is how one asks for none.

/** @param {Rollout} rollout */
function controls({id, state, counts}) {
  const waiting = countOf(counts.pending + counts.deferred, 'waiting host');
  const running = countOf(counts.running, 'running step');
  /** @param {string} verb @param {string} reach */
  const button = (verb, reach) => action(verb, async () => {
    if (!await confirm(verb, reach)) return false;
    const after = await send('POST', `/rollouts/${id}/${verb.toLowerCase()}`);
    return `Rollout ${id} is ${after.state}.`;
  });
  const open = ['running', 'paused', 'failed'].includes(state);
  return [
    state === 'running' && button('Pause', `${waiting} will wait on. ${running} will finish.`),
    state === 'paused' &&
      button('Resume', `It goes on to ${waiting}, with the checks as they now are.`),
    open && counts.failed > 0 &&
      button('Retry', `It fixes ${countOf(counts.failed, 'failed host')} again, and ${waiting}.`),
    open && button('Abort',
      `${waiting} will be skipped. ${running} will finish. Nothing is undone.`),
  ];
}

/**
 * Where a step lies between the rollout's start and its end.
 * @param {Step} step
 * @param {Rollout} rollout
 */
function span(step, rollout) {
  if (!step.started_at) return '';
  const at = (/** @type {string | null | undefined} */ time) => time ? Date.parse(time) : now();
  const begin = at(rollout.created_at), whole = Math.max(at(rollout.ended_at) - begin, 1);
  const start = at(step.started_at), took = at(step.finished_at) - start;
  const percent = (/** @type {number} */ ms) => `${Math.min(100, 100 * ms / whole)}%`;
  return h('div.progress', null,
    h('div.track', null,
      h(`span.${toneOf(step.state)}`, {offset: percent(start - begin), size: percent(took)})),
    h('span.quiet', null, took < 1000 ? `${Math.max(took, 0)} ms` : duration(took)));
}

/** @param {Step} step */
function target(step) {
  const [name, host] = step.target.split('/');
  return subcloudLink(name, host);
}

/** @param {List<Step>} failed @param {string} page */
function failures({items, total}, page) {
  const all = items.length < total && link(to(page, {state: 'failed'}), `All ${number(total)}`);
  return total > 0 && card('Failed steps', all, h('ul.rows', null, items.map(step =>
    h('li', null, mark('failed'), h('div', null, target(step), ': ', step.detail,
      step.output && h('pre', null, step.output))))));
}

/** @param {Step[]} steps @param {Rollout} rollout */
function stepTable(steps, rollout) {
  return table(['Target', 'State', 'Timeline', 'Detail'], steps.map(step =>
    [target(step), badge(step.state), span(step, rollout), step.detail]));
}

/** @param {Rollout} rollout */
function atOnce({max_parallel, hosts_at_once, site_options_by_subcloud}) {
  const own = Object.keys(site_options_by_subcloud).length;
  const subclouds =
    max_parallel < NO_LIMIT ? countOf(max_parallel, 'subcloud') : 'any number of subclouds';
  return `${subclouds} and ${countOf(hosts_at_once, 'host')} at once` +
    (own ? `, but separate options for ${countOf(own, 'StarlingX subcloud')}` : '');
}

/** @type {Page} */
export async function rollout(query, id) {
  const page = `rollouts/${encodeURIComponent(id)}`;
  /** @type {[Rollout, List<Step>, List<Step>]} */
  const [it, steps, failed] = await Promise.all([
    get(`/${page}`), get(`/${page}/steps`, {limit: 100, ...Object.fromEntries(query)}),
    get(`/${page}/steps`, {state: 'failed', limit: 5})]);
  // In a long list, the steps at work would be pages away.
  const running = steps.next && it.state === 'running' && !query.has('state') &&
    (await get(`/${page}/steps`, {state: 'running', limit: 10})).items;
  const pace = [
    it.prestage && 'prestage only', it.finalize && 'finalize only', it.select,
    atOnce(it),
    it.delay !== '0s' && `${it.delay} apart`, it.gates.length && `gated by ${it.gates.join(', ')}`,
    ...Object.entries(it.site_options).map(
      ([key, value]) => `${key.replace(/_/g, ' ')}: ${value}`)];
  const counts = h('div.legend', null, query.has('state') && link(to(page), 'all'),
    STEP_STATES.filter(state => it.counts[state]).map(state =>
      link(to(page, {state}), mark(state), `${number(it.counts[state])} ${state}`)));
  return [
    heading([`Rollout ${it.id}: ${it.checks.join(', ')} `, badge(it.state)], controls(it)),
    h('p.quiet', null, `Started by ${it.user} `, age(it.created_at), ' · ',
      pace.filter(Boolean).join(' · ')),
    card('Progress', counts, progress(it),
      it.waiting_for && h('p.lead', null, `Waiting for ${it.waiting_for}`)),
    failures(failed, page),
    running && card('Running now', null,
      running.length ? stepTable(running, it) : empty('No step is running at this moment.')),
    card('Steps', null, stepTable(steps.items, it), pager(page, query, steps, 'step')),
  ];
}
