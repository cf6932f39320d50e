// The one source of the Kernels, with the element-wise ones.
#pragma once

#include "nvdla-sim/math/vector/Bounds.h"
#include "nvdla-sim/math/vector/Gemm.h"
#include "nvdla-sim/math/vector/Truncation.h"

namespace dlac::nvdla::sim {
namespace {

void apply(FloatOp op, const float *left, const float *right, size_t count, float *results) {
  auto each = [&](auto function) {
    for (size_t i = 0; i < count; ++i)
      results[i] = function(left[i], right[i]);
  };
  switch (op) {
  case FloatOp::Add:
    return each([](float a, float b) { return add32(a, b); });
  case FloatOp::Multiply:
    return each([](float a, float b) { return multiply32(a, b); });
  case FloatOp::Maximum:
    return each([](float a, float b) { return maximum(a, b); });
  case FloatOp::Minimum:
    return each([](float a, float b) { return minimum(a, b); });
  case FloatOp::Prelu:
    return each([](float a, float b) { return isNegative(a) ? multiply32(a, b) : a; });
  case FloatOp::Relu:
    return each([](float a, float) { return relu(a); });
  case FloatOp::Add17:
    return each([](float a, float b) { return add17(a, b); });
  case FloatOp::Subtract17:
    return each([](float a, float b) { return subtract17(a, b); });
  }
}

void fromHalves(const uint16_t *halves, float largest, size_t count, float *values) {
  for (size_t i = 0; i < count; ++i)
    values[i] = fromHalf(halves[i], largest);
}

void toHalves(const float *values, size_t count, uint16_t *halves) {
  for (size_t i = 0; i < count; ++i)
    halves[i] = toHalf(values[i]);
}

void scaleIntegers(int64_t *values, int32_t offset, const int32_t *factors, size_t count, int shift,
                   int bits) {
  const int64_t limit = int64_t(1) << (bits - 1);
  for (size_t i = 0; i < count; ++i) {
    int64_t value = (values[i] - offset) * factors[i];
    if (shift > 0)
      value = (((value - (value < 0)) >> smaller(shift - 1, 63)) + 1) >> 1;
    values[i] = larger(-limit, smaller(value, limit - 1));
  }
}

constexpr Kernels vectorKernels() {
  return {widenOperands, multiplyPanel,         multiplyBytePanel, summarize, boundPanel,
          estimateLoss,  multiplyStepInVectors, sumLanes,          apply,     fromHalves,
          toHalves,      scaleIntegers};
}

} // namespace
} // namespace dlac::nvdla::sim
