import {action, confirm} from '../actions.js';
import {get, send, session} from '../api.js';
import {h} from '../dom.js';
import {badge, countOf, empty, heading, link, pager, table, to} from '../parts.js';

/** @param {Patch} patch @param {number} subclouds Those that have the check `patching`. */
function applyButton(patch, subclouds) {
  return patch.repostate === 'Available' && action('Apply', async () => {
    const reach = `This applies ${patch.id} for every host. Up to ` +
      `${countOf(subclouds, 'subcloud')} will be out of sync until they have it. ` +
      'Nothing is installed until a rollout of patching' +
      (patch.reboot_required ? ', which will reboot each host.' : '.');
    if (!await confirm('Apply', reach)) return false;
    await send('POST', '/patches/apply', {ids: [patch.id]});
    return `${patch.id} is applied.`;
  });
}

/** @type {Page} */
export async function patches(query) {
  /** @type {[List<Patch>, Status]} */
  const [list, status] = await Promise.all([
    get('/patches', {limit: 100, cursor: query.get('cursor')}), get('/status')]);
  const counts = status.checks.patching || {};
  const audited = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const behind = counts['out-of-sync'] || 0;
  const columns = ['Patch', 'State', 'Release', 'Reboot', 'Requires', 'Applied for'];
  const rows = list.items.map(patch => [
    [h('b', null, patch.id), h('div.quiet', null, patch.summary)], badge(patch.patchstate),
    patch.sw_version, patch.reboot_required ? 'yes' : 'no', patch.requires.join(', '),
    patch.repostate === 'Available' ? '' : patch.select || 'every host',
    ...session.admin ? [applyButton(patch, audited)] : []]);
  return [
    heading('Patches', session.admin && behind > 0 &&
      h('a.button.primary', {href: to('rollouts', {checks: 'patching'})}, 'Roll out…')),
    behind > 0 && h('p.lead', null, 'Behind on patches: ',
      link(to('subclouds', {check: 'patching', status: 'out-of-sync'}),
        countOf(behind, 'subcloud'))),
    h('section.card', null, list.total ?
      [table(session.admin ? [...columns, ''] : columns, rows),
        list.next && pager('patches', query, list, 'patch file')] :
      empty('No patch has been uploaded.',
        'muster patch build DIR --key private.pem --output fix-1.patch',
        'muster patch upload fix-1.patch')),
  ];
}
