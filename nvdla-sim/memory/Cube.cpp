#include "nvdla-sim/memory/Cube.h"

#include "support/Half.h"

namespace dlac::nvdla::sim {

int64_t DmaExtent::extentBytes() const {
  int64_t extent = runBytes;
  for (const Axis &axis : axes)
    extent += (axis.count - 1) * axis.strideBytes;
  return extent;
}

DmaExtent DmaExtent::joined() const {
  DmaExtent result = *this;
  for (Axis &axis : result.axes) {
    if (axis.count > 1 && axis.strideBytes != result.runBytes)
      break;
    result.runBytes *= axis.count;
    axis = {};
  }
  return result;
}

CubeLayout CubeLayout::packed(Shape shape, Precision precision, int atomChannels, int components) {
  CubeLayout layout{shape, precision, atomChannels, bytesOf(precision) * components};
  layout.pixelStride = layout.atomBytes();
  layout.lineStride = layout.pixelStride * shape.width;
  layout.surfaceStride = layout.lineStride * shape.height;
  layout.batchStride = layout.surfaceStride * layout.surfaceCount();
  return layout;
}

DmaExtent CubeLayout::extentAt(MemoryOffset start) const {
  // A stride that is never taken must not make equal extents differ.
  auto axis = [](int64_t count, int64_t stride) {
    return DmaExtent::Axis{count, count > 1 ? stride : 0};
  };
  return {
      start,
      width * atomBytes(),
      {axis(height, lineStride), axis(surfaceCount(), surfaceStride), axis(batch, batchStride)}};
}

void storeElements(uint8_t *to, Precision precision, size_t count, const uint16_t *elements) {
  if (precision != Precision::Int8)
    return void(std::memcpy(to, elements, count * sizeof *elements));
  for (size_t i = 0; i < count; ++i)
    to[i] = uint8_t(elements[i]);
}

std::vector<float> valuesOf(const CubeData &cube) {
  std::vector<float> values;
  values.reserve(cube.pixelCount() * cube.channels);
  for (int32_t image = 0; image < cube.batch; ++image)
    for (int32_t channel = 0; channel < cube.channels; ++channel) {
      const uint8_t *plane = cube.data() + cube.offsetOfChannel(channel);
      for (int32_t y = 0; y < cube.height; ++y)
        for (int32_t x = 0; x < cube.width; ++x) {
          const uint16_t bits = loadElement(plane + cube.offsetOf({image, y, x}), cube.precision);
          values.push_back(cube.precision == Precision::Fp16 ? halfToFloat(bits) : int16_t(bits));
        }
    }
  return values;
}

} // namespace dlac::nvdla::sim
