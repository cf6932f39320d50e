// Elements, legends and axes. Children are nodes or plain text, so no name is ever parsed.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const find = (selector) => document.querySelector(selector);
const swatch = (colour) => html("span", {class: "swatch", style: `background: ${colour}`});

// Each entry is [colour, text].
function drawLegend(section, entries) {
  find(`${section} .legend`).replaceChildren(
      ...entries.map(([colour, text]) => html("span", {}, swatch(colour), text)));
}

// A legend of the time that each group of layers takes.
function drawTimeLegend(section, keyOf, colourOf) {
  const groups = groupBy(layers.filter((layer) => !layer.isFree && colourOf(keyOf(layer))), keyOf);
  drawLegend(section, [...groups].map(([key, members]) => {
    const share = formatShare(sum(members, (layer) => layer.seconds), report.seconds);
    return [colourOf(key), `${key}: ${members.length} (${share} of the time)`];
  }));
}

// An axis maps a value to 0..1.
function linearAxis(high, format) {
  high = high > 0 ? high : 1;
  const power = 10 ** Math.floor(Math.log10(high / 5));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor * 6 >= high);
  const ticks = Array.from({length: Math.floor(high / step) + 1}, (_, i) => i * step);
  return {share: (value) => value / high, ticks, format};
}

function logAxis(values, format) {
  const logs = values.filter((value) => value > 0 && isFinite(value)).map(Math.log10);
  const low = Math.floor(least(logs) - 0.1), high = Math.ceil(most(logs) + 0.1);
  const step = Math.ceil((high - low) / 8);
  const ticks = Array.from({length: Math.floor((high - low) / step) + 1},
                           (_, i) => 10 ** (low + i * step));
  const share = (value) => Math.min(1, Math.max(0, (Math.log10(value) - low) / (high - low)));
  return {share, ticks, format, low: 10 ** low, high: 10 ** high};
}

const positionAxis = (count) => linearAxis(count, (tick) => (Number.isInteger(tick) ? tick : ""));

// Replaces a section's chart with empty axes, and gives the functions that draw on them.
function createPlot(section, height, across, up, captions) {
  const holder = find(`${section} .chart`), width = holder.clientWidth;
  const left = 68, right = width - 20, top = 20, bottom = height - 36;
  const x = (value) => left + across.share(value) * (right - left);
  const y = (value) => bottom - up.share(value) * (bottom - top);
  const root = svg("svg", {width, height, role: "img", "aria-label": captions.join(" and ")});
  const add = (...parts) => root.appendChild(svg(...parts));
  for (const tick of up.ticks) {
    add("line", {class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick)});
    add("text", {x: left - 6, y: y(tick) + 4, "text-anchor": "end"}, up.format(tick));
  }
  for (const tick of across.ticks) {
    add("line", {class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom + 4});
    add("text", {x: x(tick), y: bottom + 16, "text-anchor": "middle"}, across.format(tick));
  }
  add("text", {x: right, y: height - 3, "text-anchor": "end"}, captions[0]);
  add("text", {x: left, y: 12}, captions[1]);
  holder.replaceChildren(root);
  const curve = (points, stroke, style = "") => add("polyline", {
    class: `curve ${style}`, stroke, points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" "),
  });
  return {x, y, add, curve};
}

function drawNothing(section, sentence) {
  find(`${section} .chart`).replaceChildren(html("p", {}, sentence));
}
