import {action, confirm} from '../actions.js';
import {get, send} from '../api.js';
import {h} from '../dom.js';
import {
  age, badge, card, countOf, duration, empty, heading, link, mark, now, number, pager, subcloudLink,
  table, to, toneOf,
} from '../parts.js';
import {describe} from '../plan.js';
import {progress, STEP_STATES, title} from './rollouts.js';

const NO_LIMIT = 1000000; // The most that a rollout takes, which is how one asks for none.

/** @param {Rollout} rollout */
function undoButton({id, state, counts, enforces, superseded, undoes, prestage, finalize}) {
  const changed = counts.complete + counts.failed + counts.soaking + counts.running;
  const stops = enforces && !superseded ? 'Enforcement will stop until it is resumed.' :
    ['running', 'paused'].includes(state) && `Rollout ${id} will be aborted.`;
  return changed > 0 && !undoes && !prestage && !finalize && action('Undo', async () => {
    const plan = await send('POST', `/rollouts/${id}/undo?dry_run=true`, {});
    const purpose = `A new rollout puts back what rollout ${id} has changed.`;
    if (!await confirm('Undo', stops, purpose, ...describe(plan))) return false;
    const undo = await send('POST', `/rollouts/${id}/undo`, {});
    location.assign(to(`rollouts/${undo.id}`));
    return `Started rollout ${undo.id}, which undoes rollout ${id}.`;
  });
}

/** @param {Rollout} rollout */
function controls(rollout) {
  const {id, state, counts, failures} = rollout;
  const enforces = rollout.enforces && !rollout.superseded;
  const waiting = countOf(counts.pending + counts.deferred, 'waiting host');
  const running = countOf(counts.running + counts.soaking, 'running step');
  const stops = enforces ? ' No drift is fixed until it is resumed.' : '';
  const leaves = rollout.undo ?
    'A step that fails or is left half done is undone; complete ones stay.' : 'Nothing is undone.';
  /** @param {string} verb @param {string} reach */
  const button = (verb, reach) => action(verb, async () => {
    if (!await confirm(verb, reach)) return false;
    const after = await send('POST', `/rollouts/${id}/${verb.toLowerCase()}`);
    return `Rollout ${id} is ${after.state}.`;
  });
  const open = ['running', 'paused', 'failed'].includes(state);
  // One that enforces is only at rest when it is complete, and can go on even after an abort.
  const atRest = enforces && state === 'complete';
  return [
    (state === 'running' || atRest) &&
      button('Pause', `${waiting} will wait on. ${running} will finish.${stops}`),
    (state === 'paused' || (enforces && state === 'aborted')) &&
      button('Resume', `It goes on to ${waiting}, with the checks as they now are.`),
    open && (failures > 0 || enforces) &&
      button('Retry', `It fixes ${countOf(failures, 'failed host')} again, and ${waiting}.`),
    open && button('Abort',
      `${waiting} will be skipped. ${running} will finish. ${leaves}${stops}`),
    undoButton(rollout),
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

/** @param {string} label @param {string} state @param {List<Step>} steps @param {string} page */
function setbacks(label, state, {items, total}, page) {
  const all = items.length < total && link(to(page, {state}), `All ${number(total)}`);
  return total > 0 && card(label, all, h('ul.rows', null, items.map(step =>
    h('li', null, mark(state), h('div', null, target(step), ': ', step.detail,
      step.output && h('pre', null, step.output))))));
}

/** @param {Step[]} steps @param {Rollout} rollout */
function stepTable(steps, rollout) {
  const ifWaves = (/** @type {any} */ cell) => rollout.waves.length ? [cell] : [];
  return table(['Target', 'State', ...ifWaves('Wave'), 'Timeline', 'Detail'], steps.map(step =>
    [target(step), badge(step.state), ...ifWaves(step.wave), span(step, rollout), step.detail]));
}

/** @param {Rollout} rollout */
function policyFacts({policy, waves, wave, first, soak, undo, min_available}) {
  return [
    policy && `policy ${policy}`, waves.length && `in wave ${wave} (waves ${waves.join(', ')})`,
    first && `${first} first`, soak !== '0s' && `soak ${soak}`, undo && 'undone on failure',
    min_available && `${countOf(min_available, 'host')} kept in service`,
  ];
}

/** @param {Rollout} rollout */
function purpose({undoes, undone_by, enforces, superseded, undoing}) {
  const other = (/** @type {string} */ id) => link(to(`rollouts/${id}`), `rollout ${id}`);
  return [
    undoes && ['It undoes ', other(undoes), ': a host that is complete is back as it was.'],
    superseded ? 'It enforced checks that have changed since.' :
      enforces && 'Muster started it to enforce its checks: to fix hosts whenever they drift.',
    undone_by && ['See ', other(undone_by), ', which was started to undo it.'],
    !undoes && undoing > 0 && `Still undoing ${countOf(undoing, 'host')}.`,
  ].map(text => text && h('p', null, text));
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
  /** @type {[Rollout, List<Step>, List<Step>, List<Step>]} */
  const [it, steps, failed, undone] = await Promise.all([
    get(`/${page}`), get(`/${page}/steps`, {limit: 100, ...Object.fromEntries(query)}),
    get(`/${page}/steps`, {state: 'failed', limit: 5}),
    get(`/${page}/steps`, {state: 'undone', limit: 5})]);
  // In a long list, the steps at work would be pages away.
  const running = steps.next && it.state === 'running' && !query.has('state') &&
    (await get(`/${page}/steps`, {state: 'running', limit: 10})).items;
  const pace = [
    it.prestage && 'prestage only', it.finalize && 'finalize only', it.select,
    ...policyFacts(it), atOnce(it),
    it.delay !== '0s' && `${it.delay} apart`, it.gates.length && `gated by ${it.gates.join(', ')}`,
    ...Object.entries(it.site_options).map(
      ([key, value]) => `${key.replace(/_/g, ' ')}: ${value}`)];
  const counts = h('div.legend', null, query.has('state') && link(to(page), 'all'),
    STEP_STATES.filter(state => it.counts[state]).map(state =>
      link(to(page, {state}), mark(state), `${number(it.counts[state])} ${state}`)));
  return [
    heading([`Rollout ${title(it)} `, badge(it.state)], controls(it)),
    h('p.quiet', null, `Started by ${it.user} `, age(it.created_at), ' · ',
      pace.filter(Boolean).join(' · ')),
    card('Progress', counts, progress(it), purpose(it),
      it.waiting_for && h('p.lead', null, `Waiting for ${it.waiting_for}`)),
    setbacks('Failed steps', 'failed', failed, page),
    setbacks('Undone steps', 'undone', undone, page),
    running && card('Running now', null,
      running.length ? stepTable(running, it) : empty('No step is running at this moment.')),
    card('Steps', null, stepTable(steps.items, it), pager(page, query, steps, 'step')),
  ];
}
