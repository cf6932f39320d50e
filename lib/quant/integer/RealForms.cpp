#include "quant/integer/RealForms.h"

#include "ir/ops/MatMul.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/integer/IntegerLayers.h"
#include "passes/Match.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include <cmath>

namespace dlac::quant {
namespace {

const Ints kChannelsFirst{0, 3, 1, 2}, kChannelsLast{0, 2, 3, 1};
/// The arithmetic of one layer is no deeper, and the steps of an LSTM are not worth following.
constexpr int kDeepestArithmetic = 4;

bool holdsBytes(const Value *value) {
  return value->element() == ElementType::I8 || value->element() == ElementType::U8;
}

/// The factors of a RequantizeOp, or none if they are computed.
std::vector<double> factorsOf(const Node &node) {
  const RequantizeOp &op = *node.as<RequantizeOp>();
  if (!node.input(1))
    return {std::ldexp(1, int(op.inputShift))};
  const Tensor *multipliers = node.input(1)->constant(), *exponents = node.input(2)->constant();
  std::vector<double> factors;
  for (int64_t i = 0; multipliers && exponents && i < multipliers->elementCount(); ++i)
    factors.push_back(
        multipliers->numberAt(i) *
        std::exp2(exponents->numberAt(i) + double(op.inputShift) - fractionBits(op.rounding)));
  return factors;
}

/// Real numbers, and how much of them one step of their integers is. Null if there is no such form.
struct RealForm {
  Value *value = nullptr;
  double unit = 1;
};

/// Builds the real form of one node. Values are in the node's layout, between transposes that the
/// common passes cancel.
class RealFormBuilder {
public:
  RealFormBuilder(Builder &builder, llvm::StringSet<> &names) : builder_(builder), names_(names) {}

  Value *replacementOf(const Node &node) {
    const Value *result = node.output();
    const std::optional<Encoding> encoding = resultEncoding(
        node.as<SelectOp>() && node.input(1)->producer() ? node.input(1)->producer()->op()
                                                         : node.op());
    Value *real = encoding && holdsBytes(result) ? realResult(node) : nullptr;
    if (!real)
      return nullptr;
    const Quantization params = encoding->storedAs(result->element());
    return channelsLast(convert(QuantizeOp{}, channelsFirst(real), params));
  }

private:
  Value *channelsFirst(Value *x) {
    return x->rank() == 4 ? mergedTranspose(builder_, x, kChannelsFirst) : x;
  }
  Value *channelsLast(Value *x) {
    return x->rank() == 4 ? mergedTranspose(builder_, x, kChannelsLast) : x;
  }

  Value *convert(Op op, Value *x, const Quantization &params) {
    const auto parameter = [&](ElementType element, double value) {
      return builder_.raiseRank(builder_.scalar(element, value), x->rank());
    };
    return builder_.add(std::move(op), {x, parameter(ElementType::F32, params.scale),
                                        parameter(params.storage, params.zeroPoint)});
  }

  Value *dequantized(Value *x, const Encoding &encoding) {
    const Quantization params = encoding.storedAs(x->element());
    Value *real = convert(DequantizeOp{}, channelsFirst(x), params);
    if (x->producer() && !x->name.empty() && names_.insert(x->name).second)
      real->name = realFormName(x->name);
    return channelsLast(real);
  }

  /// Constant integers with a scale for each index of an axis, or one for all.
  Value *dequantized(const Tensor &integers, int64_t axis, ArrayRef<double> units, double factor,
                     int64_t zeroPoint) {
    Ints sizes(integers.rank(), 1);
    sizes[axis] = int64_t(units.size());
    Tensor scales(ElementType::F32, sizes);
    for (size_t i = 0; i < units.size(); ++i)
      scales.setNumber(int64_t(i), units[i] * factor);
    const Tensor zeroPoints =
        Tensor::filled({integers.element(), toShape(sizes)}, double(zeroPoint));
    return builder_.add(DequantizeOp{}, {builder_.constant(integers), builder_.constant(scales),
                                         builder_.constant(zeroPoints)});
  }

  /// An IntegerConvOp or an IntegerMatMulOp whose sums count `units` in each channel.
  Value *realSums(const Node &node, const IntegerSums &sums, ArrayRef<double> units) {
    const auto *conv = node.as<IntegerConvOp>();
    const Tensor *weights = node.input(1)->constant();
    const Tensor *bias = node.input(2) ? node.input(2)->constant() : nullptr;
    if (!holdsBytes(node.input()) || !weights || (node.input(2) && !bias))
      return nullptr;
    Value *x = dequantized(node.input(), sums.input);
    const Tensor moved = !conv              ? *weights
                         : conv->transposed ? weights->transposed({2, 3, 0, 1})
                                            : weights->transposed({3, 2, 0, 1});
    Value *w = dequantized(moved, conv ? conv->transposed : moved.rank() - 2, units,
                           1 / sums.input.scale, sums.weights.zeroPoint);
    Value *b = bias ? dequantized(*bias, 0, units, 1, 0) : nullptr;
    if (!conv)
      return builder_.add(MatMulOp{.transposeB = true}, {x, w, b});
    return channelsLast(builder_.add(conv->transposed ? Op(ConvTransposeOp{conv->window})
                                                      : Op(ConvOp{conv->window, conv->groups}),
                                     {channelsFirst(x), w, b}));
  }

  /// What the operand of a RequantizeOp stands for.
  RealForm realOperand(const Node &node, int depth) {
    const Encoding &input = node.as<RequantizeOp>()->input;
    if (holdsBytes(node.input()))
      return {dequantized(node.input(), input), input.scale};
    return input.zeroPoint == 0 ? realOfWide(*node.input(), depth) : RealForm();
  }

  Value *timesNumber(const Tensor &numbers, double factor) {
    Tensor product(ElementType::F32, numbers.sizes());
    for (int64_t i = 0; i < numbers.elementCount(); ++i)
      product.setNumber(i, numbers.numberAt(i) * factor);
    return builder_.constant(product);
  }

  RealForm realArithmetic(const Node &node, BinaryFn fn, int depth) {
    RealForm a = realOfWide(*node.input(0), depth);
    RealForm b = node.input(0) == node.input(1) ? a : realOfWide(*node.input(1), depth);
    const bool isSum = fn == BinaryFn::Add || fn == BinaryFn::Sub;
    // Folding has left a constant no unit of its own.
    const double unit = !isSum ? 1 : a.value ? a.unit : b.unit;
    if (const Tensor *integers = node.input(0)->constant())
      a = {timesNumber(*integers, unit), unit};
    if (const Tensor *integers = node.input(1)->constant())
      b = {timesNumber(*integers, unit), unit};
    if (!a.value || !b.value || !(isSum ? isNear(a.unit / b.unit, 1) : fn == BinaryFn::Mul))
      return {};
    return {builder_.binary(fn, a.value, b.value), isSum ? a.unit : a.unit * b.unit};
  }

  /// What the 32-bit numbers within a layer stand for.
  RealForm realOfWide(const Value &value, int depth) {
    const Node *node = value.producer();
    if (!node || value.element() != ElementType::I32 || ++depth > kDeepestArithmetic)
      return {};
    if (const auto *op = node->as<RequantizeOp>()) {
      const std::vector<double> factors = factorsOf(*node);
      if (factors.size() != 1 || op->output.zeroPoint != 0 || op->least > INT32_MIN ||
          op->most < INT32_MAX)
        return {};
      const RealForm x = realOperand(*node, depth);
      return {x.value, x.unit / factors[0]};
    }
    if (const auto *op = node->as<BinaryOp>())
      return realArithmetic(*node, op->fn, depth);
    if (const auto *op = node->as<IntegerMatMulOp>();
        op && holdsBytes(node->input()) && !node->input(2))
      return {builder_.add(MatMulOp{.transposeB = true},
                           {dequantized(node->input(0), op->sums.input),
                            dequantized(node->input(1), op->sums.weights)}),
              op->sums.input.scale * op->sums.weights.scale};
    const auto *sum = node->as<ReduceOp>();
    const RealForm x =
        sum && sum->kind == ReduceKind::Sum ? realOfWide(*node->input(), depth) : RealForm();
    return {x.value ? builder_.add(*sum, {x.value}) : nullptr, x.unit};
  }

  Value *scaled(Value *x, double factor) {
    if (isNear(factor, 1))
      return x;
    if (const Node *product = producerOf(x, BinaryFn::Mul);
        product && product->input(1)->constant())
      return builder_.binary(BinaryFn::Mul, product->input(),
                             timesNumber(*product->input(1)->constant(), factor));
    if (const auto *sum = x->producedBy<ReduceOp>()) {
      Value *terms = x->producer()->input();
      if (isNear(factor * double(terms->type().elementCount().most()),
                 double(x->type().elementCount().most())))
        return builder_.add(ReduceOp{ReduceKind::Mean, sum->axes}, {terms});
    }
    return builder_.binary(BinaryFn::Mul, x, builder_.scalar(ElementType::F32, factor));
  }

  /// The result of a RequantizeOp before it is rounded and clamped.
  Value *unrounded(const Node &node, const RequantizeOp &op) {
    std::vector<double> units = factorsOf(node);
    for (double &unit : units)
      unit *= op.output.scale;
    if (units.empty() || node.input()->shape() != node.output()->shape())
      return nullptr;
    const auto *conv = node.input()->producedBy<IntegerConvOp>();
    const auto *matMul = node.input()->producedBy<IntegerMatMulOp>();
    const bool isByChannel =
        units.size() == 1 || node.input(1)->shape().back() == Dim(int64_t(units.size()));
    if ((conv || matMul) && isByChannel && op.input.zeroPoint == 0)
      if (Value *y = realSums(*node.input()->producer(), conv ? conv->sums : matMul->sums, units))
        return y;
    const RealForm x = units.size() == 1 ? realOperand(node, 0) : RealForm();
    return x.value ? scaled(x.value, units[0] / x.unit) : nullptr;
  }

  Value *clamped(Value *x, const RequantizeOp &op) {
    const auto real = [&](int64_t bound, int64_t end, double beyond) {
      return bound == end ? beyond : double(bound - op.output.zeroPoint) * op.output.scale;
    };
    const double least = real(op.lowestResult(), lowestInteger(op.storage), -INFINITY);
    const double most = real(op.highestResult(), highestInteger(op.storage), INFINITY);
    return std::isinf(least) && std::isinf(most) ? x
                                                 : builder_.unary(UnaryFn::Clip, x, least, most);
  }

  /// select(x < 0, requantize(x * slope), requantize(x)) is a PRelu.
  Value *realPRelu(const Node &node) {
    const Node *less = producerOf(node.input(0), BinaryFn::Less);
    const auto *below = node.input(1)->producedBy<RequantizeOp>();
    const auto *above = node.input(2)->producedBy<RequantizeOp>();
    if (!less || uniformValue(less->input(1)) != 0 || !below || !above ||
        below->output != above->output || node.input(2)->producer()->input() != less->input())
      return nullptr;
    const Node *product = producerOf(node.input(1)->producer()->input(), BinaryFn::Mul);
    if (!product || product->input() != less->input())
      return nullptr;
    Value *x = unrounded(*node.input(2)->producer(), *above);
    Value *sloped = unrounded(*node.input(1)->producer(), *below);
    const Node *real = sloped ? producerOf(sloped, BinaryFn::Mul) : nullptr;
    return x && real ? builder_.binary(BinaryFn::PRelu, x, real->input(1)) : nullptr;
  }

  Value *realResult(const Node &node) {
    if (node.as<SelectOp>())
      return realPRelu(node);
    if (node.as<QuantizeAwayOp>())
      return node.input();
    if (const auto *op = node.as<RequantizeOp>()) {
      Value *x = unrounded(node, *op);
      return x ? clamped(x, *op) : nullptr;
    }
    if (const auto *op = node.as<IntegerPoolOp>())
      return inChannelsFirst(PoolOp{op->kind, op->window}, node, op->encoding);
    if (const auto *op = node.as<IntegerResizeOp>())
      return inChannelsFirst(ResizeOp{.shape = permuted(node.output()->shape(), kChannelsFirst),
                                      .mode = ResizeMode::Linear,
                                      .coordinates = op->coordinates},
                             node, op->encoding);
    if (const auto *op = node.as<IntegerSoftmaxOp>())
      return builder_.add(SoftmaxOp{node.input()->rank() - 1},
                          {scaled(dequantized(node.input(), op->input), op->beta)});
    const LookupOp &op = *node.as<LookupOp>();
    return op.hasFunction ? builder_.add(op.function, {dequantized(node.input(), op.input)})
                          : nullptr;
  }

  Value *inChannelsFirst(Op op, const Node &node, const Encoding &encoding) {
    return channelsLast(
        builder_.add(std::move(op), {channelsFirst(dequantized(node.input(), encoding))}));
  }

  Builder &builder_;
  llvm::StringSet<> &names_;
};

} // namespace

bool expressInRealNumbers(Graph &graph) {
  llvm::StringSet<> names;
  bool changed = false;
  // A PRelu is made of requantisations, so it goes first.
  for (const bool selects : {true, false})
    changed |= rewriteNodes(graph, [&](Node &node, Builder &builder) {
      return bool(node.as<SelectOp>()) == selects
                 ? RealFormBuilder(builder, names).replacementOf(node)
                 : nullptr;
    });
  // What was built for a form that was then not found is dead.
  graph.eraseDeadCode();
  return changed;
}

std::optional<Quantization> fixedPointParamsOf(const Value &value) {
  for (const Node *node = value.producer(); node && isInteger(value.element());) {
    if (const std::optional<Encoding> encoding = resultEncoding(node->op()))
      return encoding->storedAs(value.element());
    const Value *source = node->input(node->as<SelectOp>() ? 1 : 0);
    node = source && source->element() == value.element() ? source->producer() : nullptr;
  }
  return std::nullopt;
}

std::string realFormName(StringRef name) {
  return text(name, " (real)");
}

Tensor storedForm(const Tensor &real, const Quantization &params) {
  const Tensor moved = real.rank() == 4 ? real.transposed(kChannelsLast) : real;
  Tensor stored(ElementType::F32, moved.sizes());
  for (int64_t i = 0; i < stored.elementCount(); ++i)
    stored.setNumber(i, std::round(moved.numberAt(i) / params.scale) + params.zeroPoint);
  return stored;
}

} // namespace dlac::quant
