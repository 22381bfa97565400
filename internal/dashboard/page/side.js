// The side pane: each set's rollout, and each cause once. All of it filters the grid.

import {ago, badge, count, el, hint, icon, number} from './dom.js';
import {causesOf, setKey, unshown} from './model.js';

const mostCauses = 50;

export function side(model, view) {
  // Those that need a person come first.
  const sets = model.sets.toSorted((a, b) => Number(!a.troubled) - Number(!b.troubled));
  const causes = causesOf(model.rows);
  const own = unshown(model);
  return [
    sets.length > 0 && el('section.sets', {key: 'sets'}, el('h2', null, 'Rollouts'), sets.map((set) => card(set, model, view))),
    model.rows.length + own.length > 0 && el('section.causes', {key: 'causes'},
      el('h2', null, 'Causes'),
      own.map((set) => setCauseButton(set, view)),
      causes.slice(0, mostCauses).map((group) => causeButton(group, model, view)),
      causes.length > mostCauses && el('p.soft', null, `And ${number(causes.length - mostCauses)} more. The filter searches them all.`),
      !causes.length && !own.length && el('p.soft', null, model.head.stale ? 'No problem was reported when the data were last live.' : 'No problem is reported.')),
    el('section.notes', null, (model.head.notes ?? []).map((note) => el('p', null, icon('warning'), el('span', null, note)))),
  ];
}

function toneOf({troubled, reason}) {
  const tones = {Ready: 'ready', Fight: 'fight', Unreachable: 'unreachable', Suspended: 'suspended', Waiting: 'waiting', Applied: 'applied', RolledBack: 'warning',
    Stale: 'stale', Held: 'suspended', AwaitingApproval: 'waiting', OutsideWindow: 'waiting'};
  return tones[reason] ?? (troubled ? 'failed' : 'pending');
}

function card(set, model, view) {
  const chosen = view.set === set.id;
  const kind = [set.kind !== 'AddonSet' && set.kind, set.revision && `revision ${set.revision}`].filter(Boolean).join(', ');
  const reason = set.reason.replace(/(?<=[a-z])[A-Z]/g, ' $&').toLowerCase();
  return el('div.card', {key: set.id, 'data-set': set.id},
    el('button.set', {'aria-pressed': chosen, go: {set: chosen ? '' : set.id, stage: '', cause: '', addon: ''}},
      el('span.line', null,
        el('strong', null, model.spread && !!set.namespace && el('span.soft', null, set.namespace + '/'), set.name), el('span.soft.whole', null, kind), badge(toneOf(set), reason)),
      el('span.message', {title: set.message}, set.message)),
    (set.steering ?? []).map((line) => el('p.steering', null, line)),
    hint(set.nextStep),
    // A rollout that is over has nothing to show, until someone asks.
    (chosen || model.sets.length < 3 || set.rollout !== 'Complete') && (set.stages ?? []).map((stage) => stageButton(set, stage, view)),
    chosen && set.history && el('ol.history', {'aria-label': 'Revisions'}, set.history.toReversed().map(revision)));
}

function stageButton(set, stage, view) {
  const chosen = view.set === set.id && view.stage === stage.name;
  const {updated, soaking, changing, harmed, clusters} = stage;
  const parts = {updated, soaking, changing, harmed, due: clusters - updated - soaking - changing - harmed};
  const here = stage.current && (set.rollout === 'Halted' ? 'halted here' : !set.waiting && 'under way');
  const news = [here, stage.gate, ...['soaking', 'changing', 'harmed'].map((part) => parts[part] && `${number(parts[part])}\u00a0${part}`)];
  return el('button.stage', {key: stage.name, 'aria-pressed': chosen, 'aria-current': stage.current && 'step', go: {set: set.id, stage: chosen ? '' : stage.name}},
    el('span.label', null, stage.name),
    el('span.bar', null, Object.entries(parts).map(([part, size]) => size > 0 && el(`span.${part}`, {style: `flex-grow: ${size}`}))),
    el('span.figure', null, `${number(updated)} of ${number(clusters)}`, el('span.unseen', null, ' updated')),
    news.some(Boolean) && el('span.news', null, news.filter(Boolean).join(' · ')));
}

const revision = (entry) => el('li', null,
  el('span.line', null, el('strong', null, String(entry.revision)), el('span', null, entry.rollout), ago(entry.created)),
  entry.changed && el('span.soft', null, 'Changed ', entry.changed.join(', ')),
  entry.message && el('span.message', {title: entry.message}, entry.message));

function setCauseButton(set, view) {
  const chosen = view.open === setKey(set);
  return el('button.cause', {key: setKey(set), 'aria-pressed': chosen, go: {open: chosen ? '' : setKey(set), cell: ''}},
    el('span.line', null, badge('failed'), el('strong', null, `set ${set.name}`)),
    el('span.message', null, set.cause.message));
}

function causeButton({key, state, addon, cause, rows, varies}, model, view) {
  const chosen = view.cause === key;
  const [first] = rows;
  const go = chosen ? {cause: ''} : {cause: key, state: '', stage: '', addon: '', q: '', open: first.key, cell: model.fleet ? addon : ''};
  return el('button.cause', {key, 'aria-pressed': chosen, go},
    el('span.line', null, badge(state), el('strong', null, addon), model.fleet && (rows.size > 1 ? el('span.soft.end.whole', null, count(rows.size, 'cluster')) : el('span.soft.end', null, first.name))),
    el('span.message', null, state !== 'fight' && cause.object && `${cause.object}: `, cause.message),
    varies && el('span.soft.varies', null, 'and the like'));
}
