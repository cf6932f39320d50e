#include "targets/nvdla/legalize/Scaled.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {

Scaled Scaled::plain(Value *value) {
  const Ints ones(value->rank(), 1);
  return {value, Tensor::ofFloats(ones, {1}), Tensor::ofFloats(ones, {0})};
}

bool Scaled::hasOffsets() const {
  return llvm::any_of(offsets.data<float>(), [](float offset) { return offset != 0; });
}

bool Scaled::hasPositiveScales() const {
  return std::ranges::min(scales.data<float>()) > 0;
}

double Scaled::spread() const {
  const auto [least, most] = std::ranges::minmax(scales.data<float>(), {}, fabsf);
  return std::abs(double(most) / least);
}

Ints Scaled::varyingAxes() const {
  Ints axes;
  for (int64_t axis = 0; axis < scales.rank(); ++axis)
    if (scales.size(axis) > 1 || offsets.size(axis) > 1)
      axes.push_back(axis);
  return axes;
}

Tensor combined(const Tensor &a, const Tensor &b,
                llvm::function_ref<double(double, double)> function) {
  Ints sizes;
  for (int64_t axis = 0; axis < a.rank(); ++axis)
    sizes.push_back(std::max(a.size(axis), b.size(axis)));
  Tensor result = a.broadcast(sizes).clone();
  const Tensor second = b.broadcast(sizes);
  for (auto [x, y] : llvm::zip(result.mutableData<float>(), second.data<float>()))
    x = float(function(x, y));
  return result.compacted();
}

} // namespace dlac::nvdla::backend
