// Convolutions and MatMuls. Whatever order the input's channels and pixels are in is folded
// into the filter.
#include "analysis/NodeKinds.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Window.h"
#include "support/Half.h"
#include "targets/nvdla/lower/Products.h"
#include "targets/nvdla/lower/ops/Volumes.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace dlac::nvdla::backend {
namespace {

using Line = Filter::Line;

template <class T>
std::vector<T> scattered(ArrayRef<T> byChannel, const Lanes &lanes) {
  std::vector<T> byLane(std::ranges::max(lanes) + 1);
  for (auto [lane, item] : llvm::zip(lanes, byChannel))
    byLane[lane] = item;
  return byLane;
}

/// Adds the layer. The filter's lanes and kernels are channels until now.
Placed addConvolution(Context &context, const Placed &input, Filter filter,
                      const Window2d &window2d, ArrayRef<float> bias, const Lanes &outputLanes) {
  filter.lanes = scattered<Line>(filter.lanes, input.lanes);
  filter.kernels = scattered<Line>(filter.kernels, outputLanes);
  if (!filter.quantScales.empty())
    filter.quantScales = scattered<float>(filter.quantScales, outputLanes);
  Feature &output = context.network().addFeature(
      filter.kernelCount(), window2d.images * window2d.rows.outputs, window2d.columns.outputs);
  SdpSteps steps;
  if (!bias.empty())
    steps.push_back({SdpStep::Kind::Add, scattered(bias, outputLanes)});
  context.add({.input = input.box,
               .output = output.whole(),
               .head = Convolution{std::move(filter),
                                   window2d.tidied(input.box.rows.size, limit::kConvStride)},
               .steps = std::move(steps)});
  return {output.whole(), outputLanes};
}

bool isDepthwise(const Filter &filter) {
  return filter.lanes.size() > 1 && filter.kernels.size() == filter.lanes.size() &&
         filter.lanes.back().group + 1 == filter.kernelCount();
}

/// `count` lines in `groups` groups. They are `step` apart, and groups are `groupStep` apart.
std::vector<Line> linesOf(int64_t count, int64_t groups, int64_t step, int64_t groupStep) {
  const int64_t perGroup = count / groups;
  std::vector<Line> lines;
  for (int64_t i = 0; i < count; ++i)
    lines.push_back({i % perGroup * step + i / perGroup * groupStep, int32_t(i / perGroup)});
  return lines;
}

/// The node's weights, whose lanes and taps are yet to be given.
Filter filterOf(const Node &node, std::vector<Line> kernels) {
  Filter filter{node.input(1)->constant()->asFloats(), std::move(kernels)};
  // Scales that vary within a kernel are of no use to the hardware.
  if (const QuantizedTensor *weights = node.input(1)->quantized();
      weights && weights->scales.elementCount() == weights->scales.size(kernelAxisOf(node)))
    for (int64_t kernel = 0; kernel < filter.kernelCount(); ++kernel)
      filter.quantScales.push_back(
          std::abs(weights->scales.data<float>()[kernel % weights->scales.elementCount()]));
  return filter;
}

Tensor biasOf(const Node &node) {
  return node.input(2) ? node.input(2)->constant()->asFloats() : Tensor(ElementType::F32, {0});
}

Operand lowerConv(Context &context, const Node &node) {
  const auto &conv = *node.as<dlac::ConvOp>();
  const auto [depth, rows, columns] = windowAxesOf(conv.window, *node.output());
  const Operand x = stackDepthTaps(context, asVolume(context.operand(node.input())), depth);
  const int64_t channels = x.shape[1], kernels = node.output()->size(1);
  const int64_t taps = rows.kernel * columns.kernel, kernelStep = channels / conv.groups * taps;
  Filter filter =
      filterOf(node, linesOf(kernels, conv.groups, kernelStep, kernels / conv.groups * kernelStep));
  filter.lanes = linesOf(channels, conv.groups, taps, 0);
  filter.taps.resize(taps);
  std::iota(filter.taps.begin(), filter.taps.end(), 0);
  return volumeOf(
      context, convolve(context, x, std::move(filter), rows, columns, biasOf(node).data<float>()),
      depth.outputs);
}

/// The outputs of a transposed convolution that are a stride apart come from an ordinary one.
struct Phase {
  WindowAxis windowAxis;
  Ints taps;
};

Phase phaseOf(const WindowAxis &transposed, int64_t phase) {
  Phase result{
      {.outputs = ceilDiv(transposed.outputs, transposed.stride),
       .dilation = transposed.dilation / std::gcd(transposed.dilation, transposed.stride)}};
  for (int64_t tap = transposed.kernel - 1; tap >= 0; --tap) {
    const int64_t shift = phase + transposed.pad - tap * transposed.dilation;
    if (shift % transposed.stride != 0)
      continue;
    if (result.taps.empty())
      result.windowAxis.pad = -shift / transposed.stride;
    result.taps.push_back(tap);
  }
  if (result.taps.empty())
    result.taps = {Filter::kZeroTap};
  result.windowAxis.kernel = int64_t(result.taps.size());
  return result;
}

/// Each channel's line once for each tap along the depth, as stackDepthTaps() orders them.
std::vector<Line> linesWithTaps(ArrayRef<Line> channels, ArrayRef<int64_t> taps, int64_t tapStep) {
  std::vector<Line> lines;
  for (const Line &channel : channels)
    for (const int64_t tap : taps)
      lines.push_back(
          tap == Filter::kZeroTap ? Line{} : Line{channel.offset + tap * tapStep, channel.group});
  return lines;
}

Operand lowerConvTranspose(Context &context, const Node &node) {
  const auto &conv = *node.as<ConvTransposeOp>();
  const Operand x = asVolume(context.operand(node.input()));
  const int64_t images = x.shape[0], channels = x.shape[1], kernels = node.output()->size(1);
  const int64_t taps = product(conv.window.kernel), laneStep = kernels / conv.groups * taps;
  const auto [depth, rows, columns] = windowAxesOf(conv.window, *node.output());
  Filter filter = filterOf(node, linesOf(kernels, conv.groups, taps, 0));
  const std::vector<Line> lines =
      linesOf(channels, conv.groups, laneStep, channels / conv.groups * laneStep);
  std::vector<Operand> phases;
  for (int64_t d = 0; d < depth.stride; ++d) {
    const Phase deep = phaseOf(depth, d);
    const Operand frames = stackDepthTaps(context, x, deep.windowAxis);
    filter.lanes = linesWithTaps(lines, deep.taps, rows.kernel * columns.kernel);
    for (int64_t i = 0; i < rows.stride * columns.stride; ++i) {
      const Phase y = phaseOf(rows, i / columns.stride), z = phaseOf(columns, i % columns.stride);
      filter.taps.clear();
      for (int64_t row : y.taps)
        for (int64_t column : z.taps)
          filter.taps.push_back(std::min(row, column) < 0 ? Filter::kZeroTap
                                                          : row * columns.kernel + column);
      phases.push_back(convolve(context, frames, filter, y.windowAxis, z.windowAxis,
                                biasOf(node).data<float>()));
    }
  }
  const int64_t frames = phases[0].shape[0] / images, height = phases[0].shape[2],
                width = phases[0].shape[3];
  Operand y = context.concat(phases, 0).reshaped(
      {depth.stride, rows.stride, columns.stride, images, frames, kernels, height, width});
  y = context.transpose(y, {3, 5, 4, 0, 6, 1, 7, 2})
          .reshaped({images, kernels, frames * depth.stride, height * rows.stride,
                     width * columns.stride});
  const Ints wanted{images, kernels, depth.outputs, rows.outputs, columns.outputs};
  if (y.shape == wanted)
    return y;
  y = context.settle(y, layoutOf(y.shape, 1));
  for (int64_t axis = 2; axis < y.rank(); ++axis)
    y = context.slice(y, axis, {0, wanted[axis]});
  return y;
}

/// The factors of a matrix's rows and of its columns, such that only the columns have channels.
std::array<Factors, 2> matrixFactors(const View &view, int64_t rows, int64_t columns) {
  const auto axes = factorsByAxis(view.factors, {rows, columns});
  if (axes && llvm::none_of((*axes)[0], [](const Factor &factor) { return factor.isChannel; }))
    return {(*axes)[0], (*axes)[1]};
  return {{{Factor::pixel(rows, 1)}, {Factor::channel(columns)}}};
}

/// Each row of `a` is a pixel. If a row is a flattened image, the kernel is as large as the image.
Operand lowerMatMul(Context &context, const Node &node) {
  const auto &matMul = *node.as<MatMulOp>();
  Operand a = context.operand(node.input());
  if (matMul.transposeA) {
    Ints swapped = axesExcept(a.rank(), a.rank() - 2);
    swapped.push_back(a.rank() - 2);
    a = context.transpose(a, swapped);
  }
  const int64_t depth = a.shape.back(), rows = product(a.shape) / depth;
  const int64_t kernels = node.output()->sizes().back();
  const auto [rowFactors, depthFactors] = matrixFactors(a.view, rows, depth);

  Ints sizes[2], steps[2];
  int64_t step = depth * (matMul.transposeB ? 1 : kernels);
  for (const Factor &factor : depthFactors) {
    sizes[factor.isChannel].push_back(factor.size);
    steps[factor.isChannel].push_back(step /= factor.size);
  }
  Filter filter = filterOf(node, linesOf(kernels, 1, matMul.transposeB ? depth : 1, 0));
  const Ints taps = offsetsOf(sizes[0], steps[0]);
  filter.taps.assign(taps.begin(), taps.end());
  for (int64_t offset : offsetsOf(sizes[1], steps[1]))
    filter.lanes.push_back({offset, 0});

  Factors factors = rowFactors;
  factors.append(depthFactors);
  const int64_t pixels = rows * filter.tapCount(), ownWidth = a.view.feature->width;
  const bool hasTaps = filter.tapCount() > 1;
  const int64_t width = (hasTaps ? filter.tapCount() : pixels) % ownWidth == 0 ? ownWidth : 1;
  const Placed input = context.place(a.view, {withDensePixels(factors), pixels / width, width});
  const Window2d window2d =
      hasTaps ? Window2d{{.kernel = filter.tapCount() / width}, {.kernel = width}, rows}
              : Window2d{{pixels / width}, {width}};
  const Placed output = addConvolution(context, input, std::move(filter), window2d,
                                       biasOf(node).data<float>(), identityLanes(kernels));
  return operandOf(output, layoutOf({rows, kernels}, 1), node.output()->sizes());
}

template <Operand (*WithFilter)(Context &, const Node &)>
Operand lowerLayer(Context &context, const Node &node) {
  return (hasOneConstantFilter(node) ? WithFilter : lowerProduct)(context, node);
}

std::vector<Constraint> filterConstraints(const Hardware &hardware) {
  return {
      computesOnFloats(),
      fitsComputedWeights(hardware),
      {"Weights are under 2^29, and the bias is within fp16's range.", [](const Node &node) {
         const std::string violation = rangeViolation(node.input(1), "a weight", kLargestFactor);
         return violation.empty() ? rangeViolation(node.input(2), "a bias", kHalfMax) : violation;
       }}};
}

} // namespace

Operand convolve(Context &context, const Operand &x, Filter filter, WindowAxis rows,
                 WindowAxis columns, ArrayRef<float> bias) {
  // Tiles of one row make any stride possible down the image. Across it, take every few outputs of
  // a stride that the hardware has.
  const Run wanted{0, columns.outputs,
                   columns.stride / largestDivisor(columns.stride, limit::kConvStride)};
  columns.stride /= wanted.step;
  columns.outputs = (columns.outputs - 1) * wanted.step + 1;

  // A depthwise convolution leaves channels in their lanes, so that each atom needs only itself.
  const bool depthwise = isDepthwise(filter);
  const Layout layout = layoutOf(x.shape, 1);
  const Placed input =
      depthwise ? context.placeCompactly(x.view, layout) : context.place(x.view, layout);
  const Ints shape{x.shape[0], filter.kernelCount(), rows.outputs, columns.outputs};
  const Placed output = addConvolution(context, input, std::move(filter), {rows, columns, shape[0]},
                                       bias, depthwise ? input.lanes : identityLanes(shape[1]));
  return context.slice(operandOf(output, layoutOf(shape, 1), shape), 3, wanted);
}

Rules convolutionRules(const Hardware &hardware) {
  std::vector<Constraint> ofWindows = filterConstraints(hardware);
  ofWindows.insert(ofWindows.begin(), hasAtMostThreeSpatialAxes());
  return {
      {dlac::ConvOp::kName, lowerLayer<lowerConv>, ofWindows},
      {ConvTransposeOp::kName, lowerLayer<lowerConvTranspose>, ofWindows},
      {MatMulOp::kName, lowerLayer<lowerMatMul>, filterConstraints(hardware)},
  };
}

} // namespace dlac::nvdla::backend
