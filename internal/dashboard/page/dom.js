// Building and updating elements. A string is only ever put in a text node or an attribute.

// As on the terminal, text from a cluster cannot hide characters or reorder what is around it.
const unsafe = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

export const inert = (text) =>
  String(text).replace(unsafe, (c) => (c === '\n' ? '\\n' : '\\u' + c.codePointAt(0).toString(16).padStart(4, '0')));

export const byId = (id) => document.getElementById(id);

// Children may be nested in lists, and anything falsy is left out.
const nodes = (children) =>
  children.flat(Infinity).filter(Boolean).map((child) => (child instanceof Node ? child : new Text(inert(child))));

function setAttribute(node, name, value) {
  if (name === 'style') node.style.cssText = value; // The policy forbids the attribute, but not the object model.
  else node.setAttribute(name, value);
}

// el takes "tag.class.class". The attribute "go" is the change of view that a click makes, and "key" tells siblings apart for fill.
export function el(name, attributes, ...children) {
  const [tag, ...classes] = name.split('.');
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(' ');
  for (const [attribute, value] of Object.entries(attributes ?? {})) {
    if (value === undefined) continue;
    if (attribute === 'go') node.dataset.go = JSON.stringify(value);
    else setAttribute(node, attribute === 'key' ? 'data-key' : attribute, inert(value));
  }
  node.append(...nodes(children));
  return node;
}

export function icon(state) {
  const space = 'http://www.w3.org/2000/svg';
  const svg = document.createElementNS(space, 'svg');
  svg.setAttribute('class', 'icon');
  svg.setAttribute('aria-hidden', 'true');
  svg.dataset.state = state;
  svg.appendChild(document.createElementNS(space, 'use')).setAttribute('href', byId('i-' + state) ? '#i-' + state : '#i-unknown');
  return svg;
}

export const badge = (state, word = state) => el('span.badge', {'data-state': state}, icon(state), el('span', null, word));

// A hint marks what to type with backticks.
export const hint = (text) => text && el('p.hint', null, text.split('`').map((part, i) => (i % 2 ? el('code', null, part) : part)));

// fill changes only what differs, so that an update takes away neither focus, selection nor a click under way.
export function fill(parent, ...children) {
  patchChildren(parent, nodes(children));
}

// Nodes of one identity are paired in their order.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;

function patchChildren(parent, wanted) {
  const unused = Map.groupBy(parent.childNodes, identity);
  const children = wanted.map((fresh) => {
    const old = unused.get(identity(fresh))?.shift();
    if (old && !old.isEqualNode(fresh)) patch(old, fresh);
    return old ?? fresh;
  });
  for (const old of [...unused.values()].flat()) old.remove();
  let next = parent.firstChild;
  for (const child of children) {
    // A node that is moved loses the focus, so the others go around it.
    if (child === next || child.contains(document.activeElement)) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function patch(old, fresh) {
  if (old instanceof Text) {
    old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const {name, value} of fresh.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  patchChildren(old, [...fresh.childNodes]);
}

export const number = (n) => n.toLocaleString('en');

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  let text = `${Math.floor(minutes / 1440)} days ago`;
  if (minutes < 1) text = 'just now';
  else if (minutes < 120) text = `${minutes} min ago`;
  else if (minutes < 2880) text = `${Math.floor(minutes / 60)} h ago`;
  return el('time', {datetime: time, title: new Date(time).toLocaleString()}, text);
}
