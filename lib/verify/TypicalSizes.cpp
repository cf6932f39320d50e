#include "verify/TypicalSizes.h"

#include "kernels/Evaluator.h"

#include <algorithm>
#include <cmath>

namespace dlac {
namespace {

constexpr int kRotations = 6;
/// Rotated inputs are no real data, so only this share of a size counts, and no size above 1.
constexpr double kUnmeasuredShare = 0.25;

/// The same numbers in other places.
Tensor rotated(const Tensor &input, int turn) {
  const int64_t count = input.elementCount();
  if (!isFloat(input.element()) || count == 0)
    return input;
  Tensor result = input.unpacked().clone();
  // The last term keeps the steps from all being whole rows.
  const int64_t shift = (count * turn / (kRotations + 1) + turn) % count;
  const MutableArrayRef<uint8_t> bytes = result.mutableBytes();
  std::rotate(bytes.begin(), bytes.begin() + shift * elementBytes(input.element()), bytes.end());
  return result.packedAs(input.element());
}

} // namespace

std::optional<double> TypicalSizes::measuredSize(const Value &value) {
  if (!table_)
    table_.emplace(tablePath_, reference_);
  return table_->dwarfs(reference_, inputs_) ? std::nullopt : table_->rootMeanSquareOf(value);
}

double TypicalSizes::sizeOnRotatedInputs(const Value &value, const OutputPart *part,
                                         double zeroPoint) {
  if (!rotatedResults_) {
    auto &results = rotatedResults_.emplace();
    const auto keep = [&](const Value &computed, Tensor &tensor) {
      if (hasFewElements(tensor))
        results[&computed].push_back(tensor.clone());
    };
    for (int turn = 1; turn <= kRotations; ++turn) {
      Tensors inputs;
      for (const Tensor &input : inputs_)
        inputs.push_back(rotated(input, turn));
      try {
        evaluateGraph(reference_, inputs, {threads_, keep});
      } catch (const Error &) {
        // The model may reject these inputs, as with an index that it computes. They count as 0.
      }
    }
  }
  double squares = 0;
  for (const Tensor &result : rotatedResults_->lookup(&value))
    if (!part || result.type() == value.type())
      squares += std::pow(rootMeanSquare(part ? part->of(result) : result, zeroPoint), 2);
  return std::sqrt(squares / kRotations);
}

double TypicalSizes::discount(const Value &value, const Tensor &expected, const OutputPart *part,
                              double zeroPoint) {
  if (!hasFewElements(expected) || expected.elementCount() == 0)
    return 1;
  const Tensor judged = part ? part->of(expected) : expected;
  const std::optional<double> measured = measuredSize(value);
  double typical = measured.value_or(0);
  // The table has the size of the whole only, which may be that of a far larger part.
  if (!measured || judged.elementCount() < expected.elementCount()) {
    const double guess = std::min(sizeOnRotatedInputs(value, part, zeroPoint), 1.0);
    typical = measured ? std::min(guess, *measured) : kUnmeasuredShare * guess;
  }
  // Against all zeros the error is absolute.
  const double size = rootMeanSquare(judged);
  const double own = size > 0 ? size : 1 / std::sqrt(double(judged.elementCount()));
  return own < typical ? own / typical : 1;
}

} // namespace dlac
