// What a dry run says, for the dialog that asks whether to start it.
import {h} from './dom.js';
import {badge, countOf, number, table} from './parts.js';

const STEPS_SHOWN = 100;
const NAMES_SHOWN = 5;

/** @param {Plan} plan */
function reach({counts: {pending, deferred, skipped}, subclouds}) {
  return [
    pending ?
      `It will touch ${countOf(pending, 'host')} in ${countOf(subclouds, 'subcloud')}.` :
      'By the last audits, no host can be or needs to be fixed now.',
    deferred && `It will fix ${countOf(deferred, 'deferred host')} when it can.`,
    skipped && `It will skip ${countOf(skipped, 'host')}.`,
  ];
}

/** @param {Plan} plan */
function manner({policy, soak, undo, least_time}) {
  const waits = soak === '0s' ? 'delays' : 'soaks and delays';
  return [
    policy && `It follows the policy ${policy}.`,
    soak !== '0s' && `Each host soaks for ${soak}.`,
    undo && 'A host that fails is undone.',
    least_time !== '0s' && `The ${waits} alone take ${least_time}.`,
  ];
}

/** @param {Plan} plan */
function cost({reboots, reboots_if_needed, download_bytes}) {
  return [
    reboots && `It reboots ${countOf(reboots, 'host')}.`,
    reboots_if_needed && `It reboots ${countOf(reboots_if_needed, 'host')} if needed.`,
    download_bytes && `Hosts download ${countOf(download_bytes, 'byte')} from the controller.`,
  ];
}

/** @param {string[]} some @param {number} count */
function names(some, count) {
  const more = count > NAMES_SHOWN ? ` and ${number(count - NAMES_SHOWN)} more` : '';
  return some.slice(0, NAMES_SHOWN).join(', ') + more;
}

/** @param {Plan} plan */
function cannotUndo({cannot_undo}) {
  const reasons = cannot_undo.map(({name, why}) => `${name} (${why})`);
  return reasons.length > 0 &&
    h('p.problem', null, `Cannot be undone: ${names(reasons, reasons.length)}.`);
}

/** @param {Plan} plan @returns {Child[]} */
export function describe(plan) {
  const steps = plan.steps.slice(0, STEPS_SHOWN);
  const waves = plan.waves.length > 1 ? plan.waves : [];
  return [
    [...reach(plan), ...manner(plan), ...cost(plan)].filter(Boolean).join(' '),
    ...waves.map(wave => `Wave ${wave.number}: ${names(wave.names, wave.count)}`),
    cannotUndo(plan), ...plan.notes,
    table(['Target', 'State', 'Plan'],
      steps.map(step => [step.target, badge(step.state), step.detail])),
    steps.length < plan.total && `The first ${steps.length} of ${number(plan.total)} are listed.`,
  ];
}
