#include "frontend/tflite/integer/Tables.h"

#include "frontend/tflite/integer/Rescaling.h"

#include <cmath>

namespace dlac::importer::tflite {
namespace {

using enum ElementType;

/// NaN becomes the least.
void setEntry(Tensor &table, int64_t index, double number) {
  const auto least = double(lowestInteger(table.element()));
  table.setNumber(index,
                  std::fmin(std::fmax(number, least), double(highestInteger(table.element()))));
}

/// Each entry is moved by half of the error that interpolation leaves in the middle of its step.
template <class Real>
Tensor interpolatedTable(llvm::function_ref<Real(Real)> function, const Encoding &input,
                         const Encoding &output) {
  constexpr int64_t kSteps = 512;
  const auto realOf = [](const Encoding &encoding, int64_t stored) {
    return Real(encoding.scale) * Real(stored - encoding.zeroPoint);
  };
  const Real first = realOf(input, INT16_MIN), last = realOf(input, INT16_MAX);
  const Real step = (last - first) / kSteps;
  const Real gain = 65536 / (realOf(output, INT16_MAX) - realOf(output, INT16_MIN));
  Tensor table(I16, kSteps + 1);
  for (int64_t i = 0; i < kSteps; ++i) {
    const Real at = first + Real(i) * step, entry = std::round(function(at) * gain);
    const Real between = std::round((function(first + Real(i + 1) * step) * gain + entry) / 2);
    const Real middle = std::round(function(at + step / 2) * gain);
    setEntry(table, i, entry - std::round((between - middle) / 2));
  }
  setEntry(table, kSteps, std::round(function(last) * gain));
  return table;
}

/// 65536 times the logistic function at each 24th, raised by half of what interpolation loses.
Tensor logisticKnots() {
  const auto at = [](int64_t knot) { return 65536 / (1 + std::exp(double(-knot) / 24)); };
  Tensor knots = Tensor::filled({I32, {256}}, 65535);
  for (int64_t i = 0; i < 255; ++i)
    knots.setNumber(i, std::round(at(i) - (at(i - 1) - 2 * at(i) + at(i + 1)) / 16));
  return knots;
}

/// x in 12288ths.
Value *inLogisticSteps(Emitter &e, Value *x, double scale, bool isTanh) {
  const std::optional<int64_t> exponent = exponentOf(scale);
  if (exponent == -12 || (isTanh && exponent == -11))
    return e.times(e.cast(x, I32), 3 << (*exponent + 12));
  double multiplier = scale * 12288;
  int64_t shift = 0;
  for (; multiplier <= 32767 / 2.0 && shift <= 30; multiplier *= 2)
    ++shift;
  if (multiplier > 65535)
    refuse("the scale ", scale, " of its input is too large for 16-bit arithmetic");
  Value *product = e.times(e.cast(x, I32), int64_t(multiplier));
  return e.apply(BinaryFn::ShiftRight, e.plus(product, (int64_t(1) << shift) / 2), shift);
}

} // namespace

Tensor tableOf(llvm::function_ref<float(float)> function, ElementType element,
               const Encoding &input, const Encoding &output) {
  if (element == I16)
    return interpolatedTable(function, input, output);
  Tensor table(element, 256);
  for (int64_t i = 0; i < 256; ++i) {
    const float real = float(input.scale) * float(i + lowestInteger(element) - input.zeroPoint);
    setEntry(table, i,
             std::round(function(real) * (1 / float(output.scale))) + double(output.zeroPoint));
  }
  return table;
}

Tensor preciseTableOf(llvm::function_ref<double(double)> function, const Encoding &input,
                      const Encoding &output) {
  return interpolatedTable(function, input, output);
}

// tanh(x) is 2 * logistic(2 * x) - 1, so it reads the same knots with a bit less of its input.
Value *logisticOfInt16(Emitter &e, Value *x, double scale, bool isTanh) {
  const int64_t bits = isTanh ? 8 : 9;
  Value *steps = inLogisticSteps(e, x, scale, isTanh), *size = e.unary(UnaryFn::Abs, steps);
  Value *knot = e.apply(BinaryFn::ShiftRight, size, bits), *knots = e.constant(logisticKnots());
  Value *index = e.minimum(knot, 254);
  Value *below = e.gather(knots, index), *above = e.gather(knots, e.plus(index, 1));
  Value *between =
      e.plus(e.times(below, 1 << bits),
             e.times(e.minus(above, below), e.apply(BinaryFn::And, size, (1 << bits) - 1)));
  Value *y = e.choose(e.less(knot, 255), between, isTanh ? 0xffff << 8 : 0x7fff << 10);
  // Below 0 it is the mirror image, less the smallest step.
  y = e.choose(e.less(steps, 0), e.minus((1 << (16 + bits)) - 1, y), y);
  y = isTanh ? e.apply(BinaryFn::ShiftRight, e.plus(y, (1 << 7) - (1 << 23)), 8)
             : e.apply(BinaryFn::ShiftRight, e.plus(y, 1 << 9), 10);
  return e.cast(y, I16);
}

} // namespace dlac::importer::tflite
