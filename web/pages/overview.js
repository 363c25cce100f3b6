import {get} from '../api.js';
import {h} from '../dom.js';
import {fleetMap, legend} from '../map.js';
import {
  alarmList, badge, bar, card, countOf, empty, link, mark, number, to, toneOf,
} from '../parts.js';
import {progress, title} from './rollouts.js';

const SYNC = ['in-sync', 'out-of-sync', 'unknown'];
const SEVERITIES = ['critical', 'major', 'minor', 'warning'];
const LISTED_MAX = 6;
const ALARMS_MAX = 3;

/** @param {number} count @param {string} label @param {string} state @param {string} href */
function figure(count, label, state, href) {
  return h(`a.figure.${count ? toneOf(state) : 'none'}`, {href}, h('b', null, number(count)),
    h('span', null, count > 0 && mark(state), label));
}

/** @param {Status} status */
function figures(status) {
  const list = (/** @type {object} */ query) => to('subclouds', query);
  const hurt = status.hosts.degraded + status.hosts.failed;
  return h('div.figures', null,
    figure(status.subclouds.online, `online, of ${number(status.subclouds.total)}`, 'online',
      list({availability: 'online'})),
    figure(status.subclouds.offline, 'offline', 'offline', list({availability: 'offline'})),
    figure(status.sync['in-sync'], 'in sync', 'in-sync', list({sync: 'in-sync'})),
    figure(status.sync['out-of-sync'], 'out of sync', 'out-of-sync', list({sync: 'out-of-sync'})),
    figure(status.sync.unknown, status.subclouds.offline ? 'unknown or offline' : 'unknown',
      'unknown', list({sync: 'unknown'})),
    figure(hurt, hurt === 1 ? 'host in trouble' : 'hosts in trouble', 'host-trouble',
      list({state: 'host-trouble'})));
}

/** @param {List<Cause>} causes */
function causeList(causes) {
  if (!causes.total) return empty('No online subcloud is out of sync, and no check is failing.');
  return h('ul.rows', null, causes.items.slice(0, LISTED_MAX).map(({check, status, ...cause}) =>
    h('li', null, mark(status), h('div', null,
      link(to('subclouds', {check, status, reason: cause.reason}),
        countOf(cause.subclouds, 'subcloud')),
      ': ', cause.reason, ' ', h('span.tag', null, check)))));
}

/** @param {Record<string, Counts>} checks */
function checkList(checks) {
  const rows = Object.entries(checks).filter(([, counts]) => SYNC.some(state => counts[state]));
  if (!rows.length) return empty('No check applies to any host yet.', 'muster apply -f fleet.yaml');
  rows.sort(([, a], [, b]) => b['out-of-sync'] - a['out-of-sync'] || b.unknown - a.unknown);
  return h('div.checks', null, rows.map(([check, counts]) => [
    link(to('subclouds', {check, sort: 'state'}), check), bar(counts, SYNC),
    h('div.legend', null, SYNC.filter(status => counts[status]).map(status =>
      h('a', {href: to('subclouds', {check, status}), title: status}, mark(status),
        number(counts[status]), h('span.hidden', null, status)))),
  ]));
}

/**
 * The gravest first.
 * @param {Counts} counts
 * @returns {Promise<Alarm[]>}
 */
async function gravestAlarms(counts) {
  const severities = SEVERITIES.filter(severity => counts[severity]).slice(0, 2);
  const lists = await Promise.all(
    severities.map(severity => get('/alarms', {severity, limit: ALARMS_MAX})));
  return lists.flatMap(list => list.items).slice(0, ALARMS_MAX);
}

/** @param {Counts} counts @param {Alarm[]} alarms */
function alarmCard(counts, alarms) {
  return card('Alarms', h('div.legend', null, SEVERITIES.filter(name => counts[name]).map(
    severity => link(to('alarms', {severity}), mark(severity),
      `${number(counts[severity])} ${severity}`))),
  alarms.length ? alarmList(alarms) : empty('No alarm is active.'));
}

/** @param {Rollout[]} rollouts */
function rolloutCard(rollouts) {
  return card('Rollouts', link(to('rollouts'), 'All'), rollouts.length ?
    h('ul.rows', null, rollouts.map(rollout => h('li', null, badge(rollout.state), h('div', null,
      link(to(`rollouts/${rollout.id}`), title(rollout)),
      progress(rollout),
      rollout.waiting_for && h('div.quiet', null, `Waiting for ${rollout.waiting_for}`))))) :
    empty('No rollout is under way.'));
}

/** @type {Page} */
export async function overview() {
  const [status, map, causes, running, paused] = await Promise.all([
    get('/status'), get('/map'), get('/causes'),
    get('/rollouts', {state: 'running', limit: LISTED_MAX}),
    get('/rollouts', {state: 'paused', limit: LISTED_MAX}),
  ]);
  if (!map.total) {
    return card('Welcome to Muster', null,
      empty('No subcloud has joined yet. Make a token here, and give it to an agent on a host:',
        'muster join-token create --subcloud berlin',
        'muster-agent --state /var/lib/muster-agent --join TOKEN'));
  }
  const alarms = await gravestAlarms(status.alarms);
  const underWay = rolloutCard([...paused.items, ...running.items]);
  const checks =
    card('Checks', h('span.quiet', null, 'subclouds by status'), checkList(status.checks));
  const wrong = card('What is wrong', causes.total > LISTED_MAX &&
    link(to('subclouds', {sort: 'state'}), `${number(causes.total - LISTED_MAX)} more`),
  causeList(causes));
  const shortMap = map.total <= 600; // Then there is room beneath it.
  return [
    h('h1.hidden', null, 'Overview'), figures(status),
    h('div.columns', null,
      h('div', null, card('Fleet', legend(map), fleetMap(map)), shortMap && [underWay, checks]),
      h('div', null, wrong, !shortMap && underWay, alarmCard(status.alarms, alarms),
        !shortMap && checks)),
  ];
}
