#include "nvdla-sim/memory/Tensors.h"

namespace dlac::nvdla::sim {

static int atomChannelsOf(PixelFormat format, Precision precision) {
  switch (format) {
  case PixelFormat::Feature:
    return 32 / bytesOf(precision);
  case PixelFormat::FeatureX8:
    return precision == Precision::Int8 ? 8 : 16;
  case PixelFormat::R8:
    return 1;
  case PixelFormat::A8B8G8R8:
  case PixelFormat::A16B16G16R16_F:
    return 4;
  default:
    return 0;
  }
}

std::optional<Cube> tensorCube(const Loadable &loadable, uint16_t memory) {
  const TensorDescriptor &tensor = loadable.tensors[loadable.memories[memory].tensor];
  const Precision precision = tensor.type == TensorType::Fp16    ? Precision::Fp16
                              : tensor.type == TensorType::Int16 ? Precision::Int16
                                                                 : Precision::Int8;
  const int atomChannels = atomChannelsOf(tensor.pixelFormat, precision);
  if (atomChannels == 0 || tensor.category == TensorCategory::Planar ||
      tensor.type < TensorType::Fp16 || tensor.type > TensorType::Int8 ||
      std::min({tensor.w, tensor.h, tensor.c}) < 1 ||
      std::max({tensor.w, tensor.h, tensor.c}) > UINT16_MAX)
    return std::nullopt;
  Cube cube{CubeLayout::packed({tensor.w, tensor.h, tensor.c}, precision, atomChannels), {memory}};
  cube.lineStride = tensor.lineStride;
  cube.surfaceStride = tensor.surfaceStride;
  const uint64_t size = loadable.memories[memory].size;
  if (uint64_t(std::max(cube.extent().extentBytes(), cube.packedBytes())) > size)
    return std::nullopt;
  return cube;
}

uint64_t boundBytes(const Loadable &loadable, uint16_t id) {
  const Memory &memory = loadable.memories[id];
  const std::optional<Cube> cube = tensorCube(loadable, id);
  return std::min(memory.size, std::max<uint64_t>(loadable.tensors[memory.tensor].size,
                                                  cube ? cube->extent().extentBytes() : 0));
}

} // namespace dlac::nvdla::sim
