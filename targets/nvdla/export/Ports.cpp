#include "targets/nvdla/export/Ports.h"

#include "support/CNames.h"
#include "support/Math.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Format.h>

namespace dlac::nvdla::exporter {
namespace {

/// The elements of one pixel that lie together. 0 for a format that is not converted.
int64_t lanesOf(const TensorDescriptor &tensor, int64_t elementBytes,
                const HardwareConfig &config) {
  switch (tensor.pixelFormat) {
  case PixelFormat::Feature:
  case PixelFormat::FeatureX8:
    return config.atomBytes / elementBytes;
  case PixelFormat::R8:
  case PixelFormat::R16_F:
    return 1;
  case PixelFormat::A8B8G8R8:
  case PixelFormat::A16B16G16R16_F:
    return 4;
  default:
    return 0;
  }
}

Port layoutOf(const TensorDescriptor &tensor, uint64_t memoryBytes, const HardwareConfig &config) {
  const auto rawBytes = int64_t(std::min(tensor.size, memoryBytes));
  Port raw{.name = tensor.name, .sizes = {rawBytes}, .bufferBytes = rawBytes};
  const int64_t elementBytes = tensor.type == TensorType::Int8 ? 1 : 2;
  const int64_t lanes = lanesOf(tensor, elementBytes, config);
  if (lanes == 0 || tensor.category == TensorCategory::Planar || tensor.type < TensorType::Fp16 ||
      tensor.type > TensorType::Int8 || std::min({tensor.c, tensor.h, tensor.w}) < 1 ||
      std::max({tensor.c, tensor.h, tensor.w}) > UINT16_MAX)
    return raw;
  const int64_t extent = (ceilDiv(tensor.c, lanes) - 1) * tensor.surfaceStride +
                         (tensor.h - 1) * int64_t(tensor.lineStride) +
                         tensor.w * lanes * elementBytes;
  if (uint64_t(extent) > memoryBytes)
    return raw;
  // NVIDIA's files can state a size that leaves the last lanes out.
  raw.sizes[0] = raw.bufferBytes = std::max(rawBytes, extent);
  if (tensor.n > 1 || tensor.type == TensorType::Int16)
    return raw;
  return {.name = tensor.name,
          .kind = Port::Kind::Numbers,
          .element = ElementType::F32,
          .sizes = {tensor.c, tensor.h, tensor.w},
          .channels = tensor.c,
          .inner = int64_t(tensor.h) * tensor.w,
          .width = tensor.w,
          .lanes = lanes,
          .pixelBytes = lanes * elementBytes,
          .lineBytes = tensor.lineStride,
          .surfaceBytes = tensor.surfaceStride,
          .bufferBytes = raw.bufferBytes};
}

/// Bytes whose meaning the loadable does not record stay bytes.
void describeBytes(Port &port, const TensorDescriptor &tensor, bool isInput,
                   const Annotations &annotations) {
  port.scale = 1;
  if (const Annotations::Quantization *quantization = annotations.quantizationOf(tensor.name);
      quantization && !port.portScale) {
    port.scale = quantization->scale;
    port.zeroPoint = quantization->zeroPoint;
  } else if (isInput && tensor.pixelFormat < PixelFormat::Feature && !port.portScale) {
    port.kind = Port::Kind::Pixels;
    port.element = ElementType::U8;
    port.sizes = {tensor.h, tensor.w, port.lanes};
  } else if (!port.portScale) {
    port.element = ElementType::I8;
  }
}

/// Nothing if there are no numbers.
std::string floatArray(StringRef name, ArrayRef<double> numbers) {
  std::string list;
  for (size_t i = 0; i < numbers.size(); ++i)
    list += text(i % 5 == 0 ? "\n      " : " ", llvm::format("%.8eF,", numbers[i]));
  return list.empty() ? "" : text("  static const float ", name, "[] = {", list, "};\n");
}

/// Defines `port`. `access` is load or store.
std::string definition(const Port &port, StringRef access) {
  const PortScale &scale = port.portScale;
  const bool isConverted = port.kind == Port::Kind::Numbers && port.element != ElementType::F32;
  return text(floatArray("scales", scale.scales), floatArray("offsets", scale.offsets),
              "  static const dlac_port port = {.outer = ", port.outer,
              ", .channels = ", port.channels, ", .inner = ", port.inner, ", .width = ", port.width,
              ", .lanes = ", port.lanes, ",\n      .pixel_bytes = ", port.pixelBytes,
              ", .line_bytes = ", port.lineBytes, ", .surface_bytes = ", port.surfaceBytes,
              ", .buffer_bytes = ", port.bufferBytes,
              port.scale != 0 ? text(",\n      .scale = ", llvm::format("%.8eF", port.scale),
                                     ", .zero_point = ", port.zeroPoint)
                              : "",
              port.saturates ? ", .saturates = 1" : "",
              scale ? text(",\n      .scale_stride = ", scale.stride, ", .scale_count = ",
                           scale.scales.size(), ", .scales = scales, .offsets = offsets")
                    : "",
              isConverted ? text(",\n      .", access, " = dlac_", access, "_", port.element) : "",
              ",\n      .name = \"", escaped(port.name), "\"};\n");
}

std::string copyingBody(const Port &port, StringRef from, StringRef to) {
  return text("  dlac_copy(", to, ", ", from, ", ", port.bufferBytes, ");\n  return 0;\n");
}

} // namespace

int64_t Port::tensorBytes() const {
  return product(sizes) * elementBytes(element);
}

std::vector<Port> portsOf(const Loadable &loadable, const HardwareConfig &config) {
  const Annotations annotations = readAnnotations(loadable);
  std::vector<Port> ports;
  for (const std::vector<uint16_t> &side : {loadable.inputs(), loadable.outputs()})
    for (uint16_t id : side) {
      const Memory &memory = loadable.memories[id];
      const TensorDescriptor &tensor = loadable.tensors[memory.tensor];
      Port &port = ports.emplace_back(layoutOf(tensor, memory.size, config));
      if (port.kind == Port::Kind::Raw)
        continue;
      port.portScale = annotations.scaleOf(memory.tensor);
      if (tensor.type == TensorType::Int8)
        describeBytes(port, tensor, !(memory.flags & Memory::Output), annotations);
    }
  return ports;
}

ElementType convertibleType(ElementType element) {
  using enum ElementType;
  constexpr ElementType convertible[] = {F64, F16, I64, I32, I16, I8, U64, U32, U16, U8, Bool};
  return llvm::is_contained(convertible, element) ? element : F32;
}

std::string packingBody(const Port &port, StringRef tensor, StringRef buffer) {
  if (port.kind == Port::Kind::Raw)
    return copyingBody(port, tensor, buffer);
  return text(definition(port, "load"), "  return dlac_pack",
              port.kind == Port::Kind::Pixels ? "_pixels" : "", "(&port, ", tensor, ", ", buffer,
              ");\n");
}

std::string unpackingBody(const Port &port, StringRef buffer, StringRef tensor) {
  if (port.kind == Port::Kind::Raw)
    return copyingBody(port, buffer, tensor);
  return text(definition(port, "store"), "  dlac_unpack(&port, ", buffer, ", ", tensor,
              ");\n  return 0;\n");
}

} // namespace dlac::nvdla::exporter
