#include "analysis/Bounds.h"

#include "analysis/NodeKinds.h"
#include "analysis/ValueRanges.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Window.h"
#include "kernels/Evaluator.h"

#include <cfloat>

namespace dlac {
namespace {

using BoundsOf = llvm::function_ref<Interval(const Value *)>;

constexpr Interval kZero{0, 0}, kNotNegative{0, INFINITY};

/// Where the function turns or jumps. It is monotonic on either side.
double turningPoint(const UnaryOp &op) {
  switch (op.fn) {
  case UnaryFn::Silu:
    return -1.278464543;
  case UnaryFn::Gelu:
    return -0.751791525;
  case UnaryFn::GeluTanh:
    return -0.752461422;
  case UnaryFn::HardSwish:
    return -1.5;
  case UnaryFn::Mish:
    return -1.192431215;
  case UnaryFn::ThresholdedRelu:
    return op.alpha + std::abs(op.alpha) * FLT_EPSILON;
  default:
    return 0;
  }
}

Interval domainOf(UnaryFn fn) {
  using enum UnaryFn;
  // Far past any f32, yet finite when cubed: some functions make NaN of an infinity.
  constexpr double kFar = 1e100;
  if (fn == Asin || fn == Acos || fn == Atanh)
    return {-1, 1};
  return {fn == Sqrt || fn == Log ? 0 : fn == Acosh ? 1 : -kFar, kFar};
}

Interval reciprocalOf(Interval x) {
  if ((x.least < 0 && x.most > 0) || x == kZero)
    return kAnyNumber;
  return x.least >= 0 ? Interval{1 / x.most, 1 / std::abs(x.least)} : -reciprocalOf(-x);
}

Interval absOf(Interval x) {
  return {std::max({x.least, -x.most, 0.0}), x.magnitude()};
}

/// The reference's own results at the ends and at the turning point.
Interval unaryBounds(const UnaryOp &op, Interval x) {
  using enum UnaryFn;
  // A Clip's missing bound is the largest float, and says nothing of the value's size.
  const auto bound = [](double limit) { return std::abs(limit) < 3e38 ? limit : limit * INFINITY; };
  if (op.fn == Relu || op.fn == Clip)
    return clamped(x, op.fn == Relu ? kNotNegative
                                    : Interval{bound(std::min(op.alpha, op.beta)), bound(op.beta)});
  if (op.fn == Sin || op.fn == Cos)
    return {-1, 1};
  if (op.fn == Reciprocal)
    return reciprocalOf(x);
  if (op.fn == Tan || op.fn == Not || op.fn == IsNaN || op.fn == IsInf)
    return kAnyNumber;
  x = clamped(x, domainOf(op.fn));
  Tensor points(ElementType::F64, {3});
  llvm::copy(ArrayRef{x.least, x.most, std::clamp(turningPoint(op), x.least, x.most)},
             points.mutableData<double>().begin());
  Graph graph;
  const Node &node = graph.addNode(op, {graph.addInput({}, points.type())});
  const Tensor results = evaluateNode(node, {points}, 1).front();
  if (llvm::any_of(results.data<double>(), [](double y) { return std::isnan(y); }))
    return kAnyNumber;
  const auto [least, most] = std::ranges::minmax(results.data<double>());
  return {least < -FLT_MAX ? -INFINITY : least, most > FLT_MAX ? INFINITY : most};
}

/// Rounding is monotonic. The division is in f32, as the kernel's is.
Interval roundedBounds(const Quantization &params, Interval x) {
  const auto rounded = [&](double end) {
    return std::clamp(double(std::rint(float(end) / params.scale)) * params.scale, params.least(),
                      params.most());
  };
  return {rounded(x.least), rounded(x.most)};
}

Interval powerOf(Interval base, Interval exponent) {
  const double p = exponent.least;
  if (p != exponent.most || !std::isfinite(p))
    return base.least >= 0 ? kNotNegative : kAnyNumber;
  if (p < 0)
    return reciprocalOf(powerOf(base, -exponent));
  if (std::fmod(p, 2) != 1)
    base = p == std::floor(p) ? absOf(base) : clamped(base, kNotNegative);
  return {std::pow(base.least, p), std::pow(base.most, p)};
}

/// Whether `b` is a maximum that was taken over `a`, among others.
bool isMaximumOver(const Value *b, const Value *a, int depth = 4) {
  const Node *node = b->producer();
  if (a == b || !node || depth == 0)
    return a == b;
  const auto *reduce = node->as<ReduceOp>();
  const auto *binary = node->as<BinaryOp>();
  const auto *unary = node->as<UnaryOp>();
  const bool isMaximum =
      (reduce && reduce->kind == ReduceKind::Max) || (binary && binary->fn == BinaryFn::Max) ||
      (unary &&
       (unary->fn == UnaryFn::Relu || (unary->fn == UnaryFn::Clip && unary->beta >= FLT_MAX)));
  return isMaximum && llvm::any_of(node->inputs(), [&](const Value *operand) {
           return isMaximumOver(operand, a, depth - 1);
         });
}

Interval binaryBounds(const Node &node, BoundsOf boundsOf) {
  const Interval a = boundsOf(node.input(0)), b = boundsOf(node.input(1));
  switch (node.as<BinaryOp>()->fn) {
  case BinaryFn::Add:
    return a + b;
  case BinaryFn::Sub:
    return clamped(a + -b,
                   isMaximumOver(node.input(1), node.input(0)) ? -kNotNegative : kAnyNumber);
  case BinaryFn::Mul:
    return node.input(0) == node.input(1) ? absOf(a) * absOf(a) : a * b;
  case BinaryFn::Div:
    return a * reciprocalOf(b);
  case BinaryFn::Mod:
    return hull(b, kZero);
  case BinaryFn::FMod:
    return clamped(hull(a, kZero), {-b.magnitude(), b.magnitude()});
  case BinaryFn::Pow:
    return powerOf(a, b);
  case BinaryFn::Max:
    return {std::max(a.least, b.least), std::max(a.most, b.most)};
  case BinaryFn::Min:
    return {std::min(a.least, b.least), std::min(a.most, b.most)};
  case BinaryFn::PRelu:
    return clamped(a, kNotNegative) + clamped(a, -kNotNegative) * b;
  default:
    return kAnyNumber;
  }
}

/// A sum of products with constant weights, in which the kernels take turns every `run` elements.
Interval weightedSumBounds(Interval x, const Tensor &weights, int64_t kernels, int64_t run) {
  std::vector<double> positive(kernels), negative(kernels);
  const Tensor floats = weights.asFloats();
  const float *weight = floats.data<float>().data();
  for (int64_t block = 0; block < weights.elementCount() / run; ++block)
    for (int64_t kernel = block % kernels, i = 0; i < run; ++i, ++weight) {
      positive[kernel] += std::max(*weight, 0.0F);
      negative[kernel] += std::min(*weight, 0.0F);
    }
  Interval bounds = x * positive[0] + x * negative[0];
  for (int64_t kernel = 1; kernel < kernels; ++kernel)
    bounds = hull(bounds, x * positive[kernel] + x * negative[kernel]);
  return bounds;
}

Interval productBounds(const Node &node, BoundsOf boundsOf) {
  const Value &weights = *node.input(1);
  const auto *matMul = node.as<MatMulOp>();
  const auto *conv = node.as<ConvOp>();
  if (!weights.type().isStatic() || weights.type().elementCount() == 0)
    return kAnyNumber;
  const Interval bias = node.input(2) ? boundsOf(node.input(2)) : kZero;
  Interval x = boundsOf(node.input());
  if (!matMul && (!conv || conv->window.isPadded()))
    x = hull(x, kZero);
  // Most operands are unbounded, and then the weights need not be read.
  if (!x.isFinite() && !(x.least >= 0 && (!weights.constant() || isNonNegativeConstant(weights))))
    return kAnyNumber;

  const int64_t count = product(weights.sizes());
  const int64_t terms = matMul ? weights.size(weights.rank() - (matMul->transposeB ? 1 : 2))
                               : count / weights.size(conv ? 0 : 1);
  if (!weights.constant() || (matMul ? weights.rank() > 2 : !conv))
    return hull(x * boundsOf(&weights), kZero) * double(terms) + bias;
  return weightedSumBounds(x, *weights.constant(), count / terms,
                           matMul && !matMul->transposeB ? 1 : terms) +
         bias;
}

Interval reduceBounds(const Node &node, Interval x) {
  const ReduceOp &op = *node.as<ReduceOp>();
  Interval count{1, 1};
  for (const int64_t axis : op.axes)
    count = count * Interval{double(node.input()->dim(axis).least()),
                             double(node.input()->dim(axis).most())};
  if (op.kind == ReduceKind::Sum)
    return x * count;
  return op.kind == ReduceKind::Product || count.least == 0 ? kAnyNumber : x;
}

/// The squares of a normalised row add up to its length.
Interval layerNormBounds(const Node &node, BoundsOf boundsOf) {
  const ArrayRef<Dim> shape = node.input()->shape();
  const double most = std::sqrt(product(shape.drop_front(node.as<LayerNormOp>()->axis)).most());
  return Interval{-most, most} * (node.input(1) ? boundsOf(node.input(1)) : Interval{1, 1}) +
         (node.input(2) ? boundsOf(node.input(2)) : kZero);
}

Interval resizeBounds(const Node &node, Interval x) {
  const ResizeOp &op = *node.as<ResizeOp>();
  if (op.coordinates == ResizeCoordinates::TfCropAndResize)
    x = hull(x, {op.extrapolationValue, op.extrapolationValue});
  // A cubic's two negative taps reach half its coefficient, and more where taps are left out.
  const double overshoot = op.mode == ResizeMode::Cubic ? std::abs(op.cubicCoefficient) / 2 : 0;
  for (int64_t axis = 0; axis < node.input()->rank(); ++axis)
    if (node.input()->dim(axis) != op.shape[axis] || (!op.scales.empty() && op.scales[axis] != 1))
      x = x * (1 + overshoot) + x * -overshoot;
  return x;
}

Interval movedBounds(const Node &node, BoundsOf boundsOf) {
  Interval bounds = boundsOf(node.input());
  if (const auto *pad = node.as<PadOp>(); pad && pad->mode == PadMode::Constant)
    return hull(bounds, node.input(1) ? boundsOf(node.input(1)) : kZero);
  if (node.as<ConcatOp>())
    for (const Value *part : node.inputs())
      bounds = hull(bounds, boundsOf(part));
  return bounds;
}

} // namespace

Interval realBounds(const Node &node, BoundsOf boundsOf) {
  if (onlyMoves(node))
    return movedBounds(node, boundsOf);
  if (const auto *op = node.as<UnaryOp>())
    return unaryBounds(*op, boundsOf(node.input()));
  if (node.as<BinaryOp>())
    return binaryBounds(node, boundsOf);
  if (node.as<SelectOp>())
    return hull(boundsOf(node.input(1)), boundsOf(node.input(2)));
  if (sumsProducts(node))
    return productBounds(node, boundsOf);
  if (node.as<ReduceOp>())
    return reduceBounds(node, boundsOf(node.input()));
  if (const auto *op = node.as<PoolOp>()) {
    const Interval x = boundsOf(node.input());
    return op->kind == PoolKind::Average && op->window.isPadded() ? hull(x, kZero) : x;
  }
  if (const auto *op = node.as<SoftmaxOp>())
    return op->logarithm ? -kNotNegative : Interval{0, 1};
  if (node.as<LayerNormOp>())
    return layerNormBounds(node, boundsOf);
  if (const auto *op = node.as<LrnOp>(); op && op->alpha >= 0 && op->beta >= 0 && op->bias > 0)
    return boundsOf(node.input()) * Interval{0, std::pow(op->bias, -op->beta)};
  if (node.as<ResizeOp>())
    return resizeBounds(node, boundsOf(node.input()));
  if (const auto *op = node.as<FakeQuantizeOp>())
    return roundedBounds(op->params, boundsOf(node.input()));
  if (node.as<DequantizeOp>())
    return (boundsOf(node.input(0)) + -boundsOf(node.input(2))) * boundsOf(node.input(1));
  if (node.as<CastOp>() && elementBits(node.output()->element()) >= 16)
    return boundsOf(node.input());
  return kAnyNumber;
}

Interval boundsOfType(ElementType element) {
  if (!isInteger(element))
    return isFloat(element) ? kAnyNumber : Interval{0, 1};
  const double count = std::ldexp(1, elementBits(element));
  return isSignedInteger(element) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

Interval boundsOfResult(const Node &node, BoundsOf boundsOf) {
  const ElementType element = node.output()->element();
  if (isFloat(element))
    return realBounds(node, boundsOf);
  // Integer arithmetic wraps.
  return onlyMoves(node) ? movedBounds(node, boundsOf) : boundsOfType(element);
}

} // namespace dlac
