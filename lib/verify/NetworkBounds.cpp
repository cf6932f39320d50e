#include "verify/NetworkBounds.h"

#include "analysis/NodeKinds.h"
#include "ir/ops/Elementwise.h"
#include "quant/integer/RealForms.h"
#include "verify/Compare.h"
#include "verify/TypicalSizes.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac {
namespace {

constexpr int kShallowDepth = 6;

/// The bound of a shallow network, what each further layer adds, and the most that any gets.
struct Allowance {
  double shallow, perLayer = 0, most = shallow;

  double at(int depth) const {
    return std::min(shallow + std::max(depth - kShallowDepth, 0) * perLayer, most);
  }
};

/// As in NetworkBound.
struct Allowances {
  Allowance always, gathered;
};

constexpr Allowances kF32{{kFloatTolerance}, {kFloatTolerance, 2.5e-5, 4e-4}};
constexpr Allowances kFp16{{0.01}, {0.01, 0.0025, 0.04}};
/// On data that calibration has not seen, some layer of a deep network often saturates a little.
constexpr Allowances kInt8{{0.05, 0.015, 0.2}, {0.05, 0.1, 0.5}};

/// The stored integer that stands for 0, if the value holds a quantised model's numbers.
std::optional<double> zeroPointOf(const Value &value) {
  if (!isInteger(value.element()))
    return std::nullopt;
  if (const std::optional<Quantization> params = quant::fixedPointParamsOf(value))
    return params->zeroPoint;
  const Node *node = value.producer();
  while (node && !node->as<QuantizeOp>() && node->input() &&
         node->input()->element() == value.element())
    node = node->input()->producer();
  if (!node || !node->as<QuantizeOp>())
    return std::nullopt;
  const Tensor *zeroPoint = node->input(2)->constant();
  return zeroPoint && zeroPoint->elementCount() > 0 ? zeroPoint->numberAt(0) : 0;
}

} // namespace

Tensor lessZeroPoint(const Tensor &stored, double zeroPoint) {
  Tensor numbers = stored.asFloats();
  for (float &number : numbers.mutableData<float>())
    number -= float(zeroPoint);
  return numbers;
}

std::string OutputCheck::describe(double most) const {
  if (!mismatch.empty())
    return text(name, " differs from the float model's: ", mismatch);
  return text(name, " is off by ", error, " from the float model's, where ", most, " is allowed");
}

NetworkBounds::NetworkBounds(const CompiledModel &model, const Graph &reference,
                             std::optional<double> tolerance)
    : model_(model), tolerance_(tolerance), depths_(depthsOf(reference)) {}

NetworkBound NetworkBounds::of(const Value &value) const {
  if (tolerance_)
    return {*tolerance_, *tolerance_};
  const double own = model_.program->tolerance();
  // Rounding ties flip whole steps in a quantised model, on any target.
  const bool isInt8 = model_.isQuantized || own > kHalfTolerance;
  const bool isFp16 = own > kFloatTolerance || isNarrowFloat(value.type()) ||
                      llvm::any_of(model_.inputTypes, isNarrowFloat);
  const Allowances &allowed = isInt8 ? kInt8 : isFp16 ? kFp16 : kF32;
  const int depth = depths_.lookup(&value);
  // A plug-in may declare a coarser arithmetic.
  return {std::max(allowed.always.at(depth), own), std::max(allowed.gathered.at(depth), own)};
}

OutputCheck NetworkBounds::check(const GraphOutput &output, const Tensor &got,
                                 const Tensor &expected, TypicalSizes &typical) const {
  OutputCheck result{text("output ", quoted(output.name)), 0, of(*output.value)};
  const std::optional<double> zeroPoint = zeroPointOf(*output.value);
  if (got.type() != expected.type() || !(isFloat(got.element()) || zeroPoint || tolerance_)) {
    result.mismatch = compare(got, expected, RelativeBound{}).failure;
    result.error = result.mismatch.empty() ? 0 : INFINITY;
    return result;
  }
  const Tensor ours = zeroPoint ? lessZeroPoint(got, *zeroPoint) : got;
  const Tensor right = zeroPoint ? lessZeroPoint(expected, *zeroPoint) : expected;
  result.error = relativeError(ours, right);
  if (std::isinf(result.error)) {
    result.mismatch = "it has NaNs or infinities in other places";
    return result;
  }
  const auto discounted = [&](double error, const OutputPart *part) {
    const bool holdsNumbers = isFloat(got.element()) || zeroPoint;
    return holdsNumbers && error > result.bound.always
               ? error * typical.discount(*output.value, right, part, zeroPoint.value_or(0))
               : error;
  };
  result.error = discounted(result.error, nullptr);
  const std::string whole = result.name;
  for (const OutputPart &part : joinedParts(*output.value, right))
    if (const double error = discounted(relativeError(part.of(ours), part.of(right)), &part);
        error > result.error) {
      result.error = error;
      result.name = text(part.name, " of ", whole);
    }
  return result;
}

} // namespace dlac
