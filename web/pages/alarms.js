// The active alarms, and the log of events.
import {search} from '../api.js';
import {h} from '../dom.js';
import {
  age, badge, choice, empty, entityLink, eventTable, field, filters, heading, pager, problem, table,
} from '../parts.js';

/** @param {Alarm[]} list */
function alarmTable(list) {
  return table(['Severity', 'Alarm', 'Where', 'Reason and repair', 'Raised'], list.map(alarm => [
    [badge(alarm.severity), alarm.suppressed && h('div.quiet', null, 'suppressed')],
    [alarm.name, h('div.quiet', null, alarm.id)], entityLink(alarm.entity),
    [alarm.reason, h('div.quiet', null, alarm.repair)], age(alarm.raised_at)]));
}

/** @type {Page} */
export async function alarms(query) {
  /** @type {List<Alarm> | string} */
  const list = await search('/alarms', {limit: 50, ...Object.fromEntries(query)});
  return [
    heading('Alarms'),
    h('section.card', null,
      filters('alarms', field('Selector', 'select', query, 'region=eu'),
        choice('Severity', 'severity', query, ['critical', 'major', 'minor', 'warning']),
        choice('With suppressed', 'include_suppressed', query, ['yes'], 'no')),
      typeof list === 'string' ? problem(list) :
        list.total ? [alarmTable(list.items), pager('alarms', query, list, 'alarm')] :
          empty(query.toString() ? 'No alarm matches.' : 'No alarm is active.')),
  ];
}

/** @type {Page} */
export async function events(query) {
  /** @type {List<Happening> | string} */
  const list = await search('/events', {limit: 50, order: 'desc', ...Object.fromEntries(query)});
  return [
    heading('Events'),
    h('section.card', null,
      filters('events', field('Subcloud', 'subcloud', query),
        field('Type', 'type', query, 'alarm-raised'), field('User', 'user', query)),
      typeof list === 'string' ? problem(list) :
        list.total ? [eventTable(list.items), pager('events', query, list, 'event')] :
          empty('No event matches.')),
  ];
}
