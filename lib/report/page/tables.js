function drawSummary() {
  const tile = (figure, caption, style) =>
    html("div", {class: style}, html("strong", {}, figure), caption);
  const tiles = [tile(formatSeconds(report.seconds), `${layers.length} layers`)];
  report.processors.forEach((processor, index) => {
    const seconds = sum(layers, (layer) => (layer.processor === index ? layer.seconds : 0));
    tiles.push(tile(formatSeconds(seconds), `on ${processor.name}, ${processor.times}`));
  });
  const bytes = sum(report.processors, (processor) => processor.working_bytes);
  tiles.push(tile(formatBytes(bytes), "working memory"));
  if (report.fallback) {
    const {device, parts, device_macs: macs, cpu_macs: others} = report.fallback;
    tiles.push(tile(formatShare(macs, macs + others),
                    `of the MACs on ${device}, in ${parts} ${parts === 1 ? "part" : "parts"}`));
  }
  if (checks.length) {
    const outputs = checks.slice(-report.outputs.length);
    const failures = checks.filter((check) => !check.passes).length;
    tiles.push(tile(formatError(most(outputs.map((check) => check.total_error))), "output error"),
               tile(`${checks.length - failures} of ${checks.length}`, "results within bounds",
                    failures ? "failed" : undefined));
  }
  find("#summary").replaceChildren(...tiles);
  document.title = find("#title").textContent = `${report.model} on ${report.target}`;
}

function drawFallback() {
  find("#fallback").hidden = !cpuNodes.length;
  const groups = groupBy(cpuNodes, (node) => node.reasons.join("; "));
  const body = html("tbody");
  for (const [reason, nodes] of groups)
    body.append(html("tr", {}, html("td", {class: "prose"}, reason),
                     html("td", {class: "number"}, nodes.length),
                     html("td", {class: "prose"}, nodes.map((node) => node.name).join(", "))));
  const head = html("tr", {}, ...["Reason", "Count", "Nodes"].map((word) => html("th", {}, word)));
  find("#fallback .table").replaceChildren(html("table", {}, html("thead", {}, head), body));
}

const LAYER_COLUMNS = [
  {title: "#", style: "number", of: (layer) => layer.index},
  {title: "Layer", style: "prose", of: (layer) => layer.name},
  {title: "What it does", style: "prose", of: (layer) => layer.detail},
  {title: "Engine", of: (layer) => layer.engine},
  {title: "Time", style: "number", of: (layer) => layer.seconds, format: formatSeconds},
  {title: "Bound by", of: (layer) => layer.bound_by},
  {title: "FLOP", style: "number", of: (layer) => layer.flops, format: formatCount},
  {title: "Moved", style: "number", of: (layer) => layer.moved_bytes, format: formatBytes},
  {title: "Live", style: "number", of: (layer) => layer.live_bytes, format: formatBytes},
  {title: "Error", style: "number", of: (layer) => layer.check?.error ?? -1,
   format: (error) => (error < 0 ? "" : formatError(error))},
];
const layerOrder = {column: LAYER_COLUMNS[0], sign: 1};

// A column of figures starts with its largest.
function sortLayersBy(column) {
  layerOrder.sign = column === layerOrder.column ? -layerOrder.sign : column.format ? -1 : 1;
  layerOrder.column = column;
  drawLayerTable();
}

function layerRow(layer) {
  const cells = LAYER_COLUMNS.map(({style, of, format = String}) =>
    html("td", {class: style}, format(of(layer))));
  cells.at(-1).classList.toggle("failed", layer.check?.passes === false);
  return html("tr", {"data-layer": layer.index}, ...cells);
}

function drawLayerTable() {
  const {column: {of}, sign} = layerOrder, wanted = find("#filter").value.toLowerCase();
  const head = LAYER_COLUMNS.map((column) => {
    const arrow = column !== layerOrder.column ? "" : sign > 0 ? " ▴" : " ▾";
    const button = html("button", {}, column.title + arrow);
    button.addEventListener("click", () => sortLayersBy(column));
    return html("th", {class: column.style}, button);
  });
  const words = (layer) => [layer.name, layer.detail, layer.engine, layer.bound_by].join(" ");
  const body = html("tbody");
  for (const layer of [...layers].sort((a, b) => sign * ((of(a) > of(b)) - (of(a) < of(b)))))
    if (words(layer).toLowerCase().includes(wanted)) body.append(layerRow(layer));
  find("#layers .table").replaceChildren(
      html("table", {}, html("thead", {}, html("tr", {}, ...head)), body));
}
