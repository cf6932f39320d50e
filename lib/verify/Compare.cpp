#include "verify/Compare.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac {
namespace {

/// 0 where the two are the same NaN or infinity, and infinite where only one is.
double distance(double got, double expected) {
  if (got == expected || (std::isnan(got) && std::isnan(expected)))
    return 0;
  return std::isfinite(got) && std::isfinite(expected) ? std::abs(got - expected) : INFINITY;
}

struct Pair {
  const Tensor &got;
  const Tensor &expected;

  double distanceAt(int64_t index) const {
    return distance(got.numberAt(index), expected.numberAt(index));
  }

  /// Describes the elements of which `isWrong` holds, if there are more than `allowed`.
  std::string mismatches(llvm::function_ref<bool(int64_t)> isWrong, StringRef how,
                         int64_t allowed = 0) const {
    int64_t count = 0, first = 0;
    for (int64_t index = 0; index < got.elementCount(); ++index)
      if (isWrong(index) && count++ == 0)
        first = index;
    if (count <= allowed)
      return {};
    return text(count, " of ", got.elementCount(), " elements ", how, "; element ", first, " is ",
                got.numberAt(first), ", not ", expected.numberAt(first));
  }

  std::string against(ElementBound bound) const {
    // bf16 has too few digits for the usual bound, and ONNX's runner allows it two of its steps.
    if (got.element() == ElementType::BF16)
      bound.relative = std::max(bound.relative, 0x1p-6);
    return mismatches(
        [&](int64_t index) {
          const double off = distanceAt(index);
          return std::isinf(off) ||
                 off > bound.absolute + bound.relative * std::abs(expected.numberAt(index));
        },
        text("are outside rtol ", bound.relative, " and atol ", bound.absolute));
  }

  std::string against(StepBound bound) const {
    // Two steps apart may come out a rounding error more than that.
    const auto isFar = [&](int64_t index) { return distanceAt(index) > 2.001 * bound.step; };
    const auto isOff = [&](int64_t index) { return distanceAt(index) > 0.5 * bound.step; };
    const std::string far = mismatches(isFar, "are more than two steps off");
    return far.empty() ? mismatches(isOff, "are more than half a step off", got.elementCount() / 10)
                       : far;
  }
};

} // namespace

double relativeError(const Tensor &got, const Tensor &expected) {
  assert(got.elementCount() == expected.elementCount());
  // Squares of doubles need a wider range than theirs.
  long double difference = 0, norm = 0;
  for (int64_t index = 0; index < got.elementCount(); ++index) {
    const double wanted = expected.numberAt(index);
    const long double off = distance(got.numberAt(index), wanted);
    difference += off * off;
    norm += std::isfinite(wanted) ? static_cast<long double>(wanted) * wanted : 0;
  }
  return double(std::sqrt(norm > 0 ? difference / norm : difference));
}

double largestError(ArrayRef<Tensor> got, ArrayRef<Tensor> expected) {
  double largest = 0;
  for (const auto &[ours, theirs] : llvm::zip(got, expected))
    largest =
        std::max(largest, ours.type() == theirs.type() ? relativeError(ours, theirs) : INFINITY);
  return largest;
}

Comparison compare(const Tensor &got, const Tensor &expected, const Bound &bound) {
  if (got.type() != expected.type())
    return {INFINITY, text("it is ", got.type(), ", not ", expected.type())};
  const Pair pair{got, expected};
  Comparison result{relativeError(got, expected)};
  if (const auto *steps = std::get_if<StepBound>(&bound))
    result.failure = pair.against(*steps);
  else if (!isFloat(got.element()))
    result.failure = pair.mismatches(
        [&](int64_t index) { return got.integerAt(index) != expected.integerAt(index); }, "differ");
  else if (const auto *elements = std::get_if<ElementBound>(&bound))
    result.failure = pair.against(*elements);
  else if (const double most = std::get<RelativeBound>(bound).most; result.relativeError > most)
    result.failure = text("the relative error ", result.relativeError, " is above ", most);
  return result;
}

} // namespace dlac
