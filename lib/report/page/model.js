// The report's data, with what the views derive from it, and how its numbers are written.

const report = JSON.parse(document.getElementById("data").textContent);
const layers = report.layers;
const checks = report.errors ?? [];
const cpuNodes = report.fallback?.cpu_nodes ?? [];

const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const most = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const least = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

{
  const reasons = new Map(cpuNodes.map((node) => [node.name, node.reasons]));
  let clock = 0;
  layers.forEach((layer, index) => {
    const isOnCpu = layer.engine === "CPU";
    const isFree = layer.bound_by === "none" && layer.engine !== "EMU";
    Object.assign(layer, {index, isFree, start: clock});
    layer.reasons = (isOnCpu && reasons.get(layer.name)) || [];
    clock += layer.seconds;
  });
  // JSON's null stands for an infinite error.
  for (const check of checks) {
    check.error ??= Infinity;
    check.total_error ??= Infinity;
    const layer = layers[check.layer];
    if (layer && check.computed_by !== "output" && !(layer.check?.error > check.error))
      layer.check = check;
  }
}

const ENGINE_COLOURS = new Map([
  ["CONV", "#2f6fc1"], ["SDP", "#1e8a70"], ["PDP", "#8458b8"], ["CDP", "#b0508f"],
  ["RUBIK", "#7d7a1e"], ["BDMA", "#2a8499"], ["EMU", "#a3413b"], ["CPU", "#c7691b"],
]);
const engineColour = (engine) => ENGINE_COLOURS.get(engine) ?? "#2f6fc1";
const BOUND_COLOURS = new Map([["compute", "#3b4f9e"], ["memory", "#d9a11c"], ["start-up", "#8c949e"]]);
const processorColour = (processor) => engineColour(processor.name);

const round = (number) => String(Number(number.toPrecision(3)));

function withUnit(number, units, base) {
  let unit = 0;
  for (; Math.abs(number) >= base && unit + 1 < units.length; ++unit) number /= base;
  return number === 0 ? "0" : `${round(number)} ${units[unit]}`.trim();
}

const formatSeconds = (seconds) => withUnit(seconds * 1e9, ["ns", "µs", "ms", "s"], 1000);
const formatBytes = (bytes) => withUnit(bytes, ["B", "kB", "MB", "GB"], 1000);
const formatCount = (count) => withUnit(count, ["", "k", "M", "G", "T"], 1000);
const formatShare = (part, whole) => `${whole > 0 ? (100 * part / whole).toFixed(1) : 0}%`;
const formatError = (error) => (error === 0 ? "exact" : error.toExponential(1));
