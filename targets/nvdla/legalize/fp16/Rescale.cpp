// A tensor whose measured range does not suit fp16 becomes `stored * scale`. The nodes that can
// take the scale into their constants read `stored`, and the product is left for those that cannot.
#include "analysis/HalfRange.h"
#include "analysis/ValueRanges.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Window.h"
#include "passes/Match.h"
#include "support/Half.h"
#include "targets/nvdla/legalize/Ports.h"
#include "targets/nvdla/legalize/Tabulation.h"
#include "targets/nvdla/legalize/fp16/Arithmetic.h"
#include "targets/nvdla/legalize/fp16/Fp16.h"

#include <llvm/ADT/STLExtras.h>

#include <cfloat>

namespace dlac::nvdla::backend {
namespace {

struct Rescaled {
  Value *stored = nullptr;
  double scale = 1;
};

double powerOfTwoNear(double number) {
  return std::exp2(std::round(std::log2(number)));
}

/// Whether scaling these operands scales the result alike, or leaves a comparison as it is.
SmallVector<size_t> homogeneousOperands(const Node &node) {
  using enum UnaryFn;
  using enum BinaryFn;
  if (const auto *unary = node.as<UnaryOp>())
    return SmallVector<size_t>(
        llvm::is_contained(ArrayRef{Abs, Neg, Relu, LeakyRelu, Clip, Sign}, unary->fn), 0);
  if (const auto *binary = node.as<BinaryOp>()) {
    if (llvm::is_contained(ArrayRef{Add, Sub, Max, Min}, binary->fn) || isComparison(binary->fn))
      return {0, 1};
    return SmallVector<size_t>(binary->fn == PRelu, 0);
  }
  if (node.as<SelectOp>())
    return {1, 2};
  if (node.as<ConcatOp>() || node.as<PadOp>()) {
    SmallVector<size_t> all;
    for (size_t index = 0; node.input(index); ++index)
      all.push_back(index);
    return all;
  }
  const auto *reduce = node.as<ReduceOp>();
  const auto *resize = node.as<ResizeOp>();
  return SmallVector<size_t>(onlyMoves(node) || node.as<FakeQuantizeOp>() || node.as<PoolOp>() ||
                                 (reduce && reduce->kind != ReduceKind::Product) ||
                                 (resize && resize->extrapolationValue == 0),
                             0);
}

/// The CPU does a port's scaling where there is one, so the real numbers must stay there.
void keepInFp32(Value &value) {
  Measurement measured = value.measured ? *value.measured : Measurement{kAnyNumber};
  measured.needsFp32 = true;
  value.measured = std::make_shared<Measurement>(std::move(measured));
}

class Rescaler {
public:
  Rescaler(Graph &graph, bool hasFallback)
      : graph_(graph), hasFallback_(hasFallback), ranges_(graph), tables_(graph) {}

  bool run(bool mayScaleInputs) {
    std::vector<Node *> nodes;
    for (Node &node : graph_.nodes())
      nodes.push_back(&node);
    for (Value *input : graph_.inputs())
      if (mayScaleInputs && !input->users().empty() && !isPortScale(*input->users().front()))
        rescaleInput(input, *nodes.front());
    for (Node *node : nodes)
      if (node->outputs().size() == 1 && !isPortScale(*node))
        rescaleNode(*node);
    for (size_t index = 0; index < graph_.outputs().size(); ++index)
      rescaleOutput(index);
    graph_.eraseDeadCode();
    return !scaled_.empty();
  }

private:
  double magnitudeOf(const Value *value) const { return ranges_[value].expected.magnitude(); }

  /// Nothing if the value is unbounded.
  std::optional<double> wantedScale(const Value &value) const {
    if (value.element() != ElementType::F32 || holdsMask(value))
      return 1;
    return std::isfinite(magnitudeOf(&value)) ? std::optional(halfScaleFor(magnitudeOf(&value)))
                                              : std::nullopt;
  }

  Rescaled scaledOf(Value *value) const {
    const Rescaled known = scaled_.lookup(value);
    return known.stored ? known : Rescaled{value};
  }

  Value *atScale(Builder &builder, Value *value, double scale) const {
    const Rescaled x = scaledOf(value);
    return scale == 1 && x.scale == 1 ? x.stored : times(builder, x.stored, x.scale / scale);
  }

  /// Gives the real numbers, for the nodes that need them.
  Value *define(Builder &builder, const Value &old, Rescaled result) {
    if (result.scale == 1)
      return result.stored;
    if (old.measured) {
      Measurement measured = *old.measured;
      measured.extremes = measured.extremes * (1 / result.scale);
      if (measured.rms)
        *measured.rms /= result.scale;
      measured.axes.clear();
      result.stored->measured = std::make_shared<Measurement>(std::move(measured));
    }
    Value *real = times(builder, result.stored, result.scale);
    real->measured = old.measured;
    scaled_[real] = result;
    return real;
  }

  void rescaleInput(Value *input, Node &first) {
    const double scale = wantedScale(*input).value_or(1);
    if (scale == 1)
      return;
    const SmallVector<Node *> users(input->users().begin(), input->users().end());
    Builder builder(first);
    Value *stored = hasFallback_ ? times(builder, input, 1 / scale)
                                 : scaleInput(graph_, input, alongAxis(*input, 0, {float(scale)}));
    Value *real = define(builder, *input, {stored, scale});
    real->producer()->origin = {"input", input->name};
    for (Node *user : users)
      for (size_t index = 0; index < user->inputs().size(); ++index)
        if (user->input(index) == (hasFallback_ ? input : stored))
          graph_.setOperand(*user, index, real);
    if (hasFallback_)
      keepInFp32(*input);
  }

  void rescaleOutput(size_t index) {
    constexpr double kLeastRms = 0x1p-13;
    Value *real = graph_.outputs()[index].value;
    const Rescaled x = scaledOf(real);
    // A plain port is kinder to the application, and an output's small elements do not count.
    const bool fits = x.scale < 1 && real->measured && real->measured->rms.value_or(0) >= kLeastRms;
    if (x.scale == 1 || fits)
      return;
    if (hasFallback_)
      keepInFp32(*real);
    else
      scaleOutput(graph_, index, x.stored, alongAxis(*real, 0, {float(x.scale)}));
  }

  void rescaleNode(Node &node) {
    const std::optional<double> wanted = wantedScale(*node.output());
    const auto isScaled = [&](const Value *operand) { return scaled_.count(operand) > 0; };
    // A table computes its whole chain without storing a step of it.
    if ((wanted.value_or(1) == 1 || tables_.joins(node)) && llvm::none_of(node.inputs(), isScaled))
      return;
    Builder builder(node);
    Rescaled result = compute(node, wanted.value_or(1), builder);
    if (!result.stored)
      return;
    if (wanted && isFloat(result.stored->element()) && !applies(node, UnaryFn::Exp))
      result = {times(builder, result.stored, result.scale / *wanted), *wanted};
    graph_.replaceUses(node.output(), define(builder, *node.output(), result));
  }

  /// At the scale `wanted` or one near it. It is empty if the node needs the real numbers.
  Rescaled compute(const Node &node, double wanted, Builder &builder) const {
    if (hasConstantWeights(node)) {
      const Rescaled x = scaledOf(node.input());
      Value *bias = node.input(2) ? times(builder, node.input(2), 1 / wanted) : nullptr;
      return {
          builder.add(node.op(), {x.stored, times(builder, node.input(1), x.scale / wanted), bias}),
          wanted};
    }
    if (const SmallVector<size_t> operands = homogeneousOperands(node); !operands.empty())
      return computeAtOneScale(node, operands, wanted, builder);
    if (applies(node, BinaryFn::Mul) || applies(node, BinaryFn::Div))
      return computeProduct(node, wanted, builder);
    return node.inputs().empty() ? Rescaled{} : computeFunction(node, wanted, builder);
  }

  Rescaled computeAtOneScale(const Node &node, ArrayRef<size_t> indices, double wanted,
                             Builder &builder) const {
    const bool givesNumbers = isFloat(node.output()->element()) && !applies(node, UnaryFn::Sign);
    double scale = givesNumbers ? wanted : 0;
    for (const size_t index : indices)
      if (!node.input(index)->constant())
        scale = std::max(scale, scaledOf(node.input(index)).scale);
    if (scale == 0 || holdsMask(*node.output()))
      scale = 1;
    SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
    for (const size_t index : indices)
      operands[index] = atScale(builder, operands[index], scale);
    if (const auto *op = node.as<FakeQuantizeOp>(); op && scale != 1)
      return {builder.unary(UnaryFn::Clip, operands[0], op->params.least() / scale,
                            op->params.most() / scale),
              scale};
    if (!applies(node, UnaryFn::Clip))
      return {builder.add(node.op(), operands), givesNumbers ? scale : 1};
    const auto bound = [&](double x) { return std::abs(x) >= FLT_MAX ? x : x / scale; };
    const UnaryOp &clip = *node.as<UnaryOp>();
    return {builder.unary(UnaryFn::Clip, operands[0], bound(clip.alpha), bound(clip.beta)), scale};
  }

  Rescaled computeProduct(const Node &node, double wanted, Builder &builder) const {
    Rescaled a = scaledOf(node.input(0));
    const Rescaled b = scaledOf(node.input(1));
    const bool divides = applies(node, BinaryFn::Div);
    if (b.stored->constant()) {
      const double factor = divides ? wanted / a.scale : a.scale / wanted;
      return {builder.add(node.op(), {a.stored, times(builder, b.stored, factor)}), wanted};
    }
    if (divides) {
      // A quotient that would be too large is scaled before it is taken, and a small one after.
      const double own = a.stored->constant() ? halfScaleFor(magnitudeOf(a.stored)) : a.scale;
      const double scale = std::max(own, wanted * b.scale);
      return {builder.add(node.op(), {atScale(builder, node.input(0), scale), b.stored}),
              scale / b.scale};
    }
    // Both factors get about the same size.
    const double ratio = magnitudeOf(node.input(0)) / magnitudeOf(node.input(1));
    const double first = powerOfTwoNear(std::sqrt(wanted * (std::isnormal(ratio) ? ratio : 1)));
    Value *x = atScale(builder, node.input(0), first);
    if (node.input(0) == node.input(1))
      return {builder.add(node.op(), {x, x}), first * first};
    return {builder.add(node.op(), {x, atScale(builder, node.input(1), wanted / first)}), wanted};
  }

  Rescaled computeFunction(const Node &node, double wanted, Builder &builder) const {
    const Rescaled x = scaledOf(node.input());
    SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
    operands[0] = x.stored;
    const double exponent = applies(node, UnaryFn::Sqrt)         ? 0.5
                            : applies(node, UnaryFn::Reciprocal) ? -1
                            : applies(node, BinaryFn::Pow) ? uniformValue(node.input(1)).value_or(0)
                                                           : 0;
    if (exponent != 0) {
      const double scale =
          std::abs(exponent) > 1 ? powerOfTwoNear(std::pow(wanted, 1 / exponent)) : x.scale;
      operands[0] = atScale(builder, node.input(), scale);
      return {builder.add(node.op(), operands), std::pow(scale, exponent)};
    }
    if (applies(node, UnaryFn::Log))
      return {
          withNumber(builder, BinaryFn::Add, builder.add(node.op(), operands), std::log(x.scale))};
    if (applies(node, UnaryFn::Exp) && wanted != 1) {
      // The shift is stored in fp16, and the scale must be that very number's exponential.
      const double shift = roundedToHalf(std::log(wanted));
      return {builder.add(node.op(), {withNumber(builder, BinaryFn::Sub, node.input(), shift)}),
              std::exp(shift)};
    }
    if (const auto *given = node.as<LayerNormOp>()) {
      // The root of epsilon is stored too.
      const double scale = std::max(x.scale, powerOfTwoNear(std::sqrt(given->epsilon) * 0x1p-10));
      LayerNormOp norm = *given;
      norm.epsilon /= scale * scale;
      operands[0] = atScale(builder, node.input(), scale);
      return wanted == 1 ? Rescaled{builder.add(norm, operands)} : Rescaled{};
    }
    return {};
  }

  Graph &graph_;
  const bool hasFallback_;
  const ValueRanges ranges_;
  const Tabulations tables_;
  /// By the value that holds the real numbers.
  llvm::DenseMap<const Value *, Rescaled> scaled_;
};

} // namespace

bool rescaleTensors(Graph &graph, bool mayScaleInputs, bool hasFallback) {
  const auto isMeasured = [](const Value *input) { return input->measured != nullptr; };
  return (llvm::any_of(graph.inputs(), isMeasured) ||
          llvm::any_of(graph.nodes(),
                       [&](const Node &node) { return isMeasured(node.output()); })) &&
         Rescaler(graph, hasFallback).run(mayScaleInputs);
}

} // namespace dlac::nvdla::backend
