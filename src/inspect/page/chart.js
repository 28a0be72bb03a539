// The error along the graph: a column for each node in the order of the file, on a log scale.

const CHART_HEIGHT = 84;
const CHART_LEFT = 44;
const LOWEST_EXPONENT = -8;

function chartY(error) {
  const exponent = Math.min(0, Math.max(LOWEST_EXPONENT, Math.log10(error)));
  return 8 + (CHART_HEIGHT - 14) * (exponent / LOWEST_EXPONENT);
}

function drawChart(chart, nodes, reveal) {
  const measured = nodes.filter((node) => node.error !== undefined);
  const across = chart.clientWidth - CHART_LEFT - 12;
  // Where there are more nodes than pixels, a column shows its worst.
  const count = Math.max(1, Math.min(measured.length, Math.floor(across / 3)));
  const columns = new Array(count);
  measured.forEach((node, i) => {
    const column = Math.floor((i * count) / measured.length);
    const held = columns[column];
    if (!held || node.is_first_fault || (!held.is_first_fault && node.error > held.error))
      columns[column] = node;
  });
  const width = across / count;
  const floor = chartY(0) + 2;
  const lines = [0, -4, -8].map((exponent) => [
    svg("path", { class: "grid", d: `M${CHART_LEFT},${chartY(10 ** exponent)}h${across}` }),
    svg("text", { x: CHART_LEFT - 6, y: chartY(10 ** exponent) + 4 }, exponent ? `1e${exponent}` : "1"),
  ]);
  const bars = columns.map((node, column) => {
    const [x, y] = [CHART_LEFT + column * width, chartY(node.error)];
    return svg("g", { class: `column ${errorLevel(node.error)}`, click: () => reveal(node) },
      svg("title", {}, `${node.op} ${node.name}: ${errorText(node.error)}`),
      svg("rect", { class: "target", x, width, height: CHART_HEIGHT }),
      svg("rect", { x, y, width: Math.max(1, width - 1), height: floor - y }),
      node.is_first_fault && svg("path", { class: "first", d: `M${x + width / 2},${y - 1}l-5,-7h10z` }));
  });
  chart.replaceChildren(svg("g", {}, lines, bars));
}
