// Places the children of each open group with dagre. A group is laid out alone, so opening one
// costs only its own layout and those of the groups around it.

const BOX_HEIGHT = 44;
const HEADER_HEIGHT = 28;
const PADDING = 14;
// dagre adds a node for each rank that an edge passes, and its time follows those.
const MOST_PASSED_RANKS = 240;

/** The edges between the children of `group`, and those from its top and to its bottom. */
function edgesIn(group) {
  const [top, bottom] = [group.children.length, group.children.length + 1];
  const positions = new Map(group.children.map((child, position) => [child, position]));
  const edges = new Map();
  const add = (from, to) => from !== to && edges.set(`${from} ${to}`, { from, to });
  group.children.forEach((child, position) => {
    for (const node of child.members) {
      for (const source of node.sources)
        if (source.item) add(positions.get(childHolding(group, source)) ?? top, position);
      if (node.readers.some((reader) => reader.item && !childHolding(group, reader)))
        add(position, bottom);
    }
  });
  return [...edges.values()];
}

/** Marks the longest edges as `loose`, until the others are few enough to be routed. */
function loosenLongest(edges, count) {
  const ranks = new Array(count + 2).fill(1);
  ranks[count] = 0;
  for (const { from, to } of [...edges].sort((a, b) => a.to - b.to))
    ranks[to] = Math.max(ranks[to], ranks[from] + 1);
  const span = ({ from, to }) => Math.max(1, ranks[to] - ranks[from]);
  let passed = 0;
  for (const edge of [...edges].sort((a, b) => span(a) - span(b)))
    edge.loose = (passed += span(edge)) > MOST_PASSED_RANKS;
}

/** An edge goes straight through each rank, so that it bends only between them. */
function route(graph, edge, halfHeights) {
  const [from, to] = [graph.node(edge.from), graph.node(edge.to)];
  const half = (y) => halfHeights.get(Math.round(y));
  const inner = edge.loose ? [] : graph.edge(edge.from, edge.to).points.slice(1, -1);
  return [
    [from.x, from.y + from.height / 2],
    [from.x, from.y + half(from.y)],
    ...inner.filter(({ y }) => half(y) !== undefined)
      .flatMap(({ x, y }) => [[x, y - half(y)], [x, y + half(y)]]),
    [to.x, to.y - half(to.y)],
    [to.x, to.y - to.height / 2],
  ];
}

/** Sets the item's size and, if it is open, the places of its children and its `edges`. */
function layOut(item, widthOf) {
  if (item.isLaidOut) return;
  item.isLaidOut = true;
  item.width = widthOf(item);
  item.height = BOX_HEIGHT;
  if (!item.open) return;

  const count = item.children.length;
  const graph = new dagre.graphlib.Graph().setGraph({ nodesep: 22, edgesep: 12, ranksep: 32 });
  item.children.forEach((child, position) => {
    layOut(child, widthOf);
    graph.setNode(position, { width: child.width, height: child.height });
  });
  item.edges = edgesIn(item);
  loosenLongest(item.edges, count);
  for (const { from, to, loose } of item.edges) {
    for (const end of [from, to]) if (end >= count) graph.setNode(end, { width: 1, height: 1 });
    if (!loose) graph.setEdge(from, to, {});
  }
  if (count > 0) dagre.layout(graph);

  const halfHeights = new Map();
  const boxes = graph.nodes().map((id) => graph.node(id));
  for (const { y, height } of boxes)
    halfHeights.set(Math.round(y), Math.max(height / 2, halfHeights.get(Math.round(y)) ?? 0));
  for (const edge of item.edges) edge.points = route(graph, edge, halfHeights);

  const xs = [
    ...boxes.flatMap(({ x, width }) => [x - width / 2, x + width / 2]),
    ...item.edges.flatMap(({ points }) => points.map(([x]) => x)),
  ];
  const [left, right] = count > 0 ? [Math.min(...xs), Math.max(...xs)] : [0, 0];
  // The point where edges enter or leave needs no room, unless a box shares its rank.
  const isAlone = (end) => halfHeights.get(Math.round(graph.node(end).y)) < 1;
  const paddingAt = (end) => (!graph.hasNode(end) ? PADDING : isAlone(end) ? 0 : 2 * PADDING);
  const top = HEADER_HEIGHT + paddingAt(count);
  item.width = Math.max(item.width, right - left + 2 * PADDING);
  item.height = top + (graph.graph().height ?? 0) + paddingAt(count + 1);
  const shift = (item.width - left - right) / 2;
  item.children.forEach((child, position) => {
    const { x, y } = graph.node(position);
    child.x = shift + x - child.width / 2;
    child.y = top + y - child.height / 2;
  });
  for (const edge of item.edges) {
    edge.points = edge.points.map(([x, y]) => [shift + x, top + y]);
    // Outside, edges meet a group in the middle of its top and of its bottom.
    const { points, from, to } = edge;
    if (from === count) {
      const past = isAlone(from) ? [] : [[points[1][0], top], points[1]];
      points.splice(0, 2, [item.width / 2, HEADER_HEIGHT], ...past);
    }
    if (to === count + 1) {
      const past = isAlone(to) ? [] : [points.at(-2), [points.at(-2)[0], item.height - paddingAt(to)]];
      points.splice(-2, 2, ...past, [item.width / 2, item.height]);
    }
  }
}

function setOpen(group, open) {
  if (group.open === open) return;
  group.open = open;
  for (let item = group; item; item = item.parent) item.isLaidOut = false;
}

/** Where the item's top left corner is in the whole drawing. */
function cornerOf(item) {
  if (!item.parent) return { x: 0, y: 0 };
  const { x, y } = cornerOf(item.parent);
  return { x: x + item.x, y: y + item.y };
}
