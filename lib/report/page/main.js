// Draws the page, and ties together the marks that stand for one layer.

const MOST_LABELLED_LAYERS = 120;

function describeLayer(layer) {
  const lines = [layer.name, layer.detail];
  if (!layer.isFree)
    lines.push(`${layer.engine}: ${formatSeconds(layer.seconds)} ` +
                   `(${formatShare(layer.seconds, report.seconds)}), bound by ${layer.bound_by}`,
               `FLOP ${formatCount(layer.flops)}, moved ${formatBytes(layer.moved_bytes)}, ` +
                   `live ${formatBytes(layer.live_bytes)}`);
  if (layer.check)
    lines.push(`error ${formatError(layer.check.error)}, ` +
               `bound ${formatError(layer.check.tolerance)}`);
  return [...lines, ...layer.reasons.map((reason) => `On the CPU: ${reason}`)];
}

const layerAt = (event) => layers[event.target.closest?.("[data-layer]")?.dataset.layer];

function markOnly(style, selector) {
  for (const mark of document.querySelectorAll(`.${style}`)) mark.classList.remove(style);
  for (const mark of document.querySelectorAll(selector)) mark.classList.add(style);
}

function pointAtLayer(event) {
  const layer = layerAt(event), tooltip = find("#tooltip");
  markOnly("pointed", `[data-layer="${layer?.index}"]`);
  tooltip.hidden = !layer || !event.target.closest("svg");
  if (tooltip.hidden) return;
  tooltip.replaceChildren(...describeLayer(layer).map((line) => html("div", {}, line)));
  const place = (pointer, size, room) =>
    `${pointer + 14 + size < room ? pointer + 14 : Math.max(0, pointer - 14 - size)}px`;
  tooltip.style.left = "0";
  tooltip.style.left = place(event.clientX, tooltip.offsetWidth, innerWidth);
  tooltip.style.top = place(event.clientY, tooltip.offsetHeight, innerHeight);
}

function chooseLayer(event) {
  const layer = layerAt(event);
  if (!layer || !event.target.closest("svg")) return;
  find("#filter").value = "";
  drawLayerTable();
  markOnly("chosen", `tr[data-layer="${layer.index}"]`);
  find("tr.chosen").scrollIntoView({block: "center"});
}

function drawCharts() {
  drawGraph();
  drawTimes();
  drawRoofline();
  drawMemory();
  drawErrors();
}

find("#show-labels").checked = layers.length <= MOST_LABELLED_LAYERS;
drawSummary();
drawFallback();
drawLayerTable();
drawCharts();
find("#show-labels").addEventListener("change", drawGraph);
find("#filter").addEventListener("input", drawLayerTable);
addEventListener("resize", drawCharts);
addEventListener("pointerover", pointAtLayer);
addEventListener("click", chooseLayer);
