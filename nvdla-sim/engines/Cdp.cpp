// The cross-channel data processor: x * LUT(sum of squares over a window of channels).
#include "nvdla-sim/engines/StreamEngines.h"
#include "nvdla-sim/math/Float.h"
#include "nvdla-sim/math/Integer.h"
#include "nvdla-sim/math/LookupTable.h"

namespace dlac::nvdla::sim {
namespace {

/// The widest window reaches this far past the first and the last channel, where it finds zeros.
constexpr int margin = 4;

struct HalfArithmetic {
  const CdpJob &job;

  static float load(uint16_t element) { return fromHalf(element, fp17Max); }

  uint16_t compute(const float *x) const {
    auto square = [&](int i) { return multiply32(x[i], x[i]); };
    float sum = *x;
    if (!job.op.bypassSqsum) {
      sum = add32(add32(square(-1), square(1)), square(0));
      for (int i = 2; i <= job.op.localSize / 2; ++i)
        sum = add32(sum, add32(square(-i), square(i)));
    }
    const float factor = lookUpInCdp(*job.lut, sum);
    return toHalf(job.op.bypassOutMul ? firstNanOr(*x, *x, factor) : multiply17(*x, factor));
  }
};

struct IntegerArithmetic {
  explicit IntegerArithmetic(const CdpJob &job)
      : job(job), bits(8 * bytesOf(job.op.inPrecision)), in(job.op.inCvt), out(job.op.outCvt) {
    in.offset = signExtend(in.offset, bits);
    out.offset = signExtend(out.offset, bits == 8 ? 25 : 32);
  }

  int64_t load(uint16_t element) const { return convert(int16_t(element), in, bits + 1); }

  uint16_t compute(const int64_t *x) const {
    const int reach = job.op.localSize / 2;
    int64_t sum = job.op.bypassSqsum ? *x : 0;
    for (int i = -reach; !job.op.bypassSqsum && i <= reach; ++i)
      sum += x[i] * x[i];
    const int64_t factor = lookUpInCdp(*job.lut, sum);
    return convert(job.op.bypassOutMul ? factor : *x * factor, out, bits);
  }

  const CdpJob &job;
  int bits;
  Converter in, out;
};

template <class Arithmetic>
CubeData normalize(const Arithmetic &arithmetic, const CubeData &source,
                   const EngineContext &context) {
  constexpr int64_t cyclesPerElement = 100;
  const CubeLayout layout = packedLike(source);
  std::vector<uint8_t> result(layout.packedBytes());
  const int workers = context.workersFor(layout.pixelCount() * layout.channels * cyclesPerElement);
  forEachInParallel(workers, layout.height, [&](int, int64_t y) {
    std::vector<decltype(arithmetic.load(0))> values(layout.paddedChannels() + 2 * margin);
    for (Pixel at{0, int32_t(y), 0}; at.x < layout.width; ++at.x) {
      for (int32_t c = 0; c < layout.channels; ++c)
        values[margin + c] = arithmetic.load(loadElement(
            source.data() + source.offsetOf(at) + source.offsetOfChannel(c), source.precision));
      for (int32_t c = 0; c < layout.paddedChannels(); ++c)
        storeElement(&result[layout.offsetOf(at) + layout.offsetOfChannel(c)], layout.precision,
                     arithmetic.compute(&values[margin + c]));
    }
  });
  return {layout, std::move(result)};
}

} // namespace

CubeData runCdp(const CdpJob &job, const CubeData &source, const EngineContext &context) {
  if (job.op.inPrecision == Precision::Fp16)
    return normalize(HalfArithmetic{job}, source, context);
  return normalize(IntegerArithmetic(job), source, context);
}

} // namespace dlac::nvdla::sim
