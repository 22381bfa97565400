// The pane that a cell opens: the cause, the blocking chain, fights and drift.

import {revisionOf} from './columns.js';
import {ago, badge, count, el, hint, icon, number} from './dom.js';
import {chainOf, ownCause, setKey, worstFirst} from './model.js';

export function detail(model, view) {
  const row = model.rows.find((r) => r.key === view.open);
  const close = el('button.close', {'aria-label': 'Close', go: {open: '', cell: ''}}, '×');
  const set = model.sets.find((one) => setKey(one) === view.open);
  if (set) return [close, el('h2', null, set.name), section('Cause', set.cause ? causeBox(set.cause) : el('p.soft', null, 'This cause is over.'))];
  if (!row) return [close, el('h2', null, view.open), el('p.soft', null, model.fleet ? 'It is gone.' : 'The add-on is gone.')];
  if (!model.fleet) return [close, addonOfCluster(row.cells.get(row.key))];
  return [close, view.cell ? addonOfFleet(model, row, view.cell) : cluster(row)];
}

function keyedSection(key, title, ...children) {
  return children.flat(Infinity).some(Boolean) && el('section', {key, 'aria-label': title}, el('h3', null, title), children);
}

const section = (title, ...children) => keyedSection(title, title, children);

const causeBox = (cause) => el('div.box', null,
  cause.object && el('p.object', null, cause.object, cause.others && el('span.soft', null, ` and ${number(cause.others)} more`)),
  el('p', null, cause.message),
  cause.detail && el('p', null, cause.detail),
  cause.source && el('p.object.soft', null, cause.source),
  hint(cause.hint));

const facts = (pairs) => el('dl', null, pairs.map(([name, value]) => value && [el('dt', null, name), el('dd', null, value)]));

const setFacts = (binding) => [['Set', binding.set.name], ['Revision', revisionOf(binding)], ['Stage', binding.set.stages?.length > 1 && binding.stage]];

const releaseFacts = (cell) => [['Version', cell.version], ['Release', cell.release && String(cell.release)]];

function addonOfFleet(model, row, addon) {
  const cell = row.cells.get(addon);
  const title = el('h2', null, addon, el('span.soft', null, ' on '), el('button.link', {go: {cell: ''}}, row.name));
  if (!cell) return [title, el('p.soft', null, model.addons.includes(addon) ? 'This cluster does not have the add-on.' : 'The add-on is gone.')];
  const {binding} = cell;
  const tally = [cell.ready && `${number(cell.ready)} healthy`, cell.unready && `${number(cell.unready)} not ready`].filter(Boolean).join(', ');
  const chain = chainOf(row, cell);
  return [
    title,
    facts([['State', badge(cell.state)], ['Health', cell.health && badge(cell.health)], ['Last seen', cell.last && badge(cell.last)], ['Objects', tally], ...releaseFacts(cell), ...setFacts(binding)]),
    section('Halt', binding.harm && causeBox(binding.harm)),
    section('Source', cell.state === 'unloaded' && causeBox(binding.set.cause)),
    section('Cause', binding.cause ? causeBox(binding.cause) : cell.causes?.map(causeBox)),
    chain.length > 1 && section('Blocking chain', el('ol.chain', null, chain.map(chainLink))),
    section('Holds up', [...row.cells.values()].filter((other) => other.causes?.some((cause) => cause.blockedBy === addon)).map(addonLine)),
    upkeep([binding], addon),
  ];
}

function chainLink(cell, place) {
  // The first link's causes are just above.
  const cause = place > 0 && ownCause(cell);
  return el('li', {key: cell.addon}, addonLine(cell), cause && causeBox(cause), cell.blockedBy && el('p.soft', null, `needs ${cell.blockedBy}`));
}

const addonLine = (cell) => el('p.line', {key: cell.addon}, el('button.link', {go: {cell: cell.addon}}, cell.addon), badge(cell.state));

// upkeep is about one add-on, or else the whole cluster. A warning names no add-on, so both show it.
function upkeep(bindings, addon) {
  const all = (list) => bindings.flatMap((b) => b[list] ?? []).filter((one) => !addon || one.addon === addon);
  return [
    section('Fights', all('fights').map((fight) => causeBox({...fight, object: ''}))),
    section('Drift repaired', all('repairs').map((repair) => el('div.entry', null,
      el('p', null, repair.message), el('p.soft', null, ago(repair.last), repair.count > 1 && `, ${count(repair.count, 'time')}`)))),
    section('Warnings on this cluster', bindings.flatMap((b) => b.warnings ?? []).map((warning) => el('div.box', null, el('p', null, warning)))),
  ];
}

function cluster(row) {
  const since = row.bindings.find((b) => b.state === row.state)?.since;
  // Every set gives the same reason for a cluster that does not answer.
  const causes = new Map(row.bindings.filter((b) => b.cause).map((b) => [b.cause.message, b.cause]));
  return [
    el('h2', null, row.name),
    facts([['State', badge(row.state)], ['Since', since && ago(since)], ['Namespace', row.namespace]]),
    el('p.labels', {key: 'labels'}, row.labels.map((label) => el('button.tag', {key: label, go: {q: label}, title: 'Show the clusters with this label'}, label))),
    section('Halt', row.bindings.map((b) => b.harm && causeBox(b.harm))),
    section('Cause', [...causes.values(), ...row.bindings.flatMap((b) => b.turn ?? [])].map(causeBox)),
    upkeep(row.bindings),
    row.bindings.map((binding) => keyedSection(binding.set.id, `${binding.set.name}, revision ${revisionOf(binding)}`,
      (binding.cells ?? []).toSorted(worstFirst).map((cell) => el('div.entry', {key: cell.addon},
        addonLine(cell), cell.causes && el('p.soft', null, cell.causes[0].blockedBy ? `needs ${cell.blockedBy}` : cell.causes[0].message))))),
  ];
}

function addonOfCluster(cell) {
  const objects = (cell.objects ?? []).toSorted(worstFirst);
  const drifted = objects.filter((object) => object.drifted);
  return [
    el('h2', null, cell.addon),
    facts([['State', badge(cell.state)], ['Objects', cell.objects && number(objects.length)], ...releaseFacts(cell)]),
    section('Cause', cell.causes?.map(causeBox)),
    drifted.length > 0 && section('Drift',
      drifted.map((object) => causeBox({object: object.name, message: object.reason})),
      hint('`garboard diff` shows the change, and `garboard apply` undoes it.')),
    section('Objects', objects.map((object) => el('div.entry', {key: object.name},
      el('p.item', null, icon(object.state), el('span.object', null, object.name), el(object.state === 'ready' ? 'span.unseen' : 'span.soft', null, object.state)),
      (object.notes ?? []).map((note) => el('p.soft', null, note))))),
  ];
}
