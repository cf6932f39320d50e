#include "targets/nvdla/schedule/ConvBuffer.h"

#include <bit>

namespace dlac::nvdla::backend {
namespace {

/// Weights are fetched in whole entries, so their banks need this much to spare.
constexpr int64_t kSpareWeightBytes = 128;
constexpr int64_t kWinogradTaps = 16;

} // namespace

int64_t kernelUnit(const Convolution &conv, const Hardware &hardware) {
  const int64_t aligned = limit::kWeightAlignmentBytes / hardware.atomBytes();
  return std::max(
      {hardware.groupKernels(), hardware.atomLanes(), conv.computedWeights ? aligned : 1});
}

std::vector<Span> kernelChunks(const Convolution &conv, const ConvPlan &plan,
                               const Hardware &hardware) {
  const int64_t unit = kernelUnit(conv, hardware);
  return evenSpans(conv.filter.kernelCount(), plan.kernels, std::min(unit, plan.kernels));
}

int64_t tapsIn(const Convolution &conv, ConvPlan::Mode mode) {
  if (mode == ConvPlan::Mode::StackedRows)
    return conv.window2d.columns.kernel;
  return mode == ConvPlan::Mode::Winograd ? kWinogradTaps : conv.filter.tapCount();
}

Span lanesRead(const Layer &layer, const Connectivity &connectivity, Span kernels,
               ConvPlan::Mode mode, const Hardware &hardware) {
  if (mode == ConvPlan::Mode::Image)
    return {0, layer.input.feature->pixels->components};
  const Span lanes = connectivity.lanesOf(kernels, hardware.atomLanes());
  const int64_t whole = roundUp(lanes.size, hardware.atomLanes());
  if (mode == ConvPlan::Mode::StackedRows)
    return {lanes.begin, whole * layer.as<Convolution>()->window2d.rows.kernel};
  return mode == ConvPlan::Mode::Winograd ? Span{lanes.begin, whole} : lanes;
}

int64_t entriesPerSlice(const ReceptiveField &columns, int64_t lanes, ConvPlan::Mode mode,
                        const Hardware &hardware) {
  const int64_t entryBytes = hardware.config.entryBytes, atoms = hardware.surfaces(lanes);
  if (mode == ConvPlan::Mode::Image)
    return ceilDiv(columns.paddedSize() * lanes * hardware.elementBytes(), entryBytes);
  if (mode == ConvPlan::Mode::Winograd)
    return columns.paddedSize() / kWinogradBlock * atoms;
  // The atoms that are left over share entries among neighbouring pixels, in powers of two.
  const int64_t entryAtoms = entryBytes / hardware.atomBytes(), left = atoms % entryAtoms;
  const int64_t width = columns.input.size;
  return atoms / entryAtoms * width +
         (left == 0 ? 0 : ceilDiv(width, entryAtoms / int64_t(std::bit_ceil(uint64_t(left)))));
}

ChunkSize largestChunk(const Layer &layer, const Connectivity &connectivity, ArrayRef<Span> chunks,
                       ConvPlan::Mode mode, const Hardware &hardware) {
  ChunkSize size;
  for (const Span kernels : chunks) {
    size.kernels = std::max(size.kernels, kernels.size);
    size.lanes = std::max(size.lanes, lanesRead(layer, connectivity, kernels, mode, hardware).size);
    size.connections = std::max(size.connections, connectivity.connections(kernels));
    for (int64_t k = kernels.begin; k < kernels.end(); k += hardware.groupKernels()) {
      const Span group{k, std::min(hardware.groupKernels(), kernels.end() - k)};
      size.groupConnections = std::max(size.groupConnections, connectivity.connections(group));
    }
  }
  return size;
}

WeightBytes weightBytes(const Convolution &conv, const ConvPlan &plan, const ChunkSize &size,
                        const Hardware &hardware) {
  const bool isWinograd = plan.mode == ConvPlan::Mode::Winograd;
  const int64_t taps = isWinograd ? kWinogradTaps : conv.filter.tapCount();
  const int64_t perKernel = size.lanes * tapsIn(conv, plan.mode), element = hardware.elementBytes();
  const int64_t kernel = perKernel * element;
  const int64_t groupKernels = std::min(size.kernels, hardware.groupKernels());
  if (!plan.compressed)
    return {kernel, groupKernels * kernel, size.kernels * kernel, size.kernels * kernel};
  const int64_t maskRoom = hardware.config.bankBytes() - kSpareWeightBytes;
  const int64_t mask = size.kernels * perKernel / 8;
  const int64_t chunk = (size.connections * taps + ceilDiv(size.kernels, groupKernels)) * element;
  const double share = isWinograd ? 1 : conv.nonZeroShare;
  return {kernel,
          (size.groupConnections * taps + 1) * element,
          chunk,
          int64_t(double(chunk) * share) + mask + 2 * kSpareWeightBytes,
          groupKernels * perKernel / 8 < maskRoom,
          mask < maskRoom};
}

int64_t banksFor(int64_t bytes, const Hardware &hardware) {
  return ceilDiv(bytes + kSpareWeightBytes, hardware.config.bankBytes());
}

} // namespace dlac::nvdla::backend
