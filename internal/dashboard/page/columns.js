// What the grid's columns hold. Each has a title, a width in pixels, and what it shows of a row.

import {badge, el, icon, number} from './dom.js';

const fit = (longest, least, most) => Math.min(Math.max(longest * 7.2 + 24, least), most);
const longest = (texts) => texts.reduce((most, text) => Math.max(most, text.length), 0);

export function revisionOf({revision, assigned, leaving, pinned}) {
  if (leaving) return 'leaving';
  return (revision && revision !== assigned ? `${revision} → ${assigned}` : String(assigned)) + (pinned ? ' pinned' : '');
}

export function columnsOf(model, rows, view, narrow) {
  const state = {title: 'State', width: 116, show: (row) => badge(row.state), unwell: (row) => row.state !== 'ready'};
  const [name, ...columns] = model.fleet ? fleetColumns(model, rows, view, state) : clusterColumns(model, state);
  if (!narrow) return [name, ...columns];
  // The details have what is left out.
  return [{...name, width: Math.min(name.width, 130)}, ...columns.filter((column) => !model.fleet || column === state || column.addon)];
}

function fleetColumns(model, rows, view, state) {
  const [set, ...others] = model.scope;
  const several = others.length > 0;
  const revisions = (row) => row.bindings.map((b) => (several ? `${b.set.name} ` : '') + revisionOf(b)).join(', ');
  // Long names must not push the numbers out.
  const named = longest(model.rows.map(revisions)) <= 26;
  const brief = (row) => (named ? revisions(row) : row.bindings.map(revisionOf).join(', '));
  const marks = (row) => row.troubles.some((one) => one.state === 'warning') && [icon('warning'), el('span.unseen', null, 'has warnings')];
  return [
    {
      title: 'Cluster', width: fit(longest(model.rows.map((row) => (model.spread ? row.key : row.name))) + 2, 110, 320), tip: (row) => row.key,
      show: (row) => [el('span.name', null, model.spread && el('span.soft', null, row.namespace + '/'), row.name), marks(row)],
    },
    state,
    !several && set?.stages?.length > 1 && {title: 'Stage', width: fit(longest(set.stages.map((s) => s.name)), 64, 160), show: (row) => soft(row.bindings[0].stage)},
    {title: 'Revision', width: fit(longest(model.rows.map(brief)), 76, 320), tip: revisions, show: (row) => soft(brief(row))},
    ...model.addons.filter((addon) => !view.addon || addon === view.addon).map((addon) => addonColumn(addon, rows, view)),
    view.addon && {title: 'Cause', width: 240, grows: true, addon: view.addon, show: (row) => soft(summary(causeOf(row, view.addon)))},
  ].filter(Boolean);
}

const soft = (text) => el('span.soft', null, text);
const summary = (cause) => cause && [cause.object, cause.message].filter(Boolean).join(': ');

function causeOf(row, addon) {
  const cell = row.cells.get(addon);
  const fight = cell.state === 'fight' && cell.binding.fights.find((one) => one.addon === addon);
  // A fight's message names its object.
  if (fight) return {message: fight.message};
  return cell.state === 'unloaded' ? cell.binding.set.cause : cell.binding.cause ?? cell.causes?.[0];
}

function addonColumn(addon, rows, view) {
  const unwell = (row) => !['ready', 'unknown', undefined].includes(row.cells.get(addon)?.state);
  const cells = rows.map((row) => row.cells.get(addon)).filter(Boolean);
  const counted = (words, is) => cells.some(is) && `${number(cells.filter(is).length)} ${words}`;
  const notes = [
    counted('not ready', ({state, health}) => !['ready', 'unknown', 'unloaded'].includes(health ?? state)),
    counted('in a fight', ({state}) => state === 'fight'),
    cells.some(({state}) => state === 'unloaded') && 'does not load',
  ].filter(Boolean).join(', ');
  const version = Math.min(longest(cells.map((cell) => cell.version ?? '')), 16);
  const width = Math.max(fit(Math.max(addon.length, notes.length - 3), 100, 220), version && fit(version + (rows.some(unwell) ? 11 : 4), 100, 220));
  return {
    title: addon, addon, unwell, width, note: notes,
    go: {addon: view.addon ? '' : addon},
    tip: (row) => row.cells.has(addon) ? summary(causeOf(row, addon)) : 'Not on this cluster',
    show(row) {
      const cell = row.cells.get(addon);
      if (!cell) return el('span.unseen', null, 'not on this cluster');
      const repaired = cell.binding.repairs?.some((repair) => repair.addon === addon);
      return [
        // Only trouble is spelled out, so that it stands out of a thousand rows.
        unwell(row) ? badge(cell.state) : [icon(cell.state), el('span.unseen', null, cell.state)],
        repaired && el('span.mark', {role: 'img', 'aria-label': 'drift was repaired', title: 'Drift was repaired'}, icon('repaired')),
        cell.version && el('span.soft.version', null, cell.version),
      ];
    },
  };
}

function clusterColumns(model, state) {
  const objects = (row) => row.cells.get(row.key).objects ?? [];
  const tally = (title, counts) => ({title, width: 84, show: (row) => soft(number(objects(row).filter(counts).length))});
  const why = (row) => summary(row.troubles.find((one) => one.state === row.state)?.cause);
  const versions = model.rows.map((row) => row.cells.get(row.key).version ?? '');
  return [
    {title: 'Add-on', width: fit(longest(model.addons), 160, 320), show: (row) => el('span.name', null, row.name)},
    state,
    versions.some(Boolean) && {title: 'Version', width: fit(longest(versions), 76, 180), show: (row) => soft(row.cells.get(row.key).version)},
    tally('Objects', () => true),
    tally('Ready', (object) => object.state === 'ready'),
    tally('Drifted', (object) => object.drifted),
    {title: 'Cause', width: 160, grows: true, tip: why, show: (row) => soft(why(row))},
  ].filter(Boolean);
}
