// Folds the list of nodes into a tree of items, none with more children than lay out quickly.
// An item is one node, or a group: a module, a node with bodies, a body, or a run of neighbours.

const MOST_CHILDREN = 40;
const RUN_LENGTH = 20;
const DEEPEST_MODULE = 16;
const MOST_LOOSE_PORTS = 6;

function moduleParts(module) {
  const parts = module ? module.split(".") : [];
  if (parts.length <= DEEPEST_MODULE) return parts;
  return [...parts.slice(0, DEEPEST_MODULE), parts.slice(DEEPEST_MODULE).join(".")];
}

/** Gives each node its `path`: the groups around it, from the outside in. */
function assignPaths(nodes) {
  const count = (kind) => nodes.filter((node) => node.kind === kind).length;
  const crowded = { input: count("input") > MOST_LOOSE_PORTS, output: count("output") > MOST_LOOSE_PORTS };
  // An owner comes after the nodes of its bodies.
  for (const node of [...nodes].reverse()) {
    const owner = nodes[node.owner];
    const parts = moduleParts(node.module);
    const outer = owner ? moduleParts(owner.module) : [];
    while (outer.length > 0 && outer.shift() === parts[0]) parts.shift();
    node.path = [
      ...(owner ? [...owner.path, { kind: "body", label: node.body }] : []),
      ...parts.map((label) => ({ kind: "module", label })),
    ];
    if (node.has_bodies) node.path.push({ kind: "control", label: node.op, id: node.index });
    if (crowded[node.kind]) node.path.push({ kind: "ports", label: `${node.kind}s` });
  }
}

function leafOf(node) {
  return (node.item = { kind: "node", node, members: [node] });
}

function groupOf(kind, label, members, children) {
  const group = { kind, label, members, children: inRuns(children), open: false };
  for (const child of group.children) child.parent = group;
  return group;
}

/**
 * Sorts `members` by the step of their paths at `depth`, each set after those that it reads.
 * A module that is called again later gets a second set, since one would close a cycle.
 */
function callsAmong(members, depth) {
  const calls = [];
  const callOf = new Map();
  const latest = new Map();
  for (const node of members) {
    const step = node.path[depth];
    const key = step && `${step.kind} ${step.id ?? step.label}`;
    const sources = node.sources.map((source) => callOf.get(source)).filter(Boolean);
    let call = latest.get(key);
    if (!call || (call.isRead && sources.some((source) => source.place > call.place))) {
      call = { step, members: [] };
      calls.push(call);
      if (step) latest.set(key, call);
    }
    if (!call.isRead) call.place = node.index;
    for (const source of sources) if (source !== call) source.isRead = true;
    call.members.push(node);
    callOf.set(node, call);
  }
  return calls.sort((a, b) => a.place - b.place);
}

function itemsAt(members, depth) {
  return callsAmong(members, depth).map(({ step, members: inside }) => {
    if (!step || (inside.length === 1 && step.kind === "module" && !inside[0].has_bodies &&
                  inside[0].path.slice(depth).every(({ kind }) => kind === "module"))) {
      const leaf = leafOf(inside[0]);
      leaf.label = inside[0].path.slice(depth).map(({ label }) => label).join(".");
      return leaf;
    }
    const children = itemsAt(inside, depth + 1);
    const [only] = children;
    if (children.length > 1 || step.kind !== "module" || only.kind !== "module")
      return groupOf(step.kind, step.label, inside, children);
    only.label = `${step.label}.${only.label}`;
    return only;
  });
}

/** For each position, how many values pass from the items before it to the others. */
function crossings(items) {
  const positionOf = new Map();
  const lastReader = new Map();
  items.forEach((item, position) => {
    for (const node of item.members) {
      positionOf.set(node, position);
      for (const source of node.sources) if (positionOf.has(source)) lastReader.set(source, position);
    }
  });
  const counts = new Array(items.length + 1).fill(0);
  for (const [source, last] of lastReader) {
    counts[positionOf.get(source) + 1] += 1;
    counts[last + 1] -= 1;
  }
  for (let i = 1; i < counts.length; i++) counts[i] += counts[i - 1];
  return counts;
}

function runOf(items) {
  if (items.length === 1) return items[0];
  const members = items.flatMap((item) => item.members).sort((a, b) => a.index - b.index);
  const [first, last] = [items[0], items.at(-1)];
  const label = first.kind === "module" && last.kind === "module"
    ? `${first.label} … ${last.label}`
    : `${members[0].kind ? `${members[0].kind}s` : "nodes"} ${members[0].number} – ${members.at(-1).number}`;
  return groupOf("run", label, members, items);
}

/** Too many items become runs of about equal length, cut where the fewest values pass. */
function inRuns(items) {
  if (items.length <= MOST_CHILDREN) return items;
  const isPort = (kind) => (item) => item.members[0].kind === kind;
  const inner = items.filter((item) => !item.members[0].kind);
  if (inner.length > 0 && inner.length < items.length)
    return [...items.filter(isPort("input")), ...inRuns(inner), ...items.filter(isPort("output"))];
  const passing = crossings(items);
  const count = Math.min(RUN_LENGTH, Math.ceil(items.length / RUN_LENGTH));
  const length = items.length / count;
  const cuts = [0];
  for (let run = 1; run < count; run++) {
    let best = Math.round(run * length);
    for (let at = Math.ceil((run - 0.3) * length); at < (run + 0.3) * length; at++)
      if (passing[at] < passing[best]) best = at;
    cuts.push(best);
  }
  return cuts.map((cut, run) => runOf(items.slice(cut, cuts[run + 1])));
}

/** The root of the tree. A node that is left out has no `item`. */
function fold(nodes, withAuxiliary) {
  for (const node of nodes) node.item = null;
  const members = nodes.filter((node) => withAuxiliary || !node.is_auxiliary);
  return Object.assign(groupOf("root", "", members, itemsAt(members, 0)), { open: true });
}

/** The child of `group` that holds `node`, if any. */
function childHolding(group, node) {
  let item = node.item;
  while (item && item.parent !== group) item = item.parent;
  return item;
}
