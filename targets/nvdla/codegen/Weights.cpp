#include "targets/nvdla/codegen/Weights.h"

#include "targets/nvdla/schedule/ConvBuffer.h"

#include <llvm/Support/Endian.h>

namespace dlac::nvdla::backend {
namespace {

using Mode = ConvPlan::Mode;

/// A kernel is `taps` rows of `depth` weights. The order within a group of kernels is: block of the
/// depth, set of taps, kernel, tap in the set, weight in the block.
struct Order {
  int64_t taps = 0, depth = 0, block = 0, tapsPerSet = 1;
};

Order orderOf(const Convolution &conv, int64_t lanes, const Hardware &hardware) {
  const int64_t block = hardware.config.atomicC;
  if (conv.plan.mode == Mode::Winograd)
    return {16, lanes, 4, 16};
  if (conv.plan.mode == Mode::Image)
    return {conv.window2d.rows.kernel, conv.window2d.columns.kernel * lanes, block,
            conv.plan.joinedRows};
  return {tapsIn(conv, conv.plan.mode), lanes, block};
}

/// The weights of one kernel as [column][row][lane of an atom].
void gatherStacked(const Convolution &conv, int64_t kernel, Span atom, float *weights,
                   std::vector<float> &scratch) {
  const int64_t rows = conv.window2d.rows.kernel, columns = conv.window2d.columns.kernel;
  scratch.resize(rows * columns * atom.size);
  conv.filter.gather(kernel, atom, scratch.data());
  for (int64_t i = 0; i < rows * columns; ++i)
    std::copy_n(&scratch[(i % rows * columns + i / rows) * atom.size], atom.size,
                weights + i * atom.size);
}

/// Three rows of `count` values, `step` apart, become four: the matrix G of F(2, 3).
void widen(const float *from, float *to, int64_t step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const float a = from[i], b = from[step + i], c = from[2 * step + i];
    to[i] = a;
    to[step + i] = (a + b + c) / 2;
    to[2 * step + i] = (a - b + c) / 2;
    to[3 * step + i] = c;
  }
}

/// The 3x3 taps g of one kernel become the 4x4 taps G g G^T, in place.
void transformForWinograd(float *weights, int64_t lanes, std::vector<float> &scratch) {
  scratch.resize(12 * lanes);
  for (int64_t row = 0; row < 3; ++row)
    widen(weights + 3 * row * lanes, scratch.data() + 4 * row * lanes, lanes, lanes);
  widen(scratch.data(), weights, 4 * lanes, 4 * lanes);
}

void reorder(const std::vector<float> &byKernel, const Order &order, std::vector<float> &ordered) {
  const int64_t kernels = int64_t(byKernel.size()) / (order.taps * order.depth);
  ordered.resize(byKernel.size());
  float *next = ordered.data();
  for (int64_t first = 0; first < order.depth; first += order.block)
    for (int64_t set = 0; set < order.taps; set += order.tapsPerSet)
      for (int64_t k = 0; k < kernels; ++k)
        for (int64_t tap = set; tap < std::min(set + order.tapsPerSet, order.taps); ++tap)
          next = std::copy_n(&byKernel[(k * order.taps + tap) * order.depth + first],
                             std::min(order.block, order.depth - first), next);
}

/// Drops the zeros of a group, which starts at this element of the mask.
void appendCompressed(const Bytes &group, int64_t firstElement, int64_t elementBytes,
                      PackedWeights &packed) {
  const size_t sizeBefore = packed.values.size();
  const int64_t count = int64_t(group.size()) / elementBytes;
  packed.mask.resize(ceilDiv(firstElement + count, 8));
  for (int64_t i = 0; i < count; ++i) {
    const uint8_t *element = &group[i * elementBytes];
    // An operation that has no weights at all never completes, so a group keeps at least one.
    const bool isLastChance = i + 1 == count && packed.values.size() == sizeBefore;
    if (element[0] == 0 && element[elementBytes - 1] == 0 && !isLastChance)
      continue;
    packed.values.insert(packed.values.end(), element, element + elementBytes);
    packed.mask[(firstElement + i) / 8] |= 1 << (firstElement + i) % 8;
  }
  packed.groupSizes.resize(packed.groupSizes.size() + 4);
  llvm::support::endian::write32le(&packed.groupSizes.back() - 3,
                                   packed.values.size() - sizeBefore);
}

} // namespace

PackedWeights packWeights(const Convolution &conv, Span kernels, Span lanes,
                          const Hardware &hardware) {
  const Order order = orderOf(conv, lanes.size, hardware);
  const int64_t perKernel = order.taps * order.depth, entryBytes = hardware.config.entryBytes;
  PackedWeights packed;
  if (!conv.plan.compressed)
    packed.values.reserve(roundUp(kernels.size * perKernel * hardware.elementBytes(), entryBytes));
  std::vector<float> byKernel, ordered;
  Bytes group;
  for (int64_t first = 0; first < kernels.size; first += hardware.groupKernels()) {
    const int64_t count = std::min(hardware.groupKernels(), kernels.size - first);
    byKernel.resize(count * perKernel);
    for (int64_t k = 0; k < count; ++k) {
      if (conv.plan.mode == Mode::StackedRows)
        gatherStacked(conv, kernels.begin + first + k, {lanes.begin, hardware.atomLanes()},
                      &byKernel[k * perKernel], ordered);
      else
        conv.filter.gather(kernels.begin + first + k, lanes, &byKernel[k * perKernel]);
      if (conv.plan.mode == Mode::Winograd)
        transformForWinograd(&byKernel[k * perKernel], lanes.size, ordered);
    }
    reorder(byKernel, order, ordered);
    group.clear();
    const auto append = hardware.precision == Precision::Int8 ? appendInt8s : appendHalves;
    append(ordered, conv.plan.compressed ? group : packed.values);
    if (conv.plan.compressed)
      appendCompressed(group, first * perKernel, hardware.elementBytes(), packed);
  }
  for (Bytes *bytes : {&packed.values, &packed.mask, &packed.groupSizes})
    bytes->resize(roundUp(int64_t(bytes->size()), entryBytes));
  return packed;
}

} // namespace dlac::nvdla::backend
