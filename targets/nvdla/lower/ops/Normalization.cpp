// The normalisations. LRN runs on the CDP where it can, and the rest as reductions and steps.
#include "analysis/NodeKinds.h"
#include "ir/ops/Reduction.h"
#include "support/Half.h"
#include "targets/nvdla/ir/sdp/Formula.h"
#include "targets/nvdla/lower/Functions.h"
#include "targets/nvdla/lower/integer/Integer.h"

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

/// The CDP's two tables follow the factor while alpha / bias times the mean square is under this.
constexpr double kStrongestCdpResponse = 512;

/// The factor as a function of the sum of squares.
std::shared_ptr<const LutFunction> responseLut(Context &context, const LrnOp &lrn) {
  const double slope = lrn.alpha / double(lrn.size);
  return context.lutFunctions.of(text("(", lrn.bias, " + ", slope, " x)^", -lrn.beta),
                                 Formula{Formula::Kind::Power, lrn.bias, slope, -lrn.beta},
                                 {.typicalInput = std::exp2(std::ilogb(lrn.bias / slope)),
                                  .isPositive = true,
                                  .isRelative = true,
                                  .largestInput = kStrongestCdpResponse * lrn.bias / slope});
}

/// A banded convolution adds up the squares.
Operand lowerLrnBySteps(Context &context, const Operand &x, const LrnOp &lrn,
                        double receptiveField) {
  // The base runs from 1 to this, and is stored in a unit that keeps both ends normal numbers.
  const double most =
      1 + lrn.alpha / lrn.bias * std::pow(std::min<double>(receptiveField, kHalfMax), 2);
  const double one =
      context.isInt8() ? 1
                       : std::exp2(std::clamp(std::floor(std::log2(kHalfMax / most)), -14.0, 0.0));
  const double gain = one * lrn.alpha / double(lrn.size) / lrn.bias;
  const Operand squares =
      StepBuilder(context, x).apply(Kind::Mul, gain).apply(Kind::Mul, x).finish();
  const int64_t channels = x.shape[1];
  Filter band{Tensor(ElementType::F32, {2 * channels})};
  for (int64_t distance = 1 - channels; distance < channels; ++distance)
    if (distance >= -(lrn.size - 1) / 2 && distance <= lrn.size / 2)
      band.values.setNumber(channels + distance, 1);
  for (int64_t c = 0; c < channels; ++c) {
    band.kernels.push_back({channels - c, 0});
    band.lanes.push_back({c, 0});
  }
  const Operand sums = convolve(context, squares, std::move(band), {x.shape[2]}, {x.shape[3]});
  const Operand base = StepBuilder(context, sums).apply(Kind::Add, one).finish();
  StepBuilder steps(context, power(context, base, -lrn.beta, one));
  return steps.apply(Kind::Mul, x).apply(Kind::Mul, std::pow(lrn.bias / one, -lrn.beta)).finish();
}

/// The steps hold for any operand, but take five passes over it where the CDP takes one. So for a
/// layer's large result of unknown range, the CDP serves if it holds for what 8-bit pixels make.
bool suitsCdpTables(const LrnOp &lrn, const Value *x, double receptiveField) {
  constexpr double kActivationOfPixels = 1400;
  constexpr int64_t kFewElements = 1 << 15;
  const double limit = std::sqrt(kStrongestCdpResponse * lrn.bias / lrn.alpha);
  if (std::isfinite(receptiveField))
    return receptiveField <= limit;
  const Node *source = x->producer();
  while (source && !sumsProducts(*source))
    source = source->input()->producer();
  return source && product(x->sizes()) > kFewElements && kActivationOfPixels <= limit;
}

Operand lowerLrn(Context &context, const Node &node) {
  const LrnOp &lrn = *node.as<LrnOp>();
  Operand x = context.operand(node.input());
  const int64_t images = x.shape[0], channels = x.shape[1];
  const int64_t width = x.rank() > 2 ? x.shape.back() : 1;
  x.shape = {images, channels, product(x.shape) / (images * channels * width), width};
  const double receptiveField = context.ranges[node.input()].expected.magnitude();
  if (!fitsCdp(lrn, channels, context.network().hardware) ||
      (!context.isInt8() && !suitsCdpTables(lrn, node.input(), receptiveField)))
    return lowerLrnBySteps(context, x, lrn, 4 * receptiveField);
  const Layout layout = layoutOf(x.shape, 1);
  const Placed input = context.placeInLanes(x.view, layout, identityLanes(channels));
  const Box output = context.network().addLike(input.box);
  context.add({.input = input.box,
               .output = output,
               .head = ResponseNorm{lrn.size, responseLut(context, lrn)}});
  return operandOf({output, input.lanes}, layout, x.shape);
}

/// Each row is first scaled to a largest magnitude of 64, so that fp16 holds its squares. The scale
/// cancels, so its own error does no harm.
Operand lowerLayerNorm(Context &context, const Node &node) {
  if (context.isInt8())
    return lowerIntegerNorm(context, node);
  constexpr double kLargest = 64, kLeastMagnitude = 0x1p-9;
  const LayerNormOp &norm = *node.as<LayerNormOp>();
  Operand x = context.operand(node.input());
  ReduceOp mean{ReduceKind::Mean};
  for (int64_t axis = norm.axis; axis < x.rank(); ++axis)
    mean.axes.push_back(axis);
  // The second pass takes out the first mean's rounding, which a small variance would magnify.
  for (int pass = 0; pass < 2 && norm.subtractMean; ++pass)
    x = minus(context, x, reduced(context, x, mean));

  const double root = std::sqrt(norm.epsilon);
  Operand size = StepBuilder(context, x).apply(Kind::PRelu, -1).finish();
  size = StepBuilder(context, reduced(context, size, {ReduceKind::Max, mean.axes}))
             .apply(Kind::Max, std::max(root, kLeastMagnitude))
             .finish();
  const Operand scale = reciprocal(context, size);
  auto scaled = [&](const Operand &y) {
    return StepBuilder(context, y).apply(Kind::Mul, scale).apply(Kind::Mul, kLargest).finish();
  };
  auto squared = [&](const Operand &y) {
    return StepBuilder(context, y).apply(Kind::Mul, y).finish();
  };
  x = scaled(x);
  const Operand variance = StepBuilder(context, reduced(context, squared(x), mean))
                               .apply(Kind::Add, squared(scaled(context.filled(size.shape, root))))
                               .finish();
  const Operand factor = inverseRoot(context, variance);

  StepBuilder steps(context, x);
  steps.apply(Kind::Mul, factor);
  for (const size_t index : {1, 2})
    if (const Value *operand = node.input(index)) {
      Ints shape(norm.axis, 1);
      shape.append(operand->sizes());
      steps.apply(index == 1 ? Kind::Mul : Kind::Add, context.operand(operand).reshaped(shape));
    }
  return steps.finish();
}

std::string lrnViolation(const Node &node) {
  const LrnOp &lrn = *node.as<LrnOp>();
  for (auto [name, value] : {std::pair("alpha", lrn.alpha), {"bias", lrn.bias}})
    if (!(value >= 1e-9 && value <= 1e4))
      return text(name, " is ", value, ", outside 1e-9..1e4");
  return lrn.beta >= 0 && lrn.beta <= 1 ? "" : text("beta is ", lrn.beta, ", outside 0..1");
}

std::string epsilonViolation(const Node &node) {
  const double epsilon = node.as<LayerNormOp>()->epsilon;
  return epsilon >= 0 && epsilon <= 1e9 ? "" : text("epsilon is ", epsilon, ", outside 0..1e9");
}

} // namespace

bool fitsCdp(const LrnOp &lrn, int64_t channels, const Hardware &hardware) {
  return hardware.config.hasCdp && lrn.size % 2 == 1 && lrn.size > 1 &&
         lrn.size <= limit::kLrnWindow && channels <= limit::kCubeSize;
}

Rules normalizationRules() {
  return {
      {LayerNormOp::kName,
       lowerLayerNorm,
       {computesOnFloats(), hasConstantsInRange(), {"Epsilon is in 0..1e9.", epsilonViolation}}},
      {LrnOp::kName,
       lowerLrn,
       {computesOnFloats(), {"Alpha and bias are in 1e-9..1e4, and beta in 0..1.", lrnViolation}}}};
}

} // namespace dlac::nvdla::backend
