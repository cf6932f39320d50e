// The Mover's constants. One of the model is a flat feature that is never stored. Placing it makes
// another in the layout, with size 1 along each axis that it is only broadcast over.
#include "targets/nvdla/lower/Mover.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {

std::vector<float> valuesOf(const View &constant) {
  const Feature &feature = *constant.feature;
  const ArrayRef<float> contents = feature.contents.data<float>();
  const Ints sizes = feature.contents.sizes();
  std::vector<float> values;
  forEachElement(constant, [&](int64_t lane, int64_t pixel) {
    const int64_t row = pixel / feature.width % sizes[1], column = pixel % sizes[2];
    values.push_back(contents[(lane % sizes[0] * sizes[1] + row) * sizes[2] + column]);
  });
  return values;
}

Operand Mover::constant(const Tensor &contents) {
  const int64_t count = contents.elementCount();
  const Box flat = network_.addConstant(contents.asFloats().reshaped({1, 1, count}));
  return operandOf({flat, {0}}, layoutOf({count}, kNoAxis), contents.sizes());
}

Operand Mover::filled(Ints shape, double value) {
  const Operand one = constant(Tensor::ofFloats({1}, {float(value)}));
  return expand(one.reshaped(Ints(shape.size(), 1)), shape);
}

Operand Mover::mapConstant(const Operand &x, float (*function)(float)) {
  std::vector<float> values = valuesOf(x.view);
  llvm::transform(values, values.begin(), function);
  return constant(Tensor::ofFloats(x.shape, values));
}

Placed Mover::placeConstant(const View &view, const Layout &layout, const Lanes &lanes) {
  const int64_t channels = std::ranges::max(lanes) + 1;
  network_.requireMemoryFor(channels, layout.height, layout.width);
  View distinct = view;
  Factors to = layout.factors;
  // The layout's factors, with a step through the distinct values for those that are no broadcast.
  Ints channelSizes, channelSteps;
  SmallVector<std::pair<Factor, int64_t>> pixelSteps;
  const bool linesUp = refineTogether(distinct.factors, to);
  int64_t step = 1;
  Ints sizes{1, 1, 1};
  for (size_t i = to.size(); i-- > 0;) {
    const bool varies = to[i].size > 1 && !(linesUp && distinct.factors[i].isBroadcast());
    const int64_t own = varies ? std::exchange(step, step * to[i].size) : 0;
    if (to[i].isChannel) {
      channelSizes.insert(channelSizes.begin(), to[i].size);
      channelSteps.insert(channelSteps.begin(), own);
      sizes[0] = varies ? channels : sizes[0];
    } else if (varies) {
      pixelSteps.emplace_back(to[i], own);
      sizes[1] = layout.width % (to[i].stride * to[i].size) != 0 ? layout.height : sizes[1];
      sizes[2] = to[i].stride % layout.width != 0 ? layout.width : sizes[2];
    }
  }
  if (linesUp)
    llvm::erase_if(distinct.factors, std::mem_fn(&Factor::isBroadcast));
  requireRoomForConstants(network_.currentName, constantBytes_ += network_.hardware.featureBytes(
                                                    sizes[0], sizes[1] * sizes[2]));

  const std::vector<float> values = valuesOf(distinct);
  const Ints channelOffsets = offsetsOf(channelSizes, channelSteps);
  Tensor contents(ElementType::F32, sizes);
  const MutableArrayRef<float> data = contents.mutableData<float>();
  const int64_t pixels = sizes[1] * sizes[2];
  for (int64_t stored = 0; stored < pixels; ++stored) {
    const int64_t pixel = stored / sizes[2] * layout.width + stored % sizes[2];
    int64_t offset = 0;
    for (const auto &[factor, own] : pixelSteps)
      offset += pixel / factor.stride % factor.size * own;
    for (size_t channel = 0; channel < (sizes[0] > 1 ? lanes.size() : 1); ++channel)
      data[lanes[channel] % sizes[0] * pixels + stored] = values[channelOffsets[channel] + offset];
  }
  const Box placed =
      network_.addConstant(std::move(contents), channels, layout.height, layout.width);
  placed.feature->quantScale = view.feature->quantScale;
  return {placed, lanes};
}

} // namespace dlac::nvdla::backend
