// The fleet as cells. A few are tiles with names; thousands are painted on a canvas.
import {h} from './dom.js';
import {countOf, link, mark, number, to, toneOf, words} from './parts.js';

const TILES_MAX = 60;

/** @typedef {(pen: CanvasRenderingContext2D, x: number, y: number, size: number) => void} Shape */

/** @param {number[]} points In units of the cell. @returns {Shape} */
function polygon(...points) {
  return (pen, x, y, size) => {
    pen.moveTo(x + points[0] * size, y + points[1] * size);
    for (let i = 2; i < points.length; i += 2) {
      pen.lineTo(x + points[i] * size, y + points[i + 1] * size);
    }
    pen.closePath();
  };
}

/**
 * The same shapes as the style sheet's marks.
 * @type {Record<string, Shape>}
 */
const SHAPES = {
  good: (pen, x, y, size) => pen.rect(x, y, size, size),
  warn: polygon(0.5, 0, 1, 1, 0, 1),
  hurt: polygon(0.5, 0, 1, 0.5, 0.5, 1, 0, 0.5),
  bad: polygon(0.22, 0, 0.5, 0.28, 0.78, 0, 1, 0.22, 0.72, 0.5, 1, 0.78, 0.78, 1, 0.5, 0.72,
    0.22, 1, 0, 0.78, 0.28, 0.5, 0, 0.22),
  plain: (pen, x, y, size) => pen.rect(x, y + size * 0.4, size, size * 0.2),
  open: (pen, x, y, size) => {
    pen.rect(x, y, size, size);
    pen.rect(x + size * 0.2, y + size * 0.2, size * 0.6, size * 0.6);
  },
};

/** @param {number} total */
function pitchFor(total) {
  return total <= 600 ? 20 : total <= 3000 ? 13 : total <= 15000 ? 7 : 5;
}

/** @param {Element} canvas @param {number} pitch */
function columnsOf(canvas, pitch) {
  return Math.max(1, Math.floor(canvas.clientWidth / pitch));
}

/** @param {HTMLCanvasElement} canvas @param {MapGroup} group @param {FleetMap} map */
function paint(canvas, group, map) {
  const pitch = pitchFor(map.shown), columns = columnsOf(canvas, pitch);
  const height = Math.ceil(group.states.length / columns) * pitch;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.height = `${height}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas), size = pitch - Math.round(pitch / 6);
  map.legend.forEach((state, digit) => {
    const tone = toneOf(state);
    pen.fillStyle = style.getPropertyValue(tone === 'good' ? '--calm' : `--${tone}`);
    for (let i = -1; (i = group.states.indexOf(String(digit), i + 1)) >= 0;) {
      pen.beginPath();
      SHAPES[tone](pen, i % columns * pitch, Math.floor(i / columns) * pitch, size);
      pen.fill('evenodd');
    }
  });
}

/** @param {MapGroup} group @param {FleetMap} map */
function cells(group, map) {
  /** @param {MouseEvent} event */
  const indexAt = event => {
    const pitch = pitchFor(map.shown);
    const columns = columnsOf(/** @type {Element} */ (event.currentTarget), pitch);
    const column = Math.min(Math.floor(event.offsetX / pitch), columns - 1);
    return Math.floor(event.offsetY / pitch) * columns + column;
  };
  return h('canvas', {
    'role': 'img',
    'aria-label': `The subclouds of ${group.name}; the group's name leads to them as a list`,
    'paint': (/** @type {HTMLCanvasElement} */ canvas) => paint(canvas, group, map),
    'onpointermove': (/** @type {MouseEvent} */ event) => {
      const i = indexAt(event), name = group.subclouds[i];
      /** @type {HTMLElement} */ (event.currentTarget).title =
        name ? `${name}: ${words(map.legend[Number(group.states[i])])}` : '';
    },
    'onclick': (/** @type {MouseEvent} */ event) => {
      const name = group.subclouds[indexAt(event)];
      if (name) location.assign(to(`subclouds/${name}`));
    },
  });
}

/** @param {MapGroup} group @param {FleetMap} map */
function tiles(group, map) {
  return h('div.tiles', null, group.subclouds.map((name, i) => {
    const state = map.legend[Number(group.states[i])];
    return h(`a.tile.${toneOf(state)}`, {href: to(`subclouds/${name}`)}, h('b', null, name),
      h('span', null, mark(state), words(state)));
  }));
}

/** @param {FleetMap} map */
export function legend(map) {
  const all = map.groups.map(group => group.states).join('');
  return h('div.legend', null, map.legend.map((state, digit) => {
    const count = all.split(String(digit)).length - 1;
    return count > 0 &&
      link(to('subclouds', {state}), mark(state), `${number(count)} ${words(state)}`);
  }));
}

/** @param {FleetMap} map */
export function fleetMap(map) {
  return [
    map.groups.map(group => h('div.group', null,
      h('h3', null, link(to('subclouds', {group: group.name, sort: 'state'}), group.name), ' ',
        h('span.quiet', null, countOf(group.subclouds.length, 'subcloud'))),
      map.shown <= TILES_MAX ? tiles(group, map) : cells(group, map))),
    map.shown < map.total && h('p.quiet', null, `The first ${number(map.shown)} are shown.`),
  ];
}
