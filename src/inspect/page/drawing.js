// Draws the open part of the tree.

const LONGEST_TITLE = 32;
const LONGEST_DETAIL = 46;
const FONTS = {
  title: "600 13px system-ui, sans-serif",
  aside: "12px system-ui, sans-serif",
  detail: "11px ui-monospace, monospace",
};
const ruler = document.createElement("canvas").getContext("2d");

const FAMILIES = [
  ["product", /Conv|MatMul|Gemm|Einsum|Attention|^LSTM$|^GRU$|^RNN$/],
  ["norm", /Normalization|Pool|^Reduce|Softmax$|^Resize$/],
  ["layout", /^(Reshape|Transpose|Concat|Split|Slice|Gather\w*|Squeeze|Unsqueeze|Flatten|Expand|Pad|Tile|Cast|Identity|Shape)$/],
];

function textWidth(text, font) {
  ruler.font = FONTS[font];
  return ruler.measureText(text).width;
}

function operatorCounts(members) {
  const counts = new Map();
  for (const { op, kind } of members) if (!kind) counts.set(op, (counts.get(op) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

/** A float32 tensor is the usual case, and its shape says enough. */
function briefType(value) {
  return value ? value.type.replace(/^float32(?=\[)/, "") : "";
}

function captionOf(item) {
  if (item.caption) return item.caption;
  const { node, members } = item;
  const last = members.at(-1);
  const [title, aside] = !node ? [item.label, counted(members.length, item.kind === "ports" ? "tensor" : "node")]
    : node.kind ? [node.name, node.kind] : [node.op, item.label];
  const detail = ["ports", "body"].includes(item.kind) ? "" : briefType(last?.outputs[0] ?? last?.inputs[0]);
  return (item.caption = {
    title: shortened(title, LONGEST_TITLE),
    aside: shortened(aside, LONGEST_TITLE),
    detail: shortened(detail, LONGEST_DETAIL),
  });
}

/** What stands out among the item's nodes, as [class, text] for each badge. */
function badgesOf({ members }) {
  const badges = [];
  const marks = members.flatMap((node) => node.marks);
  for (const level of ["error", "warning", "change"]) {
    const count = marks.filter((mark) => mark.level === level).length;
    if (count > 0) badges.push([level, `${level === "change" ? "Δ" : "!"}${count > 1 ? ` ${count}` : ""}`]);
  }
  const error = members.reduce((most, node) => Math.max(most, node.error ?? -1), -1);
  if (error > 0) badges.push([errorLevel(error), errorText(error)]);
  return badges;
}

function widthOf(item) {
  const { title, aside, detail } = captionOf(item);
  const first = textWidth(title, "title") + (aside ? 8 + textWidth(aside, "aside") : 0);
  return Math.ceil(Math.max(56, first + (item.node ? 0 : 16), textWidth(detail, "detail"))) + 26;
}

function pathThrough(points) {
  return points.map(([x, y], i) => {
    if (i === 0) return `M${x},${y}`;
    const [lastX, lastY] = points[i - 1];
    return `C${lastX},${(lastY + y) / 2} ${x},${(lastY + y) / 2} ${x},${y}`;
  }).join("");
}

function drawBadges(item) {
  let right = item.width - 6;
  return badgesOf(item).map(([level, text]) => {
    const width = Math.max(16, textWidth(text, "detail") + 10);
    right -= width + 3;
    return svg("g", { class: `badge ${level}`, transform: `translate(${right + 3},-9)` },
      svg("rect", { width, height: 16, rx: 8 }), svg("text", { x: width / 2, y: 12 }, text));
  });
}

function classOf({ kind, node, open }) {
  if (!node) return `group ${kind} ${open ? "open" : "closed"}`;
  const family = FAMILIES.find(([, pattern]) => pattern.test(node.op))?.[0] ?? "plain";
  return `node ${node.kind ? "port" : node.is_auxiliary ? "auxiliary" : family}`;
}

function drawContent(group, choose) {
  const count = group.children.length;
  return [
    group.edges.map(({ points, loose, to }) =>
      svg("path", { class: `edge${loose ? " loose" : ""}${to < count ? " arrow" : ""}`, d: pathThrough(points) })),
    group.children.map((child) => drawItem(child, choose)),
  ];
}

function drawItem(item, choose) {
  const { title, aside, detail } = captionOf(item);
  const { width, height, open, node } = item;
  const keydown = (event) => event.key === "Enter" && choose(item);
  const face = svg("g", { class: "face", tabindex: 0, role: "button", click: () => choose(item), keydown },
    svg("rect", { width, height: open ? HEADER_HEIGHT : height, rx: 7 }),
    !node && svg("path", { class: "chevron", d: open ? "M12,12l4,4l4,-4" : "M14,10l4,4l-4,4" }),
    svg("text", { x: node ? 13 : 27, y: 19 },
      svg("tspan", { class: "title" }, title), svg("tspan", { class: "aside", dx: 8 }, aside)),
    !open && svg("text", { class: "detail", x: 13, y: 35 }, detail));
  item.element = svg("g", { class: classOf(item), transform: `translate(${item.x},${item.y})` },
    open && svg("rect", { class: "frame", width, height, rx: 7 }),
    face, open ? drawContent(item, choose) : drawBadges(item));
  return item.element;
}
