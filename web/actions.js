// Changes: an admin's buttons, the confirmation that states their reach, and the outcome.
import {session} from './api.js';
import {byId, h, show} from './dom.js';

const NOTICE_MS = 8000;
const FAILURE_NOTICE_MS = 30000;
let noticeTimer = 0;
let performing = false; // A second press during a slow plan must not open a second dialog.

/** @param {string} text @param {boolean} [failed] */
export function notify(text, failed = false) {
  show(byId('notice'), h(failed ? 'p.bad' : 'p', null, text));
  clearTimeout(noticeTimer);
  const showMs = failed ? FAILURE_NOTICE_MS : NOTICE_MS;
  noticeTimer = setTimeout(() => show(byId('notice'), null), showMs);
}

/**
 * @param {string} verb
 * @param {Child[]} reach What it will do, and to how many.
 * @returns {Promise<boolean>}
 */
export function confirm(verb, ...reach) {
  const dialog = /** @type {HTMLDialogElement} */ (h('dialog', {'aria-label': verb},
    h('h2', null, `${verb}?`),
    reach.map(part => typeof part === 'string' ? h('p', null, part) : part),
    h('div.controls', null,
      h('button', {autofocus: true, onclick: () => dialog.close()}, 'Cancel'),
      h('button.primary', {onclick: () => dialog.close('yes')}, verb))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener('close', () => {
    dialog.remove();
    resolve(dialog.returnValue === 'yes');
  }));
}

/** @param {() => Promise<string | false>} act Gives what was done, or false if cancelled. */
export async function perform(act) {
  if (performing) return;
  performing = true;
  try {
    const outcome = await act();
    if (outcome) notify(outcome);
  } catch (error) {
    notify(error instanceof Error ? error.message : String(error), true);
  }
  performing = false;
  dispatchEvent(new Event('refresh'));
}

/**
 * Nothing, for a reader.
 * @param {string} label
 * @param {() => Promise<string | false>} act
 */
export function action(label, act) {
  return session.admin && h('button', {type: 'button', onclick: () => perform(act)}, label);
}
