#include "nvdla-sim/program/RuntimeFiles.h"

#include "loadable/Annotations.h"
#include "nvdla-sim/math/RuntimeHalf.h"
#include "nvdla-sim/memory/Tensors.h"

#include <llvm/Support/Endian.h>

#include <cmath>

namespace dlac::nvdla::sim {

static Cube firstBound(const Loadable &loadable, ArrayRef<uint16_t> memories, StringRef direction,
                       StringRef remedy) {
  if (memories.empty())
    refuse("the loadable has no ", direction);
  const std::optional<Cube> cube = tensorCube(loadable, memories.front());
  if (!cube)
    refuse(direction, " 0 has a layout that nvdla_runtime does not handle; use ", remedy);
  return *cube;
}

static PortScale scaleOf(const Loadable &loadable, const Cube &port) {
  return readAnnotations(loadable).scaleOf(loadable.memories[port.start.memory].tensor);
}

/// nvdla_runtime knows no scaled ports, so here the picture is taken for the real numbers.
static uint16_t scaledElement(double stored, Precision precision) {
  return precision == Precision::Fp16
             ? runtimeHalf(float(stored))
             : uint16_t(std::lround(std::clamp<double>(stored, INT8_MIN, INT8_MAX)));
}

std::vector<uint8_t> imageInput(const Loadable &loadable, StringRef imagePath,
                                const ImageScaling &scaling) {
  const Cube cube = firstBound(loadable, loadable.inputs(), "input", "--input");
  if (cube.precision == Precision::Int16)
    refuse("input 0 is int16, which takes no image; use --input");
  const Picture picture = readPicture(imagePath, cube.width, cube.height);
  if (picture.channels > cube.channels)
    refuse(imagePath, ": the image has ", picture.channels, " channels but the input has ",
           cube.channels);
  if (picture.channels < std::min(cube.channels, 3))
    warn(text(imagePath, ": the image fills only ", picture.channels, " of ", cube.channels,
              " channels"));

  std::vector<uint8_t> buffer(boundBytes(loadable, cube.start.memory));
  const PortScale scale = scaleOf(loadable, cube);
  const uint8_t *sample = picture.samples.data();
  for (int64_t pixel = 0; pixel < cube.pixelCount(); ++pixel)
    for (int32_t channel = 0; channel < picture.channels; ++channel, ++sample) {
      const float real = (float(*sample) - scaling.mean[channel]) / scaling.divisor;
      storeElement(&buffer[cube.offsetOf(cube.pixelAt(pixel)) + cube.offsetOfChannel(channel)],
                   cube.precision,
                   scale ? scaledElement(scale.stored(channel * cube.pixelCount() + pixel, real),
                                         cube.precision)
                   : cube.precision == Precision::Fp16
                       ? runtimeHalf(real)
                       : uint16_t(std::lround(*sample * 127.0 / 255.0)));
    }
  return buffer;
}

/// The code in nvdla_runtime's own list of formats.
static uint32_t dimgFormat(const CubeLayout &cube) {
  if (cube.precision == Precision::Int8)
    return cube.atomChannels == 8 ? 41 : 40;
  return cube.precision == Precision::Int16 ? 42 : 43;
}

void writeDimg(const Loadable &loadable, ArrayRef<uint8_t> buffer, bool asText,
               llvm::raw_ostream &out) {
  const Cube port = firstBound(loadable, loadable.outputs(), "output", "--output-prefix");
  const CubeData cube{port, {buffer, nullptr}};
  if (asText) {
    const PortScale scale = scaleOf(loadable, port);
    int64_t element = 0;
    for (float value : valuesOf(cube))
      out << text(float(scale.real(element++, value))) << ' ';
    return;
  }
  constexpr int64_t version = 0;
  out << "DIMG";
  for (int64_t field :
       {version, int64_t(dimgFormat(cube)), int64_t(cube.width), int64_t(cube.height),
        int64_t(cube.channels), cube.lineStride, cube.surfaceStride, int64_t(buffer.size())}) {
    char bytes[4];
    llvm::support::endian::write32le(bytes, uint32_t(field));
    out.write(bytes, sizeof bytes);
  }
  for (int32_t channel = 0; channel < cube.channels; ++channel)
    for (int64_t pixel = 0; pixel < cube.pixelCount(); ++pixel)
      out.write(reinterpret_cast<const char *>(cube.data()) + cube.offsetOfChannel(channel) +
                    cube.offsetOf(cube.pixelAt(pixel)),
                cube.elementBytes);
}

} // namespace dlac::nvdla::sim
