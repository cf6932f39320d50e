// Pooling and reductions. A window that the PDP cannot take in one pass takes several.
#include "ir/ops/Reduction.h"
#include "passes/Match.h"
#include "quant/Layers.h"
#include "support/Half.h"
#include "targets/nvdla/lower/Sums.h"
#include "targets/nvdla/lower/ops/Volumes.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>

namespace dlac::nvdla::backend {
namespace {

constexpr int64_t kRows = 2, kColumns = 3;
/// A long window takes a layer for every few taps.
constexpr int64_t kLongestWindow = 1 << 14;
/// A larger window is pooled in stages, since its weights and its layers grow with its taps.
constexpr int64_t kMostTapsAtOnce = 1 << 10;
constexpr int64_t kMostSumWeights = 1 << 13;

bool fitsPdp(const WindowAxis &windowAxis, int64_t size) {
  const ReceptiveField receptiveField = windowAxis.receptiveField(size);
  return windowAxis.extent() == windowAxis.kernel && windowAxis.kernel <= limit::kPoolKernel &&
         (windowAxis.stride <= limit::kPoolStride || windowAxis.outputs == 1) &&
         std::max(receptiveField.padBefore, receptiveField.padAfter) < windowAxis.kernel;
}

Operand extremeOfTaps(Context &context, const Operand &x, PoolMode mode, int64_t axis,
                      const WindowAxis &windowAxis) {
  const bool isMax = mode == PoolMode::Max;
  const ReceptiveField receptiveField = windowAxis.receptiveField(x.shape[axis]);
  const Operand padded = context.pad(x, axis, receptiveField.padBefore, receptiveField.padAfter,
                                     isMax ? -kHalfMax : kHalfMax);
  auto tap = [&](int64_t t) {
    return context.slice(padded, axis,
                         {t * windowAxis.dilation, windowAxis.outputs, windowAxis.stride});
  };
  StepBuilder steps(context, tap(0));
  for (int64_t t = 1; t < windowAxis.kernel; ++t)
    steps.apply(isMax ? SdpStep::Kind::Max : SdpStep::Kind::Min, tap(t));
  return steps.finish();
}

/// Every kernel has the same weight on every tap of the channels in its group.
Filter uniformFilter(int64_t channels, int64_t kernels, int64_t taps, double weight) {
  Filter filter{Tensor::ofFloats({1}, {float(weight)}), {}, {}, std::vector<int64_t>(taps)};
  for (int64_t k = 0; k < kernels; ++k)
    filter.kernels.push_back({0, int32_t(k)});
  for (int64_t c = 0; c < channels; ++c)
    filter.lanes.push_back({0, int32_t(c * kernels / channels)});
  return filter;
}

/// The PDP rounds an int8 average twice, and at its input's scale. A convolution rounds once, at
/// any.
Operand averageByConvolution(Context &context, const Operand &x, WindowAxis rows,
                             WindowAxis columns) {
  // With the surfaces of a small image as a batch, one operation and one set of weights do them
  // all.
  const int64_t atomLanes = context.network().hardware.atomLanes();
  const bool stacks = context.isInt8() && rows.outputs * columns.outputs == 1 &&
                      x.shape[1] % atomLanes == 0 && x.shape[1] > 4 * atomLanes;
  const int64_t channels = stacks ? atomLanes : x.shape[1], taps = rows.kernel * columns.kernel;
  const Ints images{x.shape[0] * x.shape[1] / channels, channels, x.shape[kRows],
                    x.shape[kColumns]};
  const Operand y =
      convolve(context, x.reshaped(images),
               uniformFilter(channels, channels, taps, 1.0 / double(taps)), rows, columns)
          .reshaped({x.shape[0], x.shape[1], rows.outputs, columns.outputs});
  return stacks ? context.settle(y, layoutOf(y.shape, 1)) : y;
}

/// An average counts padding as zeros; the others ignore it.
Operand poolOnce(Context &context, const Operand &x, PoolMode mode, WindowAxis rows,
                 WindowAxis columns) {
  if (rows.kernel == 1 && columns.kernel == 1)
    return context.slice(context.slice(x, kRows, {0, rows.outputs, rows.stride}), kColumns,
                         {0, columns.outputs, columns.stride});
  if (!context.network().hardware.config.hasPdp)
    return mode == PoolMode::Average
               ? averageByConvolution(context, x, rows, columns)
               : extremeOfTaps(context, extremeOfTaps(context, x, mode, kRows, rows), mode,
                               kColumns, columns);
  const Placed input = context.placeCompactly(x.view, layoutOf(x.shape, 1));
  const Ints shape{x.shape[0], x.shape[1], rows.outputs, columns.outputs};
  const Layout layout = layoutOf(shape, 1);
  const Box output =
      context.network().addFeature(input.box.channels.size, layout.height, layout.width).whole();
  const Window2d window2d =
      Window2d{rows, columns, shape[0]}.tidied(input.box.rows.size, limit::kPoolStride);
  context.add({.input = input.box, .output = output, .pooling = Pooling{mode, window2d}});
  return operandOf({output, input.lanes}, layout, shape);
}

Operand maxPoolAlong(Context &context, const Operand &x, int64_t axis,
                     const WindowAxis &windowAxis) {
  const int64_t size = x.shape[axis];
  if (fitsPdp(windowAxis, size))
    return poolOnce(context, x, PoolMode::Max,
                    axis == kRows ? windowAxis : WindowAxis{x.shape[kRows]},
                    axis == kColumns ? windowAxis : WindowAxis{x.shape[kColumns]});
  const ReceptiveField receptiveField = windowAxis.receptiveField(size);
  if (windowAxis.extent() > windowAxis.kernel ||
      std::max(receptiveField.padBefore, receptiveField.padAfter) >= windowAxis.kernel)
    return extremeOfTaps(context, x, PoolMode::Max, axis, windowAxis);

  // The maximum over a window is the maximum over overlapping smaller ones.
  WindowAxis first{.kernel = std::min(windowAxis.kernel, limit::kPoolKernel)}, rest = windowAxis;
  first.pad = std::min(windowAxis.pad, first.kernel - 1);
  rest.kernel -= first.kernel - 1;
  rest.pad -= first.pad;
  first.outputs = std::min(rest.inputsFor(rest.outputs) - rest.pad, size + first.pad);
  const Operand partial = maxPoolAlong(context, x, axis, first);
  return rest.kernel == 1 ? context.slice(partial, axis, {0, rest.outputs, rest.stride})
                          : maxPoolAlong(context, partial, axis, rest);
}

/// Averaging a whole image leaves values far smaller than its input's, for which the PDP's
/// roundings are too coarse, and a quantised model says exactly where it rounds.
bool needsExactAverage(const Context &context, const Node &node, int64_t outputPixels) {
  return context.isInt8() && (outputPixels == 1 || !node.output()->quantization ||
                              quant::isRoundedNext(*node.output()));
}

/// The size of the blocks of which every window consists, as far as one pass can pool them.
int64_t blockSizeOf(const WindowAxis &windowAxis) {
  const int64_t stride = windowAxis.outputs > 1 ? windowAxis.stride : 0;
  return windowAxis.dilation > 1
             ? 1
             : largestDivisor(std::gcd(std::gcd(windowAxis.kernel, stride), windowAxis.pad),
                              limit::kPoolKernel);
}

/// Pools [N, C, H, W]. An average divides by the whole kernel, and rounds once if it `isExact`.
Operand poolImages(Context &context, const Operand &x, PoolMode mode, WindowAxis rows,
                   WindowAxis columns, bool isExact) {
  const bool fits = fitsPdp(rows, x.shape[kRows]) && fitsPdp(columns, x.shape[kColumns]);
  if (fits && (mode == PoolMode::Max || !isExact || rows.kernel * columns.kernel == 1))
    return poolOnce(context, x, mode, rows, columns);
  if (rows.kernel * columns.kernel > kMostTapsAtOnce) {
    const auto toBlocks = [](WindowAxis &windowAxis, int64_t size) {
      const int64_t block = blockSizeOf(windowAxis);
      windowAxis = {windowAxis.outputs, windowAxis.kernel / block,
                    ceilDiv(windowAxis.stride, block), windowAxis.dilation, windowAxis.pad / block};
      return WindowAxis{ceilDiv(size, block), block, block};
    };
    const WindowAxis down = toBlocks(rows, x.shape[kRows]),
                     across = toBlocks(columns, x.shape[kColumns]);
    if (down.kernel * across.kernel > 1)
      return poolImages(context, poolImages(context, x, mode, down, across, isExact), mode, rows,
                        columns, isExact);
    if (std::min(rows.kernel, columns.kernel) > 1)
      return poolImages(context, poolImages(context, x, mode, rows, {x.shape[kColumns]}, isExact),
                        mode, {rows.outputs}, columns, isExact);
  }
  return mode == PoolMode::Max
             ? maxPoolAlong(context, maxPoolAlong(context, x, kRows, rows), kColumns, columns)
             : averageByConvolution(context, x, rows, columns);
}

/// Without the taps that fall outside the input for every output.
WindowAxis cropped(WindowAxis windowAxis, int64_t size) {
  if (fitsPdp(windowAxis, size))
    return windowAxis;
  const int64_t last = (size - 1 + windowAxis.pad) / windowAxis.dilation;
  const int64_t first = std::clamp<int64_t>(
      (windowAxis.pad - (windowAxis.outputs - 1) * windowAxis.stride) / windowAxis.dilation, 0,
      windowAxis.kernel - 1);
  windowAxis.kernel = std::min(last + 1, windowAxis.kernel) - first;
  windowAxis.pad -= first * windowAxis.dilation;
  return windowAxis;
}

/// A pooling's window along the depth, the rows and the columns.
std::array<WindowAxis, 3> croppedAxesOf(const Node &node) {
  std::array axes = windowAxesOf(node.as<PoolOp>()->window, *node.output());
  for (int64_t back = 1; back <= node.input()->rank() - 2; ++back)
    axes.end()[-back] = cropped(axes.end()[-back], node.input()->sizes().end()[-back]);
  return axes;
}

/// For each output, `divisor` over the taps that fall on these positions.
std::vector<float> correctionsOf(const WindowAxis &windowAxis, Span counted, int64_t divisor) {
  std::vector<float> corrections;
  for (int64_t output = 0; output < windowAxis.outputs; ++output) {
    const auto tapsBefore = [&](int64_t position) {
      const int64_t distance =
          std::max<int64_t>(position + windowAxis.pad - output * windowAxis.stride, 0);
      return std::min(ceilDiv(distance, windowAxis.dilation), windowAxis.kernel);
    };
    const int64_t taps = tapsBefore(counted.end()) - tapsBefore(counted.begin);
    corrections.push_back(float(divisor) / float(std::max<int64_t>(taps, 1)));
  }
  return corrections;
}

/// The hardware always divides by its whole kernel. Axes share a map of factors while that is
/// small.
Operand correctAverage(Context &context, Operand y, const Node &node) {
  constexpr size_t kMostSharedFactors = 4096;
  const PoolOp &pool = *node.as<PoolOp>();
  const std::array whole = windowAxesOf(pool.window, *node.output()), used = croppedAxesOf(node);
  std::vector<float> factors{1};
  Ints sizes(y.rank(), 1);
  const auto applyFactors = [&] {
    if (llvm::any_of(factors, [](float factor) { return factor != 1; }))
      y = StepBuilder(context, y)
              .apply(SdpStep::Kind::Mul, context.constant(Tensor::ofFloats(sizes, factors)))
              .finish();
    factors = {1};
    sizes.assign(y.rank(), 1);
  };
  for (int64_t back = pool.window.rank(); back > 0; --back) {
    const WindowAxis &windowAxis = whole.end()[-back];
    const int64_t size = node.input()->sizes().end()[-back];
    const Span counted =
        pool.countIncludePad
            ? Span{-windowAxis.pad, windowAxis.pad + size + pool.window.padsEnd.end()[-back]}
            : Span{0, size};
    const std::vector<float> along = correctionsOf(windowAxis, counted, used.end()[-back].kernel);
    if (factors.size() * along.size() > kMostSharedFactors)
      applyFactors();
    for (const float outer : std::exchange(factors, {}))
      for (const float inner : along)
        factors.push_back(outer * inner);
    sizes.end()[-back] = windowAxis.outputs;
  }
  applyFactors();
  return y;
}

Operand lowerPool(Context &context, const Node &node) {
  const Operand x = asVolume(context.operand(node.input()));
  const auto [depth, rows, columns] = croppedAxesOf(node);
  const PoolMode mode =
      node.as<PoolOp>()->kind == PoolKind::Max ? PoolMode::Max : PoolMode::Average;
  const int64_t pixels = rows.outputs * columns.outputs, taps = rows.kernel * columns.kernel;
  // A cropped window is largely padding, and correcting for that would magnify a rounding to int8.
  const bool isCropped = depth.kernel * taps < product(node.as<PoolOp>()->window.kernel);
  const bool isExact =
      (isCropped && context.isInt8()) || needsExactAverage(context, node, depth.outputs * pixels);
  const Ints shape{x.shape[0], x.shape[1], depth.outputs, rows.outputs, columns.outputs};
  Operand y;
  if (mode == PoolMode::Average && context.isInt8() && depth.kernel > 1 && taps > 1 &&
      depth.kernel * taps <= kMostTapsAtOnce) {
    const Filter filter =
        uniformFilter(x.shape[1] * depth.kernel, x.shape[1], taps, 1 / double(depth.kernel * taps));
    y = volumeOf(context,
                 convolve(context, stackDepthTaps(context, x, depth), filter, rows, columns),
                 depth.outputs);
  } else {
    y = volumeOf(context, poolImages(context, framesOf(context, x), mode, rows, columns, isExact),
                 x.shape[2]);
    y = poolImages(context, y.reshaped({x.shape[0], x.shape[1], x.shape[2], pixels}), mode, depth,
                   {pixels}, isExact);
  }
  y = y.reshaped(shape);
  return mode == PoolMode::Max ? y : correctAverage(context, y, node);
}

/// One pass towards a single output: exact windows if the size has a small divisor.
WindowAxis shrinking(int64_t size) {
  if (size <= limit::kPoolKernel)
    return {1, size, size};
  const int64_t divisor = largestDivisor(size, limit::kPoolKernel);
  const int64_t kernel = divisor > 1 ? divisor : limit::kPoolKernel;
  return {ceilDiv(size, kernel), kernel, kernel};
}

/// In int8 the last pass takes as much as it can, which averages out the roundings before it.
WindowAxis shrinkingByConvolution(int64_t size, const Hardware &hardware) {
  // The weights of a square of these fill half of the usual buffers.
  const int64_t mostTaps = hardware.atomLanes() > 8 ? 16 : 32;
  if (size <= mostTaps)
    return {1, size, size};
  const int64_t kernel = std::min(ceilDiv(size, mostTaps), limit::kConvStride);
  return {ceilDiv(size, kernel), kernel, kernel};
}

/// What one pass of an average multiplies the sum of its window by. The PDP takes a reciprocal for
/// each axis and a convolution one weight, all with the digits of fp16.
double averagingFactor(const Context &context, int64_t height, int64_t width) {
  const auto reciprocalOf = [&](int64_t taps) {
    return context.isInt8() ? 1 / double(taps) : roundedToHalf(1 / double(taps));
  };
  return context.network().hardware.config.hasPdp ? reciprocalOf(height) * reciprocalOf(width)
                                                  : reciprocalOf(height * width);
}

/// The error of a rounded factor is the same in every element, so later layers add it up. The
/// product of two well-chosen ones has about 20 bits.
Operand scaledExactly(Context &context, const Operand &x, double factor) {
  int exponent = 0;
  const double fraction = std::frexp(factor, &exponent);
  const auto errorWith = [&](double first) {
    return std::abs(first * roundedToHalf(fraction / first) - fraction);
  };
  double best = 1;
  for (int step = 1; step < 512 && !context.isInt8(); ++step)
    if (const double first = 1 - step * 0x1p-11; errorWith(first) < errorWith(best))
      best = first;
  StepBuilder steps(context, x);
  if (best != 1)
    steps.apply(SdpStep::Kind::Mul, best);
  return steps.apply(SdpStep::Kind::Mul, factor / best).finish();
}

/// [N, C, H, W] with all that is to be reduced in H and perhaps W, and the way back.
struct ReductionImage {
  Operand image;
  Ints order;
  bool reducesColumns = false;
};

ReductionImage imageFor(Context &context, const Operand &x, int64_t channelAxis, const Ints &axes) {
  auto isReduced = [&](int64_t axis) { return llvm::is_contained(axes, axis); };
  Ints order = axesExcept(x.rank(), channelAxis);
  const auto firstReduced = std::stable_partition(order.begin(), order.end() - 1,
                                                  [&](int64_t axis) { return !isReduced(axis); });
  Ints shape{1, x.shape[channelAxis], 1, x.shape[order.back()]};
  for (auto axis = order.begin(); axis != order.end() - 1; ++axis)
    shape[axis < firstReduced ? 0 : kRows] *= x.shape[*axis];
  const bool reducesColumns = isReduced(order.back());
  order.insert(firstReduced, channelAxis);
  return {context.transpose(x, order).reshaped(shape), order, reducesColumns};
}

/// Where the channels are to be pooled, another axis takes their place. The first has size 1, which
/// takes the fewest passes, but an atom for each element.
int64_t spareChannelAxis(const Ints &shape, const Ints &reducedAxes) {
  constexpr int64_t kMostLoneElements = 1 << 21;
  int64_t longest = 0;
  for (int64_t axis = 0; axis < int64_t(shape.size()) && product(shape) > kMostLoneElements; ++axis)
    if (!llvm::is_contained(reducedAxes, axis) && shape[axis] >= shape[longest])
      longest = axis;
  return longest;
}

Operand lowerReduce(Context &context, const Node &node) {
  if (std::optional<Operand> sum = exactSum(context, node))
    return *sum;
  return reduced(context, context.operand(node.input()), *node.as<ReduceOp>());
}

std::string windowViolation(const Node &node) {
  const Ints &kernel = node.as<PoolOp>()->window.kernel;
  if (kernel.size() <= 3)
    for (const WindowAxis &windowAxis : croppedAxesOf(node))
      if (windowAxis.kernel > kLongestWindow)
        return text("its window is ", joined(kernel, "x"), ", and the limit is ", kLongestWindow,
                    " taps along an axis");
  return {};
}

} // namespace

Operand reduced(Context &context, Operand x, const ReduceOp &reduce) {
  const bool adds = reduce.kind == ReduceKind::Sum || reduce.kind == ReduceKind::Mean;
  if (const int64_t axis = reduce.axes.empty() ? kNoAxis : channelAxisOf(x.view, x.shape);
      !adds && llvm::is_contained(reduce.axes, axis) && isChannelAxis(x.view, x.shape, axis))
    x = extremeOfChannels(context, x, axis,
                          reduce.kind == ReduceKind::Max ? SdpStep::Kind::Max : SdpStep::Kind::Min);
  // Two more axes of size 1 make sure that there is one for the channels and one for the pixels.
  int64_t channelAxis = channelAxisOf(x.view, x.shape) + 2;
  x.shape.insert(x.shape.begin(), {1, 1});
  Ints axes;
  int64_t count = 1;
  for (int64_t axis : reduce.axes) {
    axes.push_back(axis + 2);
    count *= x.shape[axes.back()];
  }
  // Only a convolution combines channels, and it can only add them.
  if (!adds && llvm::is_contained(axes, channelAxis) && x.shape[channelAxis] > 1)
    channelAxis = spareChannelAxis(x.shape, axes);

  auto [y, order, reducesColumns] = imageFor(context, x, channelAxis, axes);
  double scale = reduce.kind == ReduceKind::Mean ? 1.0 / double(count) : 1;
  const PoolMode mode = adds                             ? PoolMode::Average
                        : reduce.kind == ReduceKind::Max ? PoolMode::Max
                                                         : PoolMode::Min;
  const bool convolves = adds && context.isInt8();
  const auto shrink = [&](int64_t size) {
    return convolves ? shrinkingByConvolution(size, context.network().hardware) : shrinking(size);
  };
  const bool addsChannels = llvm::is_contained(axes, channelAxis) && y.shape[1] > 1;
  // The convolution that adds the channels takes the last pixels too. It rounds once, so channels
  // that cancel leave no error behind.
  const int64_t lastTaps =
      addsChannels && !convolves ? std::clamp<int64_t>(kMostSumWeights / y.shape[1], 1, 32) : 1;
  const auto tapsLeft = [&, reducesColumns = reducesColumns](const Operand &image) {
    return image.shape[kRows] * (reducesColumns ? image.shape[kColumns] : 1);
  };
  while (tapsLeft(y) > lastTaps) {
    const WindowAxis rows = shrink(y.shape[kRows]);
    const WindowAxis columns =
        reducesColumns ? shrink(y.shape[kColumns]) : WindowAxis{y.shape[kColumns]};
    y = convolves ? averageByConvolution(context, y, rows, columns)
                  : poolOnce(context, y, mode, rows, columns);
    if (adds)
      scale /= averagingFactor(context, rows.kernel, columns.kernel);
  }
  if (addsChannels)
    y = convolve(context, y, uniformFilter(y.shape[1], 1, tapsLeft(y), scale), {1, y.shape[kRows]},
                 reducesColumns ? WindowAxis{1, y.shape[kColumns]} : WindowAxis{y.shape[kColumns]});
  else if (float(scale) != 1)
    y = scaledExactly(context, y, scale);

  Ints shape;
  for (int64_t axis : order)
    shape.push_back(llvm::is_contained(axes, axis) ? 1 : x.shape[axis]);
  y = context.transpose(y.reshaped(shape), inverted(order));
  return y.reshaped({y.shape.begin() + 2, y.shape.end()});
}

Rules poolingRules() {
  const Constraint noIndices{"It gives no indices.", [](const Node &node) {
                               return node.as<PoolOp>()->withIndices
                                          ? "the hardware cannot give a maximum's index"
                                          : "";
                             }};
  const Constraint noProduct{"It is a sum, a mean, a maximum or a minimum.", [](const Node &node) {
                               return node.as<ReduceOp>()->kind == ReduceKind::Product
                                          ? "it is a product"
                                          : "";
                             }};
  const Constraint windowFits{
      text("At most ", kLongestWindow, " taps along an axis fall on the input."), windowViolation};
  return {{PoolOp::kName,
           lowerPool,
           {computesOnFloats(), hasAtMostThreeSpatialAxes(), noIndices, windowFits}},
          {ReduceOp::kName, lowerReduce, {computesOnFloats(), noProduct}}};
}

} // namespace dlac::nvdla::backend
