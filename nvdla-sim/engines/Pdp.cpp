// The planar data processor: pooling. Splitting a wide cube changes no result.
#include "nvdla-sim/engines/StreamEngines.h"
#include "nvdla-sim/math/Float.h"
#include "nvdla-sim/math/Integer.h"

namespace dlac::nvdla::sim {
namespace {

/// The channels that are pooled side by side. Every atom is a multiple of it.
constexpr int laneCount = 8;

/// A way of pooling reduces each row of a window, then the rows. `padded` accounts for `count`
/// missing elements, `times` over.
struct NoPadding {
  static auto padded(auto value, int, int) { return value; }
};

struct IntegerExtreme : NoPadding {
  bool isMax;

  static int16_t load(uint16_t element) { return int16_t(element); }
  int16_t combine(int16_t a, int16_t b) const { return isMax ? std::max(a, b) : std::min(a, b); }
  static uint16_t finish(int16_t value) { return value; }
};

/// Compares the bits, so that infinity comes out as it went in.
struct HalfExtreme : NoPadding {
  bool isMax;

  static int16_t load(uint16_t element) { return int16_t(element); }
  int16_t combine(int16_t a, int16_t b) const {
    auto rank = [](int16_t x) { return int16_t(x ^ ((x >> 15) & 0x7fff)); };
    const int16_t extreme = (rank(a) > rank(b)) == isMax ? a : b;
    return (a & 0x7fff) > 0x7c00 ? a : (b & 0x7fff) > 0x7c00 ? b : extreme;
  }
  static uint16_t finish(int16_t value) { return value; }
};

struct IntegerAverage {
  const PdpOp &op;
  int64_t perColumn, perRow;

  static int64_t load(uint16_t element) { return int16_t(element); }
  static int64_t combine(int64_t a, int64_t b) { return a + b; }
  int64_t padded(int64_t sum, int count, int times) const {
    return count == 0 ? sum : sum + int64_t(op.paddingValue[count - 1]) * times;
  }
  uint16_t finish(int64_t sum) const {
    return shiftRight(shiftRight(sum * perColumn, 16) * perRow, 16);
  }
};

struct HalfAverage : NoPadding {
  float perColumn, perRow;

  static float load(uint16_t element) { return fromHalf(element, fp17Max); }
  static float combine(float a, float b) { return add17(a, b); }
  uint16_t finish(float sum) const {
    return toHalf(multiply17(multiply17(sum, perColumn), perRow));
  }
};

/// fp17 has a sign, 6 bits of exponent and 10 of fraction, and no subnormals.
float fromFp17(uint32_t bits) {
  const uint32_t sign = bits >> 16 << 31, magnitude = bits & 0xffff;
  return floatOf(magnitude < 1 << 10 ? sign : sign | (magnitude + ((127 - 31) << 10)) << 13);
}

struct WindowRange {
  int32_t first, end;
};

/// The part of a window that lies in the input.
WindowRange windowAt(int32_t output, int stride, int pad, int kernel, int32_t inputSize) {
  const int32_t first = output * stride - pad;
  return {std::max(first, 0), std::min(first + kernel, inputSize)};
}

template <class Pooling>
void poolWindow(const Pooling &pooling, const PdpOp &op, const CubeData &source, int32_t channel,
                WindowRange rows, WindowRange columns, uint16_t *results) {
  using Lanes = std::array<decltype(pooling.load(0)), laneCount>;
  const uint8_t *surface = source.data() + source.offsetOfChannel(channel);
  const int width = op.poolWidth + 1, height = op.poolHeight + 1;
  Lanes total{}, row{};
  for (int32_t y = rows.first; y < rows.end; ++y) {
    for (int32_t x = columns.first; x < columns.end; ++x) {
      uint16_t elements[laneCount];
      loadElements(surface + source.offsetOf({0, y, x}), source.precision, laneCount, elements);
      for (int i = 0; i < laneCount; ++i)
        row[i] = x == columns.first ? pooling.load(elements[i])
                                    : pooling.combine(row[i], pooling.load(elements[i]));
    }
    // The new row is the first operand, which decides between NaNs and between zeros.
    for (int i = 0; i < laneCount; ++i) {
      row[i] = pooling.padded(row[i], width - (columns.end - columns.first), 1);
      total[i] = y == rows.first ? row[i] : pooling.combine(row[i], total[i]);
    }
  }
  for (int i = 0; i < laneCount; ++i)
    results[i] = pooling.finish(pooling.padded(total[i], height - (rows.end - rows.first), width));
}

template <class Pooling>
CubeData pool(const Pooling &pooling, const PdpJob &job, const CubeData &source,
              const EngineContext &context) {
  const PdpOp &op = job.op;
  const CubeLayout layout = packedLike(job.destination);
  std::vector<uint8_t> result(layout.packedBytes());
  const int workers = context.workersFor(source.packedBytes() * 2);
  forEachInParallel(workers, layout.paddedChannels() / laneCount, [&](int, int64_t item) {
    const int32_t channel = item * laneCount;
    uint8_t *surface = result.data() + layout.offsetOfChannel(channel);
    for (int32_t y = 0; y < layout.height; ++y)
      for (int32_t x = 0; x < layout.width; ++x) {
        uint16_t results[laneCount];
        poolWindow(pooling, op, source, channel,
                   windowAt(y, op.strideY, op.padTop, op.poolHeight + 1, source.height),
                   windowAt(x, op.strideX, op.padLeft, op.poolWidth + 1, source.width), results);
        storeElements(surface + layout.offsetOf({0, y, x}), layout.precision, laneCount, results);
      }
  });
  return {layout, std::move(result)};
}

} // namespace

CubeData runPdp(const PdpJob &job, const CubeData &source, const EngineContext &context) {
  const PdpOp &op = job.op;
  const bool isMax = op.poolMode == PoolMode::Max, isAverage = op.poolMode == PoolMode::Average;
  const auto [perColumn, perRow] = job.reciprocals;
  if (op.precision != Precision::Fp16)
    return isAverage ? pool(IntegerAverage{op, perColumn, perRow}, job, source, context)
                     : pool(IntegerExtreme{{}, isMax}, job, source, context);
  if (!isAverage)
    return pool(HalfExtreme{{}, isMax}, job, source, context);
  return pool(HalfAverage{{}, fromFp17(perColumn), fromFp17(perRow)}, job, source, context);
}

} // namespace dlac::nvdla::sim
