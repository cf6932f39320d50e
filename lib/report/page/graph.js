// The graph reads like text: one column for each node, in execution order, in rows that wrap. A
// node's result travels along its lane until its last reader, so even a very deep model fits.

// The model's inputs, the layers and the model's outputs, each with the nodes that it reads.
function graphNodes() {
  const inputs = report.inputs.map((name) => ({label: "input", name, sources: []}));
  const outputs = report.outputs.map((name) => ({label: "output", name, sources: []}));
  const nodes = new Set(), byLayer = [];
  for (const layer of layers) {
    const ports = layer.inputs.map((port) => inputs[port]);
    const sources = [...new Set([...ports, ...layer.sources.map((source) => byLayer[source])])];
    const node = {label: layer.name.split(" ")[0], layer, sources};
    for (const next of [...ports, node]) nodes.add(next);
    for (const port of layer.outputs) outputs[port].sources.push(node);
    byLayer.push(node);
  }
  return [...nodes, ...outputs];
}

function assignLanes(nodes) {
  nodes.forEach((node, column) => {
    node.column = node.lastReader = column;
    for (const source of node.sources) source.lastReader = column;
  });
  const busyUntil = [];
  for (const node of nodes) {
    const finished = node.sources.filter((source) => source.lastReader === node.column);
    const free = busyUntil.findIndex((column) => column <= node.column);
    node.lane = finished.length ? least(finished.map((source) => source.lane))
                                : free < 0 ? busyUntil.length : free;
    busyUntil[node.lane] = node.lastReader;
  }
}

// Where columns and lanes lie. Each row is as high as the lanes that it uses.
function graphGrid(nodes, width, hasLabels) {
  const perRow = Math.max(2, Math.floor(width / (hasLabels ? 84 : 19)));
  const columnWidth = width / perRow, laneHeight = hasLabels ? 26 : 14, padding = 4, gap = 6;
  const rowOf = (column) => Math.floor(column / perRow);
  const lanes = Array(rowOf(nodes.length - 1) + 1).fill(1);
  for (const node of nodes)
    for (let row = rowOf(node.column); row <= rowOf(node.lastReader); ++row)
      lanes[row] = Math.max(lanes[row], node.lane + 1);
  let height = 0;
  const rows = lanes.map((count) => {
    const row = {y: height, height: count * laneHeight + 2 * padding};
    height += row.height + gap;
    return row;
  });
  return {
    width, height, rows, rowOf, columnWidth,
    box: {width: columnWidth - (hasLabels ? 16 : 8), height: laneHeight - (hasLabels ? 6 : 3)},
    x: (column) => (column % perRow + 0.5) * columnWidth,
    y: (row, lane) => rows[row].y + padding + (lane + 0.5) * laneHeight,
  };
}

function edgePath(grid, from, to) {
  let row = grid.rowOf(from.column);
  let path = `M${grid.x(from.column)},${grid.y(row, from.lane)}`;
  while (row < grid.rowOf(to.column)) path += `H${grid.width}M0,${grid.y(++row, from.lane)}`;
  const turn = grid.x(to.column) - grid.columnWidth / 2, end = grid.x(to.column);
  const start = grid.y(row, from.lane);
  return `${path}H${turn}Q${end},${start} ${end},${grid.y(row, to.lane)}`;
}

function nodeShapes(grid, node, hasLabels) {
  const x = grid.x(node.column), y = grid.y(grid.rowOf(node.column), node.lane);
  const {layer} = node, {width, height} = grid.box;
  if (layer?.isFree)
    return [svg("circle", {cx: x, cy: y, r: 3.5, fill: "var(--edge)", "data-layer": layer.index})];
  const box = svg("rect", {
    x: x - width / 2, y: y - height / 2, width, height, rx: layer ? 3 : height / 2,
    fill: layer ? engineColour(layer.engine) : "#5b6470", "data-layer": layer?.index,
  }, layer ? "" : svg("title", {}, `${node.label} ${node.name}`));
  const label = node.label.length > 9 ? `${node.label.slice(0, 8)}…` : node.label;
  return hasLabels ? [box, svg("text", {class: "label", x, y: y + 4}, label)] : [box];
}

function drawGraph() {
  const holder = find("#graph .chart"), hasLabels = find("#show-labels").checked;
  const nodes = graphNodes();
  assignLanes(nodes);
  const grid = graphGrid(nodes, holder.clientWidth, hasLabels);
  const root = svg("svg", {width: grid.width, height: grid.height});
  for (const row of grid.rows) root.append(svg("rect", {class: "band", width: grid.width, ...row}));
  for (const node of nodes)
    for (const source of node.sources)
      root.append(svg("path", {class: "edge", d: edgePath(grid, source, node)}));
  for (const node of nodes) root.append(...nodeShapes(grid, node, hasLabels));
  holder.replaceChildren(root);
  drawTimeLegend("#graph", (layer) => layer.engine, engineColour);
}
