// Building blocks. Text from result files reaches the page only through `fill`, as text nodes, never as markup.

const visible = text => String(text).replace(/[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    c => '\\x' + c.charCodeAt(0).toString(16).padStart(2, '0'));

function fill(node, ...children) {
  const kept = children.flat(Infinity).filter(child => child || child === 0);
  node.replaceChildren(...kept.map(child => child instanceof Node ? child : visible(child)));
  return node;
}

function build(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node.addEventListener(key, value);
    else if (value !== false && value !== undefined) node.setAttribute(key, value);
  }
  return fill(node, children);
}

const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
    build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

const colour = index => `var(--c${index % 8})`;
const swatch = index => html('span', {class: 'swatch', style: `background: ${colour(index)}`});
const tag = (text, tone = '') => html('span', {class: `tag ${tone}`}, text);
const faint = text => html('p', {class: 'faint'}, text);

const card = (id, title, controls, ...body) =>
    html('section', {id}, html('div', {class: 'bar'}, html('h2', {}, title), controls), body);

/** A labelled menu. `choose` gets the index of the choice. */
const menu = (label, choices, choose) => html('label', {}, label,
    html('select', {change: event => choose(event.target.selectedIndex)}, choices.map(text => html('option', {}, text))));

/** Fills `parent` with the first few items, and a button for more. */
function fewAtATime(parent, items, first, draw, wrap = button => button) {
  const show = (from, to) => {
    parent.append(...items.slice(from, to).flatMap(draw));
    if (to >= items.length) return;
    const more = wrap(html('button', {click: () => { more.remove(); show(to, to + 200); }},
        `Show more (${commas(items.length - to)} left)`));
    parent.append(more);
  };
  show(0, first);
  return parent;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const distinct = values => [...new Set(values)];
const ascending = (a, b) => a - b;

// Units, as the terminal prints them.

const commas = value => value.toLocaleString('en-US');
const digits = value => String(Number(value.toPrecision(3)));

function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; ++unit) value /= 1000;
  return `${digits(value)} ${units[unit]}`;
}

const prefixed = unit => value => scaled(value, ['', 'k', 'M', 'G', 'T', 'P'].map(prefix => prefix + unit));
const bytes = prefixed('B');
const byteRate = prefixed('B/s');
const flopRate = prefixed('FLOP/s');
const duration = microseconds => scaled(microseconds * 1000, ['ns', 'µs', 'ms', 's']);
const percent = share => `${share < 0.1 ? Number((100 * share).toPrecision(2)) : Math.round(100 * share)}%`;

function size(value) {
  for (const [unit, suffix] of [[2 ** 20, 'M'], [2 ** 10, 'K']]) {
    if (value >= unit && value % unit === 0) return value / unit + suffix;
  }
  return Number.isInteger(value) ? commas(value) : digits(value);
}
