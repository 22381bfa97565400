// What the grid's columns hold. Each has a title, a width in pixels, and what it shows of a row.

import {badge, el, icon, number} from './dom.js';

const fit = (longest, least, most) => Math.min(Math.max(longest * 7.2 + 24, least), most);
const longest = (texts) => texts.reduce((most, text) => Math.max(most, text.length), 0);

export function revisionOf({revision, assigned, leaving}) {
  if (leaving) return 'leaving';
  return revision && revision !== assigned ? `${revision} → ${assigned}` : String(assigned);
}

export function columnsOf(model, rows, view) {
  const state = {title: 'State', width: 116, show: (row) => badge(row.state), unwell: (row) => row.state !== 'ready'};
  return model.fleet ? fleetColumns(model, rows, view, state) : clusterColumns(model, state);
}

function fleetColumns(model, rows, view, state) {
  const [set, ...others] = model.scope;
  const several = others.length > 0;
  const revisions = (row) => row.bindings.map((b) => (several ? `${b.set.name} ` : '') + revisionOf(b)).join(', ');
  const marks = (row) => row.troubles.some((one) => one.state === 'warning') && [icon('warning'), el('span.unseen', null, 'has warnings')];
  return [
    {
      title: 'Cluster', width: fit(longest(model.rows.map((row) => (model.spread ? row.key : row.name))) + 2, 110, 320), tip: (row) => row.key,
      show: (row) => [el('span.name', null, model.spread && el('span.soft', null, row.namespace + '/'), row.name), marks(row)],
    },
    state,
    !several && set?.stages?.length > 1 && {title: 'Stage', width: fit(longest(set.stages.map((s) => s.name)), 64, 160), show: (row) => soft(row.bindings[0].stage)},
    {title: 'Revision', width: fit(longest(model.rows.map(revisions)) - 2, 76, 200), tip: revisions, show: (row) => soft(revisions(row))},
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
  return fight ? {message: fight.message} : cell.binding.cause ?? cell.causes?.[0];
}

function addonColumn(addon, rows, view) {
  const unwell = (row) => !['ready', 'unknown', undefined].includes(row.cells.get(addon)?.state);
  const troubled = rows.filter(unwell).length;
  return {
    title: addon, addon, unwell, width: fit(addon.length, 92, 180), note: troubled > 0 && `${number(troubled)} not ready`,
    go: {addon: view.addon ? '' : addon},
    tip: (row) => row.cells.has(addon) ? summary(causeOf(row, addon)) : 'Not on this cluster',
    show(row) {
      const state = row.cells.get(addon)?.state;
      if (!state) return el('span.unseen', null, 'not on this cluster');
      // Only trouble is spelled out, so that it stands out of a thousand rows.
      return unwell(row) ? badge(state) : [icon(state), el('span.unseen', null, state)];
    },
  };
}

function clusterColumns(model, state) {
  const objects = (row) => row.cells.get(row.key).objects ?? [];
  const tally = (title, counts) => ({title, width: 84, show: (row) => soft(number(objects(row).filter(counts).length))});
  const why = (row) => summary(row.troubles[0]?.cause);
  return [
    {title: 'Add-on', width: fit(longest(model.addons), 160, 320), show: (row) => el('span.name', null, row.name)},
    state,
    tally('Objects', () => true),
    tally('Ready', (object) => object.state === 'ready'),
    tally('Drifted', (object) => object.drifted),
    {title: 'Cause', width: 160, grows: true, tip: why, show: (row) => soft(why(row))},
  ];
}
