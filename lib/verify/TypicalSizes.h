// A tensor of few elements may be near 0 by chance, and the least rounding is then a large relative
// error. So it is judged against its typical size, where that is more than its own.
#pragma once

#include "verify/CalibrationData.h"
#include "verify/OutputParts.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac {

/// It reads the table, and runs the float model on other inputs, only when it is first asked.
class TypicalSizes {
public:
  /// The path may be empty.
  TypicalSizes(const Graph &reference, ArrayRef<Tensor> inputs, StringRef tablePath, int threads)
      : reference_(reference), inputs_(inputs), tablePath_(tablePath), threads_(threads) {}

  /// The factor, at most 1, for an error that is relative to `expected`, or to that part of it. If
  /// the value is quantised, its zero point has been taken off `expected`.
  double discount(const Value &value, const Tensor &expected, const OutputPart *part = nullptr,
                  double zeroPoint = 0);

private:
  std::optional<double> measuredSize(const Value &value);
  double sizeOnRotatedInputs(const Value &value, const OutputPart *part, double zeroPoint);

  const Graph &reference_;
  ArrayRef<Tensor> inputs_;
  std::string tablePath_;
  int threads_;
  std::optional<CalibrationData> table_;
  /// What the values of few elements become on each rotation of the inputs.
  std::optional<llvm::DenseMap<const Value *, Tensors>> rotatedResults_;
};

} // namespace dlac
