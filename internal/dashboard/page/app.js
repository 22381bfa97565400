// The page as a function of the server's entries and of the view, which is kept in the address.

import {columnsOf} from './columns.js';
import {detail} from './detail.js';
import {badge, byId, count, el, fill, icon, inert, number} from './dom.js';
import {follow} from './feed.js';
import {Grid} from './grid.js';
import {build, select, setKey, unshown} from './model.js';
import {side} from './side.js';

const filters = ['q', 'state', 'set', 'stage', 'addon', 'cause'];
const noFilters = Object.fromEntries(filters.map((name) => [name, '']));

function readView() {
  const stated = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries([...filters, 'sort', 'open', 'cell'].map((name) => [name, stated.get(name) ?? '']));
}

// As in style.css.
const narrow = matchMedia('(max-width: 760px)');

let view = readView();
let entries, model, saving;

const grid = new Grid((row, column, passing) => {
  if (!passing || view.open) go({open: row.key, cell: column.addon ?? ''});
});

function go(change) {
  const before = view;
  const sifted = [...filters, 'sort'].some((name) => name in change && change[name] !== before[name]);
  // The open cell may not be among the new rows.
  view = {...view, ...(sifted && {open: '', cell: ''}), ...change};
  // Browsers limit how often the address may change, and a held key would pass that.
  clearTimeout(saving);
  saving = setTimeout(() => history.replaceState(null, '', '#' + new URLSearchParams(Object.entries(view).filter(([, value]) => value))), 150);
  if (!model) return;
  if (view.set !== before.set) model = build(entries, view.set);
  if (sifted) grid.rewind();
  render();
  if (sifted || view.open !== before.open || view.cell !== before.cell) {
    grid.point(view.open, view.cell);
    byId('detail').scrollTop = 0;
  }
}

function render() {
  const {rows, tally, found, over} = select(model, view);
  const noun = model.fleet ? 'cluster' : 'add-on';
  const inDetail = byId('detail').contains(document.activeElement);
  const inSide = byId('side').contains(document.activeElement);
  renderTools();
  fill(byId('chips'), chips(tally, found));
  fill(byId('side'), side(model, view));
  fill(byId('detail'), view.open && detail(model, view));
  byId('detail').hidden = !view.open;
  fill(byId('empty'), !rows.length && nothing(over));
  fill(byId('count'), rows.length < model.rows.length && `${number(rows.length)} of `, count(model.rows.length, noun));
  grid.show(columnsOf(model, rows, view, narrow.matches), rows);
  // The button that had the focus may have gone.
  if (inDetail && !view.open) grid.focus();
  else if (inDetail && !byId('detail').contains(document.activeElement)) byId('detail').focus();
  // In a small window, the details take the side pane's place.
  else if (inSide && view.open && !byId('side').checkVisibility()) byId('detail').focus();
}

const addonIsGone = () => view.addon && !model.addons.includes(view.addon);

function renderTools() {
  const search = byId('search');
  search.placeholder = model.fleet ? 'Filter by name, label or cause, as in: env=prod -ready' : 'Filter by add-on, object or cause';
  if (search.value !== view.q) search.value = view.q;
  const addon = byId('addon');
  addon.parentNode.hidden = !model.fleet;
  fill(addon, el('option', {value: ''}, 'All'), model.addons.map((name) => el('option', {key: name, value: name}, name)),
    addonIsGone() && el('option', {key: view.addon, value: view.addon}, `${view.addon} (gone)`));
  addon.value = view.addon;
  byId('sort').value = view.sort;
}

function chips(tally, found) {
  if (view.state && !tally.some(({state}) => state === view.state)) tally.push({state: view.state, size: 0});
  const chip = (state, label, size) =>
    el('button.chip', {key: state, 'aria-pressed': view.state === state, go: {state: view.state === state ? '' : state}}, label, ' ', el('strong', null, number(size)));
  const active = (label, change) => el('button.tag', {key: label, go: change, 'aria-label': `Remove the filter: ${label}`}, label, ' ×');
  return [
    chip('', 'all', found),
    tally.map(({state, size}) => chip(state, badge(state), size)),
    view.set && active(`set ${model.scope[0]?.name ?? view.set}`, {set: '', stage: ''}),
    view.stage && active(`stage ${view.stage}`, {stage: ''}),
    view.cause && active('one cause', {cause: ''}),
  ];
}

function nothing(over) {
  const {namespace, stale} = model.head;
  const say = (title, ...more) => [el('h2', null, title), el('p.soft', null, more)];
  const clear = el('button.link', {go: noFilters}, 'Clear the filters');
  if (addonIsGone()) return say(`The add-on ${view.addon} is gone`, clear);
  if (over) return say('This cause is over', clear);
  if (filters.some((name) => view[name])) return say('Nothing matches', clear);
  if (stale) return say('Nothing has been read yet');
  if (!model.fleet) return say(`No add-ons are recorded in namespace ${namespace}`, 'Run ', el('code', null, 'garboard apply'), ', or check ', el('code', null, '--inventory-namespace'), '.');
  if (model.sets.length) return say('No set has a cluster yet', 'Each set says why, under Rollouts.');
  return say(`There are no AddonSets in ${namespace ? 'namespace ' + namespace : 'any namespace'}`,
    'Apply one, and it shows here. For this cluster’s own add-ons, pass ', el('code', null, '--view=cluster'), '.');
}

function renderHead(head, lost) {
  const stale = {
    lost: 'The dashboard does not answer. Start garboard dashboard again, and this page goes on by itself.',
    hidden: 'The page was not kept up to date while it was out of sight.',
  }[lost] ?? head.stale;
  fill(byId('stale'), stale && el('p.banner', null, icon('warning'), el('span', null, el('strong', null, 'What you see may be out of date. '), stale)));
  // The time is kept from screen readers, which would announce each one.
  const read = head?.read && el('span.soft', {'aria-hidden': true}, 'read at ', new Date(head.read).toLocaleTimeString());
  fill(byId('live'), read, stale ? badge('unreachable', 'not live') : badge('ready', 'live'));
  if (!head) return;
  const scope = head.namespace ? `Fleet in ${head.namespace}` : 'Fleet';
  fill(byId('where'), el('strong', null, head.title), el('span.soft', null, head.view === 'fleet' ? scope : 'Add-ons of this cluster'));
  document.title = inert([head.title, 'Garboard'].filter(Boolean).join(' · '));
}

function press(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const searching = event.target === byId('search');
  if (searching && ['Enter', 'ArrowDown', 'Escape'].includes(event.key)) {
    if (event.key === 'Escape') go({q: ''});
    grid.focus();
  } else if (event.key === 'Escape') go(view.open ? {open: '', cell: ''} : noFilters);
  else if (searching || event.target instanceof HTMLSelectElement) return;
  else if (event.key === '/') byId('search').focus();
  else if (event.key === 'n') nextProblem();
  else return;
  event.preventDefault();
}

// The trouble of the sets themselves comes before that in the grid.
function nextProblem() {
  const sets = model ? unshown(model).map(setKey) : [];
  const next = sets[view.open && !sets.includes(view.open) ? sets.length : sets.indexOf(view.open) + 1];
  if (next) go({open: next, cell: ''});
  else grid.nextProblem();
}

function setTheme(theme) {
  document.documentElement.dataset.theme = byId('theme').value = theme;
  localStorage.setItem('theme', theme);
}

document.addEventListener('keydown', press);
document.addEventListener('click', ({target}) => {
  const change = target.closest('[data-go]')?.dataset.go;
  if (change) go(JSON.parse(change));
});
narrow.addEventListener('change', () => go({}));
addEventListener('hashchange', () => go(readView()));
byId('search').addEventListener('input', ({target}) => go({q: target.value}));
byId('addon').addEventListener('change', ({target}) => go({addon: target.value}));
byId('sort').addEventListener('change', ({target}) => go({sort: target.value}));
byId('theme').addEventListener('change', ({target}) => setTheme(target.value));

follow((latest, lost) => {
  renderHead(latest.get('head/'), lost);
  if (lost) return;
  const first = !model;
  model = build((entries = latest), view.set);
  render();
  if (first) grid.point(view.open, view.cell);
});
// Last, since a browser that blocks storage throws.
setTheme(localStorage.getItem('theme') ?? '');
