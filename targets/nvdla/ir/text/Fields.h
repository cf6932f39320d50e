// The words and attributes of the text form, written once for the printer and the parser.
// `visit(name, value, usual)` prints a value unless it is the usual one, and reads it or else sets
// it to that. What is usual may depend on the attributes before it.
#pragma once

#include "targets/nvdla/ir/Network.h"
#include "targets/nvdla/ir/sdp/Formula.h"

#include <array>

namespace dlac::nvdla::backend {

/// In the order of each enum, and of the alternatives of Layer::head.
using Words = std::vector<StringRef>;

inline Words headWords() {
  return {"stream", "conv", "cdp", "rearrange", "softmax", "in_place", "convert", "pack_weights"};
}
inline Words wordsOf(bool) {
  return {"false", "true"};
}
inline Words wordsOf(Role) {
  return {"scratch", "input", "output", "constant"};
}
inline Words wordsOf(SdpStep::Kind) {
  return {"add", "mul", "max", "min", "prelu", "relu", "lut"};
}
inline Words wordsOf(QuantParams::Source) {
  return {"unknown", "loose_bound", "range", "model"};
}
inline Words wordsOf(ConvPlan::Mode) {
  return {"direct", "image", "winograd", "stacked_rows"};
}
inline Words wordsOf(Formula::Kind) {
  return {"power", "octaves", "power_of_octaves", "exponential", "logarithm"};
}
inline Words wordsOf(WinogradUse) {
  return {"never", "with_headroom", "as_it_is"};
}

template <class Enum>
requires requires(Enum code) {
  nvdla::name(code);
}
Words wordsOf(Enum) {
  Words words;
  while (nvdla::name(Enum(words.size())) != StringRef("?"))
    words.emplace_back(nvdla::name(Enum(words.size())));
  return words;
}

template <class T>
concept SpelledAsWord = std::is_enum_v<T> || std::is_same_v<T, bool>;

/// Two numbers, as for rows and columns.
using Pair = std::array<int64_t, 2>;
using Indices = std::vector<int64_t>;

void pairField(auto &visit, StringRef name, int64_t &first, int64_t &second, Pair usual) {
  Pair both{first, second};
  visit(name, both, usual);
  first = both[0];
  second = both[1];
}

void fields(auto &visit, ImageInput &image) {
  visit("format", image.format, PixelFormat::A16B16G16R16_F);
  visit("components", image.components, 4);
  visit("component_bytes", image.componentBytes, 2);
  visit("means", image.means);
  visit("scales", image.scales);
}

void fields(auto &visit, Feature &feature) {
  using enum QuantParams::Source;
  QuantParams &quantParams = feature.quantParams;
  visit("scale", quantParams.scale, 1);
  visit("zero_point", quantParams.zeroPoint);
  visit("source", quantParams.source, quantParams.isSameAs({}) ? Unknown : Range);
  visit("contents", feature.contents);
  visit("quant_scale", feature.quantScale);
  visit("image", feature.pixels);
  visit("dense_rows", feature.needsDenseRows);
  visit("holds_weights", feature.holdsWeights);
  pairField(visit, "stored", feature.storedHeight, feature.storedWidth,
            {feature.height, feature.width});
  visit("offset", feature.offsetBytes);
  visit("memory", feature.memory);
  visit("held_rows", feature.heldRows);
}

void fields(auto &visit, Window2d &window) {
  pairField(visit, "kernel", window.rows.kernel, window.columns.kernel, {1, 1});
  pairField(visit, "strides", window.rows.stride, window.columns.stride, {1, 1});
  pairField(visit, "dilations", window.rows.dilation, window.columns.dilation, {1, 1});
  pairField(visit, "pads", window.rows.pad, window.columns.pad, {0, 0});
  pairField(visit, "outputs", window.rows.outputs, window.columns.outputs, {1, 1});
  visit("images", window.images, 1);
}

/// The offsets along some axes of dense weights [kernels, lanes, rows, columns].
inline Indices denseOffsets(const Tensor &weights, int64_t firstAxis, int64_t axisCount) {
  if (!weights || weights.rank() != 4 || weights.elementCount() == 0)
    return {};
  const Ints sizes = weights.sizes();
  const ArrayRef<int64_t> inner = ArrayRef<int64_t>(sizes).drop_front(firstAxis);
  const Ints offsets =
      offsetsOf({product(inner.take_front(axisCount))}, {product(inner.drop_front(axisCount))});
  return {offsets.begin(), offsets.end()};
}

/// A filter's kernels or lanes.
struct FilterLines {
  Indices offsets;
  std::vector<int32_t> groups;
};

void fields(auto &visit, FilterLines &lines) {
  visit("offsets", lines.offsets);
  visit("groups", lines.groups, std::vector<int32_t>(lines.offsets.size()));
}

void linesField(auto &visit, StringRef name, std::vector<Filter::Line> &lines,
                const Indices &usual) {
  FilterLines lists;
  for (const Filter::Line &line : lines) {
    lists.offsets.push_back(line.offset);
    lists.groups.push_back(line.group);
  }
  visit(name, lists, {usual, std::vector<int32_t>(usual.size())});
  if (lists.offsets.size() != lists.groups.size())
    refuse(name, " has ", lists.offsets.size(), " offsets, but ", lists.groups.size(), " groups");
  lines.clear();
  for (size_t i = 0; i < lists.offsets.size(); ++i)
    lines.push_back({lists.offsets[i], lists.groups[i]});
}

void fields(auto &visit, Filter &filter) {
  visit("weights", filter.values);
  linesField(visit, "kernels", filter.kernels, denseOffsets(filter.values, 0, 1));
  linesField(visit, "lanes", filter.lanes, denseOffsets(filter.values, 1, 1));
  const Indices taps = denseOffsets(filter.values, 2, 2);
  visit("taps", filter.taps, taps.empty() ? Indices{0} : taps);
  visit("scales", filter.scales);
  visit("quant_scales", filter.quantScales);
  visit("only_selects", filter.onlySelects);
}

void fields(auto &visit, ConvPlan &plan) {
  visit("mode", plan.mode);
  visit("joined_rows", plan.joinedRows, 1);
  visit("skips_rows", plan.skipsRows);
  visit("compressed", plan.compressed);
  visit("keeps_weights", plan.keepsWeights);
  visit("kernels", plan.kernels);
  visit("rows", plan.rows);
  visit("columns", plan.columns);
  visit("column_alignment", plan.columnAlignment, 1);
  pairField(visit, "banks", plan.dataBanks, plan.weightBanks, {0, 0});
  visit("cycles", plan.cycles);
}

void fields(auto &visit, Prefetch &prefetch) {
  visit("offset", prefetch.offsetBytes);
  visit("lead", prefetch.lead, 1);
}

void fields(auto &visit, Cascade &cascade) {
  visit("layers", cascade.layers, 1);
  visit("stripes", cascade.stripes, 1);
}

void fields(auto &visit, Convolution &conv) {
  fields(visit, conv.filter);
  fields(visit, conv.window2d);
  visit("non_zero_share", conv.nonZeroShare, 1);
  visit("winograd", conv.winograd);
  visit("computed_weights", conv.computedWeights);
  visit("plan", conv.plan);
  visit("prefetch", conv.prefetch);
}

void fields(auto &visit, Converter &converter) {
  visit("scale", converter.scale, 1);
  visit("truncate", converter.truncate);
  visit("enable", converter.enable, 1);
  visit("offset", converter.offset);
}

void fields(auto &visit, ResponseNorm &norm) {
  visit("window", norm.window, ResponseNorm::kNoWindow);
  visit("lut", norm.lutFunction);
  visit("input", norm.input, {.enable = 1});
  visit("output", norm.output, {.enable = 1});
}

void fields(auto &visit, Rearrangement::Loop &loop) {
  visit("count", loop.count, 1);
  pairField(visit, "from", loop.from.surfaces, loop.from.pixels, {0, 0});
  pairField(visit, "to", loop.to.surfaces, loop.to.pixels, {0, 0});
}

void fields(auto &visit, Rearrangement &moves) {
  visit("first_pixel", moves.firstPixel);
  visit("loops", moves.loops);
}

void fields(auto &visit, WeightPacking &packing) {
  visit("kernels", packing.kernels, 1);
  visit("taps", packing.taps, 1);
}

void fields(auto &visit, HostSoftmax &softmax) {
  visit("rows", softmax.rows, 1);
  visit("length", softmax.length);
}

void fields(auto &visit, Conversion &conversion) {
  visit("excess", conversion.excess);
}
void fields(auto &, Stream &) {}
void fields(auto &, InPlace &) {}

void fields(auto &visit, Pooling &pooling) {
  visit("mode", pooling.mode, PoolMode::Max);
  fields(visit, pooling.window2d);
  visit("rows_in_sdp", pooling.hasRowsInSdp);
}

void fields(auto &visit, Table &table) {
  visit("exponential", table.isExponential);
  visit("start", table.start);
  visit("exponent", table.exponent);
  visit("entries", table.entries);
  visit("slope_below", table.slopeBelow);
  visit("slope_above", table.slopeAbove);
}

void fields(auto &visit, Formula &formula) {
  visit("kind", formula.kind);
  visit("offset", formula.offset);
  visit("slope", formula.slope, 1);
  visit("exponent", formula.exponent, 1);
  visit("least", formula.least);
  visit("less", formula.less);
  visit("digit", formula.digit);
  visit("digits", formula.digits);
}

void fields(auto &visit, LutFunction &lut) {
  visit("name", lut.name);
  visit("function", lut.graph);
  const Formula *known = lut.function.target<Formula>();
  std::optional<Formula> formula = known ? std::optional(*known) : std::nullopt;
  visit("formula", formula);
  if (formula)
    lut.function = *formula;
  visit("final", lut.isFinal, true);
  visit("integers", lut.fit.holdsIntegers);
  visit("le", lut.fit.small);
  visit("lo", lut.fit.large);
  visit("le_is_inner", lut.fit.smallIsInner, true);
  visit("error", lut.fit.error);
  visit("error_anywhere", lut.fit.errorAnywhere);
  visit("usable_magnitude", lut.fit.usableMagnitude);
}

void fields(auto &visit, Factor &factor) {
  visit("size", factor.size, 1);
  visit("channel", factor.isChannel);
  visit("stride", factor.stride);
}

void fields(auto &visit, PortScale &scale) {
  visit("stride", scale.stride, 1);
  visit("scales", scale.scales);
  visit("offsets", scale.offsets);
}

/// Its feature is known. The usual tensor is that feature as NCHW.
void fields(auto &visit, NamedView &tensor) {
  const Feature &feature = *tensor.view.feature;
  const Ints nchw{1, feature.channels, feature.height, feature.width};
  visit("type", tensor.type, {ElementType::F32, toShape(nchw)});
  visit("factors", tensor.view.factors, simplified(layoutOf(nchw, 1).factors));
  visit("lanes", tensor.view.lanes, identityLanes(std::min(feature.channels, budget::kAxisSize)));
  visit("first_pixel", tensor.view.firstPixel);
  visit("scale", tensor.scale);
}

} // namespace dlac::nvdla::backend
