import {action, confirm} from '../actions.js';
import {get, send, session} from '../api.js';
import {h} from '../dom.js';
import {
  age, alarmList, badge, card, empty, eventTable, heading, link, mark, number, table, to, words,
} from '../parts.js';
import {auditNow, labelTags} from './subclouds.js';

const EXPLAINED_MAX = 8;

/** @param {Why} why */
function sentences(why) {
  const wrong = why.audits.filter(audit => audit.status !== 'in-sync' && audit.sentences.length);
  return [
    h('p.lead', null, why.summary.join(' ')),
    h('ul.rows', null, wrong.slice(0, EXPLAINED_MAX).map(audit =>
      h('li', null, mark(audit.status), h('div', null, audit.sentences.join(' '))))),
    wrong.length > EXPLAINED_MAX && h('p.quiet', null, 'The table below has the rest.'),
  ];
}

/** @param {Audit | undefined} audit */
function auditCell(audit) {
  if (!audit) return h('span.quiet', null, 'does not apply');
  const differs = audit.status !== 'in-sync';
  return [
    badge(audit.status), ' ', audit.observed_at && h('span.quiet', null, age(audit.observed_at)),
    h('dl', null,
      differs && audit.expected && [h('dt', null, 'expected'), h('dd', null, audit.expected)],
      audit.seen && [h('dt', null, audit.status === 'unknown' ? 'last seen' : 'seen'),
        h('dd', null, audit.seen)],
      audit.status === 'unknown' && [h('dt', null, 'why'), h('dd', null, audit.reason)]),
  ];
}

/**
 * Hosts against checks, with the longer list running down the page.
 * @param {Why} why
 */
function matrix(why) {
  const hostOf = (/** @type {Audit} */ audit) => audit.host || 'from the controller';
  const hosts = [...new Set(why.audits.map(hostOf))].sort();
  const checks = [...new Set(why.audits.map(audit => audit.check))].sort();
  if (!checks.length) return empty('No check applies here.', 'muster apply -f fleet.yaml');
  const audits = new Map(why.audits.map(audit => [`${hostOf(audit)}/${audit.check}`, audit]));
  const cell = (/** @type {string} */ host, /** @type {string} */ check) =>
    auditCell(audits.get(`${host}/${check}`));
  return [
    hosts.length > checks.length ?
      table(['Host', ...checks],
        hosts.map(host => [h('b', null, host), ...checks.map(check => cell(host, check))])) :
      table(['Check', ...hosts],
        checks.map(check => [h('b', null, check), ...hosts.map(host => cell(host, check))])),
    why.audits.length < why.audits_total && h('p.quiet', null,
      `Only the worst ${number(why.audits.length)} of ${number(why.audits_total)} are shown.`),
  ];
}

/** @param {Host} host */
function lockButton(host) {
  const title = `${host.subcloud}/${host.name}`;
  const [verb, admin, effect] = host.admin === 'locked' ?
    ['Unlock', 'unlocked', 'Rollouts that wait for it will go on to fix it.'] :
    ['Lock', 'locked',
      'Until it is unlocked, no rollout fixes it and its silence raises no alarm.'];
  return action(verb, async () => {
    if (!await confirm(verb, `This affects 1 host, ${title}. ${effect}`)) return false;
    await send('PATCH', `/subclouds/${host.subcloud}/hosts/${encodeURIComponent(host.name)}`,
      {admin});
    return `${title} is ${admin}.`;
  });
}

/** @param {Host[]} hosts */
function hostTable(hosts) {
  const columns = ['Host', 'State', 'Heartbeats', 'Address'];
  return table(session.admin ? [...columns, ''] : columns, hosts.map(host => [
    h('b', null, host.name),
    [badge(host.availability), ' ', host.admin === 'locked' && badge('locked'),
      host.reasons.map(reason => h('div', null, reason))],
    host.networks.map(network => h('div', null, mark(network.state),
      `${network.name}: ${words(network.state)}, `,
        h('span.quiet', null, age(network.last_heard_at)))),
    host.address, ...session.admin ? [lockButton(host)] : [],
  ]));
}

/** @param {Subcloud} site */
function fixButton(site) {
  const checks =
    Object.keys(site.checks).filter(name => site.checks[name].status === 'out-of-sync');
  const href = to('rollouts', {checks: checks.join(' '), select: `subcloud=${site.name}`});
  return session.admin && checks.length > 0 && site.management === 'managed' &&
    h('a.button.primary', {href}, 'Roll out a fix…');
}

/** @type {Page} */
export async function subcloud(_query, name) {
  const path = `/subclouds/${encodeURIComponent(name)}`;
  /** @type {[Subcloud, Why, List<Happening>]} */
  const [site, why, history] = await Promise.all([
    get(path), get(`${path}/why`), get('/events', {subcloud: name, order: 'desc', limit: 15})]);
  const facts =
    [`group ${site.group}`, site.management, site.address, site.timezone, site.description];
  return [
    heading([site.name, ' ', badge(site.state)], auditNow(`subcloud=${site.name}`),
      fixButton(site)),
    h('p.quiet', null, facts.filter(Boolean).join(' · '), ' ', labelTags(site.labels)),
    card('Why', null, sentences(why)),
    why.alarms.length > 0 && card('Alarms', null, alarmList(why.alarms)),
    card('Checks', null, matrix(why)),
    why.hosts.length > 0 && card('Hosts', why.hosts.length < why.hosts_total &&
      h('span.quiet', null, `the worst of ${number(why.hosts_total)}`), hostTable(why.hosts)),
    card('History', link(to('events', {subcloud: name}), 'All'),
      history.total ? eventTable(history.items) : empty('Nothing has happened here yet.')),
  ];
}
