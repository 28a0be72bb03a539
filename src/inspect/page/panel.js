// The side panel: the summary, the results of a search, or the details of one item.

const MOST_LISTED = 100;

function section(title, ...content) {
  return content.flat().length > 0 && html("section", {}, html("h2", {}, title), ...content);
}

function table(rows) {
  const shown = rows.filter(([, text]) => text);
  return shown.length === 0 ? [] : html("dl", {},
    shown.map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]));
}

function capped(items, show) {
  const rest = items.length - MOST_LISTED;
  return [...items.slice(0, MOST_LISTED).map(show),
          ...(rest > 0 ? [html("p", { class: "dim" }, `and ${rest.toLocaleString("en")} more`)] : [])];
}

/** A row that leads to `node`, if there is one. */
function row(node, reveal, ...content) {
  return node ? html("button", { class: "row", click: () => reveal(node) }, ...content)
              : html("div", { class: "row" }, ...content);
}

function nodeRow(node, reveal) {
  return row(node, reveal, html("b", {}, node.op), " ", node.name,
    html("small", {}, (node.outputs[0] ?? node.inputs[0])?.type));
}

/** Messages put names between backticks. */
function worded(text) {
  const parts = text.split("`");
  return parts.length % 2 === 0 ? text : parts.map((part, i) => (i % 2 ? html("code", {}, part) : part));
}

function markRow(mark, reveal) {
  return row(reveal && mark.node, reveal, html("span", { class: `tag ${mark.level}` }, mark.code), " ",
    worded(mark.message), mark.notes.map((note) => html("small", {}, worded(note))));
}

function valueRow(value, node, reveal) {
  if (!value) return html("div", { class: "row dim" }, "left out");
  return row(node, reveal, value.name, value.is_stored && html("span", { class: "tag" }, "stored"),
    html("small", {}, value.type, value.content && ` = ${value.content}`));
}

function summaryPanel({ marks, summaries }, reveal) {
  const findings = marks.filter(({ level }) => level !== "change");
  const changes = marks.filter(({ level }) => level === "change");
  const lines = (texts, isList) => texts.map((text) => html("div", { class: isList ? "item" : "line" }, text));
  return [
    section("Findings", capped(findings, (mark) => markRow(mark, reveal))),
    summaries.map(({ title, rows }) => section(title, table(rows.map(([name, ...content]) => [name, lines(...content)])))),
    section("Changed nodes", capped(changes, (mark) => markRow(mark, reveal))),
  ];
}

function nodePanel(node, reveal) {
  return [
    html("h1", {}, node.kind ? node.name : node.op),
    table([
      ["name", node.name],
      ["module", node.module],
      ["source", node.source],
      ["error", node.error !== undefined && (node.error === Infinity ? "∞" : node.error.toExponential(1))],
    ]),
    section("Findings", capped(node.marks, (mark) => markRow(mark))),
    section("Inputs", capped(node.inputs, (value) => valueRow(value, value?.producer, reveal))),
    section("Outputs", capped(node.outputs, (value) => valueRow(value, null))),
    section("Attributes", table(node.attributes ?? [])),
    section("Read by", capped(node.readers, (reader) => nodeRow(reader, reveal))),
  ];
}

function groupPanel(group, reveal) {
  const inside = new Set(group.members);
  const distinct = (pick) => [...new Set(group.members.flatMap(pick))].filter(Boolean);
  const entering = distinct((node) => node.inputs).filter(({ producer }) => producer?.item && !inside.has(producer));
  const leaving = distinct((node) => node.readers.some((reader) => reader.item && !inside.has(reader)) && node.outputs);
  const names = [];
  for (let item = group; item; item = item.parent)
    if (item === group || (item.kind === "module" && group.kind === "module")) names.unshift(item.label);
  const showValue = (value) => valueRow(value, value.producer, reveal);
  return [
    html("h1", {}, names.join(".")),
    table([["operators", operatorCounts(group.members).map(([op, count]) => `${op} ${count}`).join(", ")]]),
    section("Findings", capped(distinct((node) => node.marks), (mark) => markRow(mark, reveal))),
    section("Inputs", capped(entering, showValue)),
    section("Outputs", capped(leaving, showValue)),
    section("Source", capped(distinct((node) => node.source), (source) =>
      row(group.members.find((node) => node.source === source), reveal, source))),
  ];
}

/** The nodes that have every word of `query` in a name, or in their operator, module or source. */
function search(nodes, query) {
  const words = query.toLowerCase().split(/\s+/);
  return nodes.filter((node) => {
    node.words ??= [node.op, node.name, node.module, node.source,
      ...[...node.outputs, ...node.inputs.filter((value) => value?.is_stored)].map((value) => value?.name),
    ].join(" ").toLowerCase();
    return words.every((word) => node.words.includes(word));
  });
}

function resultsPanel(found, reveal) {
  return [html("h1", {}, counted(found.length, "result")), capped(found, (node) => nodeRow(node, reveal))];
}
