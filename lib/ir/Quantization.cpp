#include "ir/Quantization.h"

#include "ir/ops/Elementwise.h"

#include <cmath>
#include <utility>

namespace dlac {

double Quantization::least() const {
  const double first = isSignedInteger(storage) ? -std::ldexp(1, elementBits(storage) - 1) : 0;
  return (first - zeroPoint) * scale;
}

double Quantization::most() const {
  return (std::ldexp(1, elementBits(storage) - isSignedInteger(storage)) - 1 - zeroPoint) * scale;
}

Tensor QuantizedTensor::dequantized() const {
  const Shape &shape = integers.type().shape;
  if (!isInteger(integers.element()) || scales.element() != ElementType::F32 ||
      zeroPoints.element() != integers.element() ||
      broadcastShapes(shape, scales.type().shape) != shape ||
      broadcastShapes(shape, zeroPoints.type().shape) != shape)
    refuse(integers.type(), " cannot have the scale ", scales.type(), " and the zero point ",
           zeroPoints.type());
  // The parameters are spread only over the axes up to the last along which they vary.
  Ints outer = integers.sizes();
  int64_t run = 1;
  for (int64_t axis = integers.rank() - 1;
       axis >= 0 && scales.size(axis) == 1 && zeroPoints.size(axis) == 1; --axis)
    run *= std::exchange(outer[axis], 1);
  const Tensor zeros = zeroPoints.asFloats().broadcast(outer), factors = scales.broadcast(outer);
  const float *zero = zeros.data<float>().data(), *factor = factors.data<float>().data();
  const int8_t *bytes =
      integers.element() == ElementType::I8 ? integers.data<int8_t>().data() : nullptr;
  Tensor result(ElementType::F32, integers.sizes());
  float *real = result.mutableData<float>().data();
  for (int64_t i = 0; i < result.elementCount(); ++zero, ++factor)
    for (const int64_t end = i + run; i < end; ++i)
      real[i] = (float(bytes ? bytes[i] : integers.numberAt(i)) - *zero) * *factor;
  return result;
}

} // namespace dlac
