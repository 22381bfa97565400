// From the server's entries to rows, causes and filters. Nothing here touches the document.

// Worst first. A state of a later release comes before all.
const states = ['harmed', 'failed', 'unreachable', 'stale', 'unloaded', 'fight', 'drifted', 'waiting', 'applied', 'pending', 'suspended', 'unknown', 'ready'];
const rank = (state) => states.indexOf(state);

export const worstFirst = (a, b) => rank(a.state) - rank(b.state);
const collator = new Intl.Collator('en', {numeric: true});
const byKey = (a, b) => collator.compare(a.key, b.key);

// build makes a row of each cluster of a fleet, or of each add-on of one cluster. A set's id leaves the other sets out.
export function build(entries, only) {
  const of = (kind) => [...entries].filter(([key]) => key.startsWith(kind + '/')).map(([, value]) => value);
  const head = entries.get('head/');
  const fleet = head.view === 'fleet';
  const sets = of('set').sort((a, b) => collator.compare(a.id, b.id));
  const scope = sets.filter((set) => !only || set.id === only);
  const rows = (fleet ? clusterRows(scope, of('binding')) : of('addon').map(addonRow)).sort(byKey);
  const addons = new Set(scope.flatMap((set) => set.addons ?? []));
  for (const row of rows) row.cells.forEach((_, addon) => addons.add(addon));
  return {head, fleet, sets, scope, rows, addons: [...addons], spread: new Set([...sets, ...rows].map((one) => one.namespace).filter(Boolean)).size > 1};
}

function clusterRows(sets, bindings) {
  const rows = new Map();
  const bySet = Map.groupBy(bindings, (binding) => binding.set);
  for (const set of sets) {
    for (const binding of bySet.get(set.id) ?? []) {
      const key = `${binding.namespace}/${binding.cluster}`;
      if (!rows.has(key)) {
        const labels = Object.entries(binding.labels ?? {}).map(([name, value]) => `${name}=${value}`);
        rows.set(key, {key, name: binding.cluster, namespace: binding.namespace, labels, state: 'ready', bindings: [], cells: new Map(), troubles: []});
      }
      join(rows.get(key), {...binding, set});
    }
  }
  // Last, since another set's add-on may be in the way.
  for (const row of rows.values()) row.troubles = row.troubles.filter(({cause}) => !explained(row, cause));
  return [...rows.values()];
}

// What only waits for another add-on is a symptom, unless no add-on in its way has a cause of its own to show.
const explained = (row, cause) => chainOf(row, row.cells.get(cause.blockedBy)).some(ownCause);

export const ownCause = (cell) => cell.causes?.find((cause) => !cause.blockedBy);

function join(row, binding) {
  row.bindings.push(binding);
  if (worstFirst(binding, row) < 0) row.state = binding.state;
  if (binding.harm) row.troubles.push(trouble('harmed', '', binding.harm, binding.set.id));
  if (binding.turn) row.troubles.push(trouble('waiting', '', binding.turn));
  if (binding.cause) row.troubles.push(trouble(binding.health ?? binding.state, '', binding.cause, binding.cause.code));
  for (const fight of binding.fights ?? []) row.troubles.push(trouble('fight', fight.addon ?? '', fight));
  for (const warning of binding.warnings ?? []) row.troubles.push(trouble('warning', '', {message: warning}));
  for (const cell of binding.cells ?? []) {
    // Two sets may claim one name, and then one of them fails.
    const other = row.cells.get(cell.addon);
    if (!other || worstFirst(cell, other) < 0) row.cells.set(cell.addon, {...cell, binding});
    if (cell.state === 'unloaded') row.troubles.push(trouble('unloaded', cell.addon, binding.set.cause, binding.set.id));
    for (const cause of cell.causes ?? []) row.troubles.push(trouble(cell.health ?? cell.state, cell.addon, cause));
  }
}

function addonRow(cell) {
  // A cause without an object is a record's error.
  const failed = (cause) => !cause.object || cell.objects.some(({name, state}) => name === cause.object && state === 'failed');
  const troubles = (cell.causes ?? []).map((cause) => trouble(failed(cause) ? 'failed' : 'waiting', cell.addon, cause));
  for (const {name, reason, drifted} of cell.objects ?? []) {
    if (drifted) troubles.push(trouble('drifted', cell.addon, {message: reason, object: name}));
  }
  const labels = (cell.objects ?? []).map((object) => object.name);
  return {key: cell.addon, name: cell.addon, labels, state: cell.state, bindings: [], cells: new Map([[cell.addon, cell]]), troubles};
}

// "2 of 5 pods" on one cluster and "3 of 9" on another are one cause, before its deadline and after. A digit within a name or an address is no count.
const likenessOf = ({object = '', message}) => `${object} ${message.replace(', past the progress deadline', '').replace(/(?<=^|[ (])\d+(?=$|[ ,)]|: )/g, '#')}`;

// A key has two parts: what is in trouble, and how.
function trouble(state, addon, cause, likeness = likenessOf(cause)) {
  return {key: `${digest(`${addon} ${cause.object ?? likeness}`)}.${digest(likeness)}`, state, addon, cause};
}

// sameCause picks the troubles with a key. Once there are none, the fault may go on in other words, so it picks those of the same object.
function sameCause(rows, key) {
  const exact = (one) => one.key === key;
  return rows.some((row) => row.troubles.some(exact)) ? exact : (one) => one.key.split('.')[0] === key.split('.')[0];
}

// digest keeps a link short. It is FNV-1a.
function digest(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}

// causesOf names each cause once: the worst first, and then the most widespread.
export function causesOf(rows) {
  const all = new Map();
  for (const row of rows) {
    for (const one of row.troubles) {
      if (!all.has(one.key)) all.set(one.key, {...one, rows: new Set(), varies: false});
      const group = all.get(one.key);
      group.rows.add(row);
      if (worstFirst(one, group) < 0) group.state = one.state;
      group.varies ||= group.cause.message !== one.cause.message;
    }
  }
  const warning = (group) => Number(group.state === 'warning');
  return [...all.values()].sort((a, b) => warning(a) - warning(b) || worstFirst(a, b) || b.rows.size - a.rows.size);
}

// chainOf follows what holds a cell up, to the add-on at the root.
export function chainOf(row, cell) {
  const chain = [];
  for (let link = cell; link && !chain.includes(link); link = row.cells.get(link.blockedBy)) chain.push(link);
  return chain;
}

function causeTextOf(row) {
  const causes = row.troubles.flatMap(({cause}) => [cause.object, cause.message, cause.detail]);
  return (row.causeText ??= causes.join('\n').toLowerCase());
}

function textOf(row) {
  const sets = row.bindings.flatMap(({set, pinned}) => [set.name, set.cause?.message, pinned && 'pinned']);
  const versions = [...row.cells.values()].map((cell) => cell.version);
  return (row.text ??= [row.key, ...row.cells.keys(), ...row.labels, ...sets, ...versions, causeTextOf(row)].filter(Boolean).join('\n').toLowerCase());
}

// statesOf has the state that is shown, and any trouble that this hides. A row is ready only as a whole.
function statesOf(row, addon) {
  const cells = addon ? [row.cells.get(addon)] : [...row.cells.values()];
  const fights = row.bindings.flatMap((binding) => binding.fights ?? []).filter((fight) => !addon || fight.addon === addon);
  const hidden = [...cells, ...(addon ? [] : row.bindings)].flatMap(({state, health}) => [state, health]).concat(fights.map(() => 'fight'));
  return new Set([addon ? cells[0].state : row.state, ...hidden.filter((state) => state && state !== 'ready' && state !== 'unknown')]);
}

function has(row, own, term) {
  // Causes say "ready" of what is not, and env=prod is not env=production.
  if (states.includes(term)) return own.has(term);
  if (/.=./.test(term)) return row.labels.some((label) => label.toLowerCase() === term) || causeTextOf(row).includes(term);
  return textOf(row).includes(term);
}

// Each word must be there, unless it starts with a minus. Two are a flag.
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter((word) => word && word !== '-');
  return (row, own) => words.every((word) => (/^-[^-]/.test(word) ? !has(row, own, word.slice(1)) : has(row, own, word)));
}

// select applies a view's filters. The tally leaves out the one for states, so that it can offer the others.
export function select(model, view) {
  const stateOf = (row) => (view.addon ? row.cells.get(view.addon).state : row.state);
  const matches = matcher(view.q);
  const isCause = sameCause(model.rows, view.cause);
  const own = new Map(model.rows.filter((row) => !view.addon || row.cells.has(view.addon)).map((row) => [row, statesOf(row, view.addon)]));
  const found = [...own.keys()].filter((row) =>
    (!view.stage || row.bindings.some((binding) => binding.stage === view.stage)) &&
    (!view.cause || row.troubles.some(isCause)) && matches(row, own.get(row)));
  const tally = [...Map.groupBy(found.flatMap((row) => [...own.get(row)]), (state) => state)].map(([state, all]) => ({state, size: all.length})).sort(worstFirst);
  const rows = found.filter((row) => !view.state || own.get(row).has(view.state));
  if (view.sort !== 'name') rows.sort((a, b) => rank(stateOf(a)) - rank(stateOf(b)));
  return {rows, tally, found: found.length, over: Boolean(view.cause) && !model.rows.some((row) => row.troubles.some(isCause))};
}

// setKey is what view.open holds for a set. No row's key has a colon.
export const setKey = (set) => `set:${set.id}`;

// unshown lists the sets with trouble of their own that no cell shows.
export const unshown = (model) => model.scope.filter((set) => set.cause && !model.rows.some((row) => row.troubles.some(({cause}) => cause === set.cause)));
