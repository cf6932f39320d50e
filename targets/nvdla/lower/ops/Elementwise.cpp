// Element-wise operators. What the SDP computes directly becomes steps. Any other function of one
// value, or chain of them, becomes a table.
#include "ir/ops/Elementwise.h"

#include "analysis/NodeKinds.h"
#include "support/Half.h"
#include "targets/nvdla/legalize/Tabulation.h"
#include "targets/nvdla/lower/Functions.h"
#include "targets/nvdla/lower/integer/Integer.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

Operand clip(Context &context, const Operand &x, double least, double most) {
  StepBuilder steps(context, x);
  if (least == 0)
    steps.relu();
  else if (least > -kHalfMax)
    steps.apply(Kind::Max, least);
  if (most < kHalfMax)
    steps.apply(Kind::Min, most);
  return steps.finish();
}

Operand hardSigmoid(Context &context, const Operand &x, const UnaryOp &op) {
  StepBuilder steps(context, x);
  return steps.apply(Kind::Mul, op.alpha)
      .apply(Kind::Add, op.beta)
      .relu()
      .apply(Kind::Min, 1)
      .finish();
}

/// Only a product can take a factor in two parts, or in int8 one that has a zero point.
Operand leak(Context &context, const Operand &x, const Operand &slope) {
  if (slope.isConstant() ? holdsWithAllDigits(measureWeights(valuesOf(slope.view)).largestMagnitude)
                         : !context.isInt8())
    if (StepBuilder steps(context, x); !context.isInt8() || steps.isPerChannel(slope))
      return steps.apply(Kind::PRelu, slope).finish();
  const Operand below =
      StepBuilder(context, clip(context, x, -INFINITY, 0)).apply(Kind::Mul, slope).finish();
  return StepBuilder(context, clip(context, x, 0, INFINITY)).apply(Kind::Add, below).finish();
}

using UnaryLowering = Operand (*)(Context &, const Operand &, const UnaryOp &);

template <Operand (*Function)(Context &, const Operand &)>
Operand withoutAttributes(Context &context, const Operand &x, const UnaryOp &) {
  return Function(context, x);
}

/// Null for a function that needs a table of its own.
UnaryLowering directLowering(UnaryFn fn) {
  switch (fn) {
  case UnaryFn::Relu:
    return [](Context &c, const Operand &x, const UnaryOp &) { return clip(c, x, 0, INFINITY); };
  case UnaryFn::Clip:
    return [](Context &c, const Operand &x, const UnaryOp &op) {
      return clip(c, x, op.alpha, op.beta);
    };
  case UnaryFn::Neg:
    return [](Context &c, const Operand &x, const UnaryOp &) {
      return StepBuilder(c, x).apply(Kind::Mul, -1).finish();
    };
  case UnaryFn::Abs:
  case UnaryFn::LeakyRelu:
    return [](Context &c, const Operand &x, const UnaryOp &op) {
      return leak(c, x, c.filled(Ints(x.rank(), 1), op.fn == UnaryFn::Abs ? -1 : op.alpha));
    };
  case UnaryFn::HardSigmoid:
    return hardSigmoid;
  case UnaryFn::Sign:
    return withoutAttributes<sign>;
  case UnaryFn::Reciprocal:
    return withoutAttributes<reciprocal>;
  case UnaryFn::Sqrt:
    return withoutAttributes<squareRoot>;
  case UnaryFn::Log:
    return withoutAttributes<logarithm>;
  default:
    return nullptr;
  }
}

/// Which operand the steps are applied to: a whole tensor, and of two the later, which the SDP may
/// get straight from the layer that computes it.
bool secondLeads(const Operand &a, const Operand &b, const Ints &shape) {
  auto rank = [&](const Operand &x) {
    return std::tuple(!x.isConstant(), x.shape == shape, x.view.feature->id);
  };
  return rank(b) > rank(a);
}

Operand combine(Context &context, Kind kind, Operand a, Operand b, const Ints &shape) {
  if (secondLeads(a, b, shape))
    std::swap(a, b);
  return StepBuilder(context, context.expand(a, shape)).apply(kind, b).finish();
}

Operand subtract(Context &context, const Operand &a, const Operand &b, const Ints &shape) {
  if (b.isConstant()) {
    const Operand negated = context.mapConstant(b, [](float v) { return -v; });
    negated.view.feature->quantScale = b.view.feature->quantScale;
    return combine(context, Kind::Add, a, negated, shape);
  }
  const bool swapped = secondLeads(a, b, shape);
  StepBuilder steps(context, context.expand(swapped ? b : a, shape));
  steps.apply(Kind::Mul, -1).apply(Kind::Add, swapped ? a : b);
  return (swapped ? steps : steps.apply(Kind::Mul, -1)).finish();
}

/// The exponent of a power that takes a few multiplications or has no negative base; otherwise 0.
double directExponent(const Node &pow) {
  const Tensor *exponent = pow.input(1)->constant();
  const double value = exponent && exponent->elementCount() == 1 ? exponent->numberAt(0) : 0;
  return (value == std::floor(value) ? std::abs(value) <= 8 : std::abs(value) < 3) ? value : 0;
}

Operand raise(Context &context, const Operand &x, double exponent) {
  if (std::abs(exponent) == 0.5)
    return exponent > 0 ? squareRoot(context, x) : inverseRoot(context, x);
  if (exponent != std::floor(exponent))
    return power(context, x, exponent);
  if (exponent < 0)
    return raise(context, reciprocal(context, x), -exponent);
  StepBuilder steps(context, x);
  for (int i = 1; i < exponent; ++i)
    steps.apply(Kind::Mul, x);
  return steps.finish();
}

/// 1 where it holds and 0 elsewhere.
Operand compare(Context &context, BinaryFn fn, const Operand &bMinusA) {
  StepBuilder steps(context, sign(context, bMinusA));
  if (fn == BinaryFn::Less)
    return steps.relu().finish();
  if (fn == BinaryFn::LessOrEqual)
    return steps.apply(Kind::Add, 1).apply(Kind::Min, 1).finish();
  return steps.apply(Kind::PRelu, -1).apply(Kind::Mul, -1).apply(Kind::Add, 1).finish();
}

/// c a + (1 - c) b, which is exact since the hardware has no infinity.
Operand lowerSelect(Context &context, const Node &node) {
  const Ints shape = node.output()->sizes();
  const Operand chosen = context.operand(node.input(0));
  const Operand rejected =
      chosen.isConstant()
          ? context.mapConstant(chosen, [](float v) { return 1 - v; })
          : StepBuilder(context, chosen).apply(Kind::Mul, -1).apply(Kind::Add, 1).finish();
  const Operand a = combine(context, Kind::Mul, context.operand(node.input(1)), chosen, shape);
  const Operand b = combine(context, Kind::Mul, context.operand(node.input(2)), rejected, shape);
  return combine(context, Kind::Add, a, b, shape);
}

std::optional<Kind> stepKindOf(BinaryFn fn) {
  constexpr std::pair<BinaryFn, Kind> kKinds[] = {
      {BinaryFn::Add, Kind::Add},    {BinaryFn::Sub, Kind::Add}, {BinaryFn::Mul, Kind::Mul},
      {BinaryFn::Div, Kind::Mul},    {BinaryFn::Max, Kind::Max}, {BinaryFn::Min, Kind::Min},
      {BinaryFn::PRelu, Kind::PRelu}};
  for (const auto &[candidate, kind] : kKinds)
    if (fn == candidate)
      return kind;
  return std::nullopt;
}

/// Whether it takes a table either way, so that one for a longer chain costs nothing more.
bool involvesTable(const Node *node) {
  if (node->as<FakeQuantizeOp>())
    return false;
  if (const auto *unary = node->as<UnaryOp>())
    return !isDirect(*node) ||
           llvm::is_contained(ArrayRef{UnaryFn::Reciprocal, UnaryFn::Sqrt, UnaryFn::Log},
                              unary->fn);
  const BinaryFn fn = node->as<BinaryOp>()->fn;
  return !isDirect(*node) || (fn == BinaryFn::Div && !node->input(1)->constant()) ||
         (fn == BinaryFn::Pow &&
          (directExponent(*node) < 0 || std::fmod(directExponent(*node), 1) != 0));
}

Operand lowerBinary(Context &context, const Node &node) {
  const BinaryFn fn = node.as<BinaryOp>()->fn;
  const Ints shape = node.output()->sizes();
  const Operand a = context.operand(node.input(0));
  Operand b = context.operand(node.input(1));
  if (fn == BinaryFn::Sub)
    return subtract(context, a, b, shape);
  if (isComparison(fn))
    return compare(context, fn, subtract(context, b, a, shape));
  if (fn == BinaryFn::Pow)
    return raise(context, a, directExponent(node));
  if (fn == BinaryFn::PRelu)
    return leak(context, context.expand(a, shape), b);
  if (fn == BinaryFn::Div && context.isInt8() && !b.isConstant())
    return lowerIntegerQuotient(context, node);
  if (fn == BinaryFn::Div)
    b = b.isConstant() ? context.mapConstant(b, [](float v) { return 1 / v; })
                       : reciprocal(context, b);
  return combine(context, *stepKindOf(fn), a, b, shape);
}

bool hasTables(const Hardware &hardware) {
  return hardware.config.hasSdpLut ||
         (hardware.precision == Precision::Int8 && hardware.config.hasCdp);
}

/// In int8 a table is exact, so it takes the longest chain, and whatever would be several passes.
Tabulation chooseIntegerTable(const Node &node, const Hardware &hardware,
                              llvm::function_ref<bool(const Value *)> hasQuantParams = {}) {
  const auto wantsTable = [](const Node *link) {
    return involvesTable(link) || applies(*link, UnaryFn::Sign) || applies(*link, BinaryFn::Pow) ||
           (link->as<BinaryOp>() && !link->input(0)->constant() && !link->input(1)->constant());
  };
  std::vector<Chain> chains = chainsEndingIn(node);
  while (hasQuantParams && !chains.empty() && !hasQuantParams(chains.back().root))
    chains.pop_back();
  if (chains.empty() || !hasTables(hardware) || llvm::none_of(chains.back().nodes, wantsTable))
    return {};
  return {chains.back().root, bareLutOf(chains.back())};
}

Operand lowerPointwise(Context &context, const Node &node) {
  const Tabulation table =
      context.isInt8() ? chooseIntegerTable(node, context.network().hardware,
                                            [&](const Value *root) {
                                              return root->quantization ||
                                                     context.precisionOf(root) == Precision::Int8;
                                            })
                       : chooseTable(node, context.lutFunctions);
  if (table.lutFunction)
    return StepBuilder(context, context.operand(table.root)).table(table.lutFunction).finish();
  // In int8 it is storing the result with its parameters that rounds.
  if (const auto *op = node.as<FakeQuantizeOp>())
    return clip(context, context.operand(node.input()), op->params.least(), op->params.most());
  if (const auto *unary = node.as<UnaryOp>())
    return directLowering(unary->fn)(context, context.operand(node.input()), *unary);
  return lowerBinary(context, node);
}

Constraint isDirectOrTabulated(std::string rule, const Hardware &hardware) {
  return {std::move(rule),
          [hardware, lutFunctions = std::make_shared<LutCache>()](const Node &node) {
            if (!hasTables(hardware) && involvesTable(&node))
              return text("it needs a lookup table, and ", hardware.config.name, " has none");
            if (isDirect(node) || !isFloat(node.output()->element()))
              return std::string();
            const Tabulation table = hardware.config.hasFp16 ? chooseTable(node, *lutFunctions)
                                                             : chooseIntegerTable(node, hardware);
            if (!table.lutFunction)
              return text("it is not a function of one tensor and single constants");
            const double error = table.lutFunction->fit.error;
            return error <= kUsableError
                       ? ""
                       : text("the best lookup table for it is off by ", std::round(100 * error),
                              "%, and the limit is ", 100 * kUsableError, "%");
          }};
}

Constraint computesOnOrComparesFloats(const Hardware &hardware) {
  return {"It computes on floats, or compares them in a network that runs in fp16.",
          [hardware](const Node &node) {
            const bool compares =
                isComparison(node.as<BinaryOp>()->fn) && isFloat(node.input()->element());
            return (compares ? runsInFp16(hardware) : computesOnFloats()).violation(node);
          }};
}

Constraint selectsByConstantOrInFp16(const Hardware &hardware) {
  return {"The condition is constant, or the network runs in fp16.", [hardware](const Node &node) {
            return node.input()->constant() ? "" : runsInFp16(hardware).violation(node);
          }};
}

/// A bound past the other end of fp16's range does nothing, and so does no harm.
std::string boundViolation(BinaryFn fn, double bound) {
  return (fn == BinaryFn::Max ? bound : -bound) > kHalfMax
             ? text("a bound of ", bound, " puts the result outside fp16's range")
             : "";
}

std::string constantViolation(const Node &node) {
  const BinaryFn fn = node.as<BinaryOp>()->fn;
  const Value *constant = node.input(node.input(0)->constant() ? 0 : 1);
  if (fn == BinaryFn::Max || fn == BinaryFn::Min) {
    const Tensor *bounds = constant->constant();
    for (int64_t i = 0; bounds && i < bounds->elementCount(); ++i)
      if (std::string violation = boundViolation(fn, bounds->numberAt(i)); !violation.empty())
        return violation;
    return {};
  }
  if (const Tensor *divisor = node.input(1)->constant(); divisor && fn == BinaryFn::Div) {
    for (int64_t i = 0; i < divisor->elementCount(); ++i)
      if (!(std::abs(divisor->numberAt(i)) * kLargestFactor >= 1))
        return text("a divisor of ", divisor->numberAt(i), " is under ", 1 / kLargestFactor);
    return {};
  }
  const bool isFactor = fn == BinaryFn::Mul || (fn == BinaryFn::PRelu && constant == node.input(1));
  return rangeViolation(constant, "a constant", isFactor ? kLargestFactor : kHalfMax);
}

std::string attributeViolation(const Node &node) {
  const UnaryOp &op = *node.as<UnaryOp>();
  if (op.fn == UnaryFn::Clip)
    return boundViolation(BinaryFn::Max, op.alpha) + boundViolation(BinaryFn::Min, op.beta);
  const bool hasSlope = op.fn == UnaryFn::LeakyRelu || op.fn == UnaryFn::HardSigmoid;
  if (hasSlope && !(std::abs(op.alpha) <= kLargestFactor))
    return text("a slope of ", op.alpha, " is above ", kLargestFactor);
  return op.fn == UnaryFn::HardSigmoid && !(std::abs(op.beta) <= kHalfMax)
             ? text("an offset of ", op.beta, " is outside fp16's range")
             : "";
}

} // namespace

bool isDirect(const Node &node) {
  if (node.as<FakeQuantizeOp>())
    return true;
  if (const auto *unary = node.as<UnaryOp>())
    return directLowering(unary->fn) != nullptr;
  const BinaryFn fn = node.as<BinaryOp>()->fn;
  return stepKindOf(fn) || isComparison(fn) || (fn == BinaryFn::Pow && directExponent(node) != 0);
}

Rules elementwiseRules(const Hardware &hardware) {
  const std::string table =
      text("a lookup table follows it, or a chain that ends in it, to ", 100 * kUsableError,
           "% for inputs up to ", kOrdinaryMagnitude, ".");
  return {
      {UnaryOp::kName,
       lowerPointwise,
       {computesOnFloats(),
        isDirectOrTabulated("It is relu, clip, leaky_relu, hard_sigmoid, abs, neg, sign, "
                            "reciprocal, sqrt or log; or " +
                                table,
                            hardware),
        {"Bounds and offsets are within fp16's range where they matter, and slopes under 2^29.",
         attributeViolation}}},
      {BinaryOp::kName,
       lowerPointwise,
       {computesOnOrComparesFloats(hardware),
        isDirectOrTabulated(
            "It is add, sub, mul, div, max, min, prelu, a comparison, a whole power "
            "in -8..8 or a fractional one under 3; or " +
                table,
            hardware),
        {"Constant terms are within fp16's range, and constant factors under 2^29.",
         constantViolation}}},
      {FakeQuantizeOp::kName, lowerPointwise, {storesBytes()}},
      {SelectOp::kName, lowerSelect, {selectsByConstantOrInFp16(hardware), hasConstantsInRange()}},
  };
}

} // namespace dlac::nvdla::backend
