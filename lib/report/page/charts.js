function drawTimes() {
  const longest = most(layers.map((layer) => layer.seconds));
  const plot = createPlot("#time", 240, positionAxis(layers.length),
                          linearAxis(longest, formatSeconds), ["layer", "time"]);
  const slot = plot.x(1) - plot.x(0);
  for (const layer of layers.filter((each) => BOUND_COLOURS.has(each.bound_by)))
    plot.add("rect", {
      x: plot.x(layer.index), width: slot > 4 ? slot - 1 : slot,
      y: plot.y(layer.seconds), height: plot.y(0) - plot.y(layer.seconds),
      fill: BOUND_COLOURS.get(layer.bound_by), "data-layer": layer.index,
    });
  drawTimeLegend("#time", (layer) => layer.bound_by, (bound) => BOUND_COLOURS.get(bound));
}

function drawRoofline() {
  const shown = layers.filter((layer) => layer.flops && layer.moved_bytes && layer.seconds);
  if (!shown.length) return drawNothing("#roofline", "No layer multiplies.");
  const processors = [...new Set(shown.map((layer) => report.processors[layer.processor]))];
  const intensity = (layer) => layer.flops / layer.moved_bytes;
  const speed = (layer) => layer.flops / layer.seconds;
  const peak = (processor) => processor.peak_flops_per_second;
  const ridge = (processor) => peak(processor) / processor.peak_bytes_per_second;
  const across = logAxis([...shown.map(intensity), ...processors.map(ridge)], round);
  const up = logAxis([...shown.map(speed), ...processors.map(peak)], formatCount);
  const plot = createPlot("#roofline", 300, across, up, ["FLOP per byte", "FLOP/s"]);

  for (const processor of processors) {
    const bandwidth = processor.peak_bytes_per_second;
    const first = Math.max(across.low, up.low / bandwidth);
    plot.curve([[first, first * bandwidth], [ridge(processor), peak(processor)],
                [across.high, peak(processor)]], processorColour(processor));
  }
  const longest = most(shown.map((layer) => layer.seconds));
  for (const layer of shown.sort((a, b) => b.seconds - a.seconds))
    plot.add("circle", {
      cx: plot.x(intensity(layer)), cy: plot.y(speed(layer)),
      r: 2 + 6 * Math.sqrt(layer.seconds / longest), "fill-opacity": 0.55,
      fill: processorColour(report.processors[layer.processor]), "data-layer": layer.index,
    });
  drawLegend("#roofline", processors.map((processor) => [
    processorColour(processor),
    `${processor.name}: ${formatCount(peak(processor))}FLOP/s, ` +
        `${formatBytes(processor.peak_bytes_per_second)}/s`,
  ]));
}

function drawMemory() {
  const largest = most(report.processors.map((processor) => processor.working_bytes));
  const plot = createPlot("#memory", 300, linearAxis(report.seconds, formatSeconds),
                          linearAxis(largest, formatBytes), ["time", "bytes"]);
  for (const layer of layers)
    plot.add("rect", {
      x: plot.x(layer.start), width: plot.x(layer.seconds) - plot.x(0),
      y: plot.y(layer.live_bytes), height: plot.y(0) - plot.y(layer.live_bytes),
      fill: processorColour(report.processors[layer.processor]), "shape-rendering": "crispEdges",
      "data-layer": layer.index,
    });
  drawLegend("#memory", report.processors.map((processor, index) => {
    const bytes = processor.working_bytes, colour = processorColour(processor);
    const own = layers.filter((layer) => layer.processor === index);
    const peak = most([0, ...own.map((layer) => layer.live_bytes)]);
    plot.curve([[0, bytes], [report.seconds, bytes]], colour, "dashed");
    return [colour, `${processor.name}: at most ${formatBytes(peak)} of ${formatBytes(bytes)}`];
  }));
}

function drawErrors() {
  if (!checks.length) return drawNothing("#errors", "The layers were not checked.");
  const colours = {own: "#2f6fc1", total: "#8458b8", bound: "#8c949e", failed: "#d1342f"};
  const values = checks.flatMap((check) => [check.error, check.total_error, check.tolerance]);
  const plot = createPlot("#errors", 260, positionAxis(checks.length),
                          logAxis([1e-4, ...values], (tick) => tick.toExponential(0)),
                          ["result", "error"]);
  plot.curve(checks.flatMap((check, i) => [[i, check.tolerance], [i + 1, check.tolerance]]),
             colours.bound);
  plot.curve(checks.map((check, i) => [i + 0.5, check.total_error]), colours.total);
  checks.forEach((check, i) => plot.add("circle", {
    cx: plot.x(i + 0.5), cy: plot.y(check.error), r: check.passes ? 2.5 : 5,
    fill: check.passes ? colours.own : colours.failed, "data-layer": check.layer,
  }));
  drawLegend("#errors", [
    [colours.own, "the layer's own, given its actual inputs"],
    [colours.bound, "its bound"],
    [colours.total, "from the model's input on"],
    ...(checks.every((check) => check.passes) ? [] : [[colours.failed, "above its bound"]]),
  ]);
}
