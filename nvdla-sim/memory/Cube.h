// Where data lies in simulated memory.
#pragma once

#include "loadable/Loadable.h"
#include "support/Math.h"

#include <cstring>

namespace dlac::nvdla::sim {

constexpr int bytesOf(Precision precision) {
  return precision == Precision::Int8 ? 1 : 2;
}

struct MemoryOffset {
  uint16_t memory = 0;
  int64_t offset = 0;

  bool operator==(const MemoryOffset &) const = default;
};

/// The bytes that a DMA transfer touches: equal runs, repeated along three axes.
struct DmaExtent {
  struct Axis {
    int64_t count = 1, strideBytes = 0;

    bool operator==(const Axis &) const = default;
  };

  MemoryOffset start;
  int64_t runBytes = 0;
  std::array<Axis, 3> axes{}; ///< Innermost first.

  bool operator==(const DmaExtent &) const = default;

  int64_t runCount() const { return axes[0].count * axes[1].count * axes[2].count; }
  int64_t movedBytes() const { return runCount() * runBytes; }
  /// From the first byte to the last.
  int64_t extentBytes() const;
  /// The same bytes in the same order, with touching runs joined.
  DmaExtent joined() const;

  /// Calls `visit` with each run's offset from `start`.
  void forEachRun(auto visit) const {
    for (int64_t k = 0; k < axes[2].count; ++k)
      for (int64_t j = 0; j < axes[1].count; ++j)
        for (int64_t i = 0; i < axes[0].count; ++i)
          visit(k * axes[2].strideBytes + j * axes[1].strideBytes + i * axes[0].strideBytes);
  }
};

struct Pixel {
  int32_t image = 0, y = 0, x = 0;
};

struct Shape {
  int32_t width = 1, height = 1, channels = 1, batch = 1;

  bool operator==(const Shape &) const = default;

  int64_t pixelCount() const { return int64_t(width) * height * batch; }
  Pixel pixelAt(int64_t index) const {
    return {int32_t(index / width / height), int32_t(index / width % height),
            int32_t(index % width)};
  }
};

/// Channels lie in atoms, and the atoms of one range of channels form a surface.
struct CubeLayout : Shape {
  Precision precision = Precision::Int8;
  int32_t atomChannels = 1;
  int32_t elementBytes = 1; ///< Of a pair, in an SDP operand that has two components.
  int64_t pixelStride = 0, lineStride = 0, surfaceStride = 0, batchStride = 0;

  /// With no gap anywhere.
  static CubeLayout packed(Shape shape, Precision precision, int atomChannels, int components = 1);

  int64_t atomBytes() const { return int64_t(atomChannels) * elementBytes; }
  int32_t surfaceCount() const { return ceilDiv(channels, atomChannels); }
  int32_t paddedChannels() const { return surfaceCount() * atomChannels; }
  int64_t packedBytes() const { return pixelCount() * paddedChannels() * elementBytes; }

  int64_t offsetOf(Pixel pixel) const {
    return pixel.image * batchStride + pixel.y * lineStride + pixel.x * pixelStride;
  }
  int64_t offsetOfChannel(int32_t channel) const {
    return channel / atomChannels * surfaceStride + channel % atomChannels * elementBytes;
  }
  DmaExtent extentAt(MemoryOffset start) const;
};

struct Cube : CubeLayout {
  MemoryOffset start;

  DmaExtent extent() const { return extentAt(start); }
};

/// A cube's layout with its bytes.
struct CubeData : CubeLayout {
  SharedBytes bytes;

  const uint8_t *data() const { return bytes.view().data(); }
};

/// An element as 16 bits: int8 is sign-extended.
inline uint16_t loadElement(const uint8_t *from, Precision precision) {
  return precision == Precision::Int8 ? int8_t(from[0]) : from[0] | from[1] << 8;
}

inline void storeElement(uint8_t *to, Precision precision, uint16_t element) {
  to[0] = uint8_t(element);
  if (precision != Precision::Int8)
    to[1] = element >> 8;
}

/// Counts are small, so copies of a fixed size beat a call to memcpy.
inline void loadElements(const uint8_t *__restrict from, Precision precision, size_t count,
                         uint16_t *__restrict elements) {
  constexpr size_t piece = 16;
  const int bytes = bytesOf(precision);
  for (; count >= piece; count -= piece, from += piece * bytes, elements += piece)
    if (precision != Precision::Int8)
      std::memcpy(elements, from, piece * sizeof *elements);
    else
      std::copy_n(reinterpret_cast<const int8_t *>(from), piece, elements);
  for (size_t i = 0; i < count; ++i)
    elements[i] = loadElement(from + i * bytes, precision);
}

void storeElements(uint8_t *to, Precision precision, size_t count, const uint16_t *elements);

/// The elements as numbers, in NCHW order.
std::vector<float> valuesOf(const CubeData &cube);

} // namespace dlac::nvdla::sim
