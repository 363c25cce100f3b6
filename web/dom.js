// Building the page, and bringing it up to date in place. Text is only ever a text node.

const HANDLERS = ['onclick', 'onsubmit', 'onchange', 'onpointermove', 'paint'];

/**
 * An element: h('a.quiet', {href}, 'text'). An attribute that is false or null is left out. `size`
 * sets a --size and `offset` an --offset for the style sheet, as the policy allows no style text.
 * @param {string} name
 * @param {Record<string, any> | null} attributes
 * @param {Child[]} children
 * @returns {HTMLElement}
 */
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes || {})) {
    if (HANDLERS.includes(key)) Object.assign(element, {[key]: value});
    else if (key === 'size' || key === 'offset') element.style.setProperty(`--${key}`, value);
    else if (value || value === 0) element.setAttribute(key, value === true ? '' : value);
  }
  append(element, children);
  return element;
}

/** @param {HTMLElement} parent @param {Child} child */
function append(parent, child) {
  if (Array.isArray(child)) child.forEach(each => append(parent, each));
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) parent.append(String(child));
}

/** @param {HTMLElement} old @param {HTMLElement} fresh */
function copyAttributes(old, fresh) {
  const sizedByPaint = old instanceof HTMLCanvasElement;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === old.getAttribute(name) || (sizedByPaint && value === null)) continue;
    if (name === 'style') old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const key of HANDLERS) Reflect.set(old, key, Reflect.get(fresh, key) || null);
}

/** @param {Node} parent @param {Node} model */
function morphChildren(parent, model) {
  const fresh = [...model.childNodes];
  [...parent.childNodes].slice(fresh.length).forEach(extra => extra.remove());
  fresh.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.appendChild(node);
    } else if (old.nodeName !== node.nodeName) {
      old.replaceWith(node);
    } else if (old instanceof HTMLElement && node instanceof HTMLElement) {
      copyAttributes(old, node);
      morphChildren(old, node);
    } else if (old.nodeValue !== node.nodeValue) {
      old.nodeValue = node.nodeValue;
    }
  });
}

/**
 * Give `parent` this content. Nodes are kept where they can be, and with them the focus, the
 * selection and whatever is half typed.
 * @param {HTMLElement} parent
 * @param {Child} content
 */
export function show(parent, content) {
  morphChildren(parent, h('div', null, content));
  for (const canvas of parent.querySelectorAll('canvas')) Reflect.get(canvas, 'paint')(canvas);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * The fields of a form that are filled in.
 * @param {Event} event
 */
export function submitted(event) {
  event.preventDefault();
  const data = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
  /** @type {Record<string, string>} */
  const fields = {};
  data.forEach((value, key) => {
    if (String(value).trim()) fields[key] = String(value).trim();
  });
  return fields;
}
