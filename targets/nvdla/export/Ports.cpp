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
      double(tensor.c) * tensor.h * tensor.w > double(memoryBytes))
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

void takePixels(Port &port) {
  // Only fp16 has pixels of 2 and of 8 bytes.
  const bool isFp16 = port.pixelBytes == 2 || port.pixelBytes == 8;
  port.kind = Port::Kind::Pixels;
  port.element = isFp16 ? ElementType::F16 : ElementType::U8;
  port.sizes = {port.outer * port.inner / port.width, port.width,
                port.pixelBytes / (isFp16 ? 2 : 1)};
}

/// Bytes whose meaning the loadable does not record stay bytes.
void describeBytes(Port &port, const TensorDescriptor &tensor, bool isInput,
                   const Annotations::Quantization *quantization) {
  port.scale = 1;
  if (port.portScale)
    return;
  if (quantization) {
    port.scale = quantization->scale;
    port.zeroPoint = quantization->zeroPoint;
  } else if (isInput && tensor.pixelFormat < PixelFormat::Feature) {
    takePixels(port);
  } else {
    port.element = ElementType::I8;
  }
}

bool fitsBuffer(const Annotations::ModelPort &model, const Port &port) {
  int64_t count = 1;
  for (int64_t size : model.sizes)
    count = checkedMul(count, std::max<int64_t>(size, 0));
  return model.outer > 0 && port.inner % model.outer == 0 && model.channels > 0 &&
         model.channels <= port.channels && count == model.channels * port.inner &&
         (!model.takesPixels || port.lanes <= 4);
}

/// A loadable's scales go by channel and pixel.
PortScale scaleInTensorOrder(const Port &port) {
  PortScale scale;
  for (int64_t outer = 0; outer < port.outer; ++outer)
    for (int64_t channel = 0; channel < port.channels; ++channel)
      for (int64_t inner = 0; inner < port.inner; ++inner) {
        const size_t index =
            port.portScale.indexOf((channel * port.outer + outer) * port.inner + inner);
        scale.scales.push_back(port.portScale.scales[index]);
        scale.offsets.push_back(port.portScale.offsets[index]);
      }
  return scale.shortened();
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

void Port::takeShape(const Annotations::ModelPort &model) {
  using enum ElementType;
  kind = Kind::Numbers;
  element = F32;
  for (ElementType convertible : {F64, F16, I64, I32, I16, I8, U64, U32, U16, U8, Bool})
    if (text(convertible) == model.type)
      element = convertible;
  sizes.assign(model.sizes.begin(), model.sizes.end());
  outer = model.outer;
  channels = model.channels;
  inner /= outer;
  saturates = model.saturates;
  if (model.takesPixels)
    takePixels(*this);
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
        describeBytes(port, tensor, !(memory.flags & Memory::Output),
                      annotations.quantizationOf(loadable.tensors, memory.tensor));
      if (memory.tensor >= annotations.modelPorts.size())
        continue;
      if (!fitsBuffer(annotations.modelPorts[memory.tensor], port))
        refuse("the shape that is recorded for ", quoted(tensor.name), " does not fit its buffer");
      port.takeShape(annotations.modelPorts[memory.tensor]);
      if (port.portScale)
        port.portScale = scaleInTensorOrder(port);
    }
  return ports;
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
