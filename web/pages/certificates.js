import {search} from '../api.js';
import {h} from '../dom.js';
import {
  age, badge, choice, empty, field, filters, heading, now, pager, problem, subcloudLink, table,
  toneOf,
} from '../parts.js';

const DAY_MS = 86400000;
const HORIZON_DAYS = 3650;
/** @type {[number, string][]} */
const TICKS = [[1, '1 day'], [7, '1 week'], [30, '1 month'], [365, '1 year']];

/**
 * On a logarithmic scale, as the next days matter most.
 * @param {number} days
 */
function place(days) {
  return `${100 * Math.min(1, Math.log1p(Math.max(days, 0)) / Math.log1p(HORIZON_DAYS))}%`;
}

/** @param {Certificate} certificate */
function row(certificate) {
  const days = (Date.parse(certificate.expires_at) - now()) / DAY_MS;
  const state = certificate.expiry;
  return [
    [subcloudLink(certificate.subcloud, certificate.host), ' ',
      h('span.tag', null, certificate.check),
      h('div.quiet', null, certificate.certificate)],
    [badge(state), certificate.status === 'unknown' && h('div.quiet', null, 'last known')],
    [age(certificate.expires_at), h('div.quiet', null, certificate.expires_at.slice(0, 10))],
    h('div.track.wide', null, TICKS.map(([at, label]) => h('em', {offset: place(at)}, label)),
      h(`span.${toneOf(state)}`, {offset: '0%', size: place(days)})),
  ];
}

/** @param {List<Certificate>} list @param {URLSearchParams} query */
function results(list, query) {
  if (list.total) {
    return [table(['Certificate', 'State', 'Expires', 'Time left'], list.items.map(row)),
      pager('certificates', query, list, 'certificate')];
  }
  return query.toString() ? empty('No certificate matches.') :
    empty('No certificate has been seen yet. Add a check to the fleet file, and apply it:',
      'shop: {kind: tls, address: "shop.example.org:443"}', 'muster apply -f fleet.yaml');
}

/** @type {Page} */
export async function certificates(query) {
  /** @type {List<Certificate> | string} */
  const list = await search('/certificates', {limit: 50, ...Object.fromEntries(query)});
  return [
    heading('Certificates'),
    h('section.card', null,
      filters('certificates', field('Selector', 'select', query, 'region=eu'),
        choice('State', 'expiry', query, ['expired', 'expiring', 'valid'])),
      typeof list === 'string' ? problem(list) : results(list, query)),
  ];
}
