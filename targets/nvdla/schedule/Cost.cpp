#include "targets/nvdla/schedule/Cost.h"

#include "analysis/OperationCounts.h"
#include "targets/nvdla/ir/sdp/Stages.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// The memory latency that every chain of fused operations waits for once.
constexpr int64_t kStartCycles = 1200;
/// The multipliers need this long to swap weights, however few pixels they then work on.
constexpr int64_t kShortestStripe = 16;
constexpr int64_t kWinogradLanes = 4;

int64_t dramCycles(int64_t bytes, const Hardware &hardware) {
  return int64_t(double(bytes) / hardware.dramBytesPerCycle);
}

} // namespace

CostModel::CostModel(const Layer &layer, const Hardware &hardware)
    : layer_(layer), hardware_(hardware),
      perElementOperands_(llvm::count_if(layer.steps, std::mem_fn(&SdpStep::isPerElement))) {
  const HardwareConfig &config = hardware.config;
  const std::optional<StageAssignment> stages = assignStages(layer.steps, hardware);
  const auto needsYInInt8 = [](const SdpStep &step) {
    return step.lutFunction || (step.kind == SdpStep::Kind::Mul && step.tensor &&
                                step.tensor.feature->quantParams.zeroPoint != 0);
  };
  const bool usesY = layer.isInt8() ? llvm::any_of(layer.steps, needsYInInt8)
                                    : stages && (*stages)[kStageY].isUsed();
  cyclesPerAtom_ =
      double(hardware.atomLanes()) / (usesY ? config.sdpYThroughput : config.sdpXThroughput);
  if (layer.pooling)
    cyclesPerAtom_ = std::max(cyclesPerAtom_, double(hardware.atomBytes()) / config.pdpThroughput);
  if (layer.as<ResponseNorm>())
    cyclesPerAtom_ = double(hardware.atomBytes()) / config.cdpThroughput;
}

int64_t CostModel::busyCycles(int64_t headCycles, int64_t headBytes, int64_t middleAtoms,
                              int64_t outputAtoms) const {
  const int64_t atoms = perElementOperands_ * middleAtoms + outputAtoms;
  return std::max({headCycles, int64_t(cyclesPerAtom_ * double(middleAtoms)),
                   dramCycles(headBytes + atoms * hardware_.atomBytes(), hardware_)});
}

int64_t CostModel::multiplierCycles(const ConvPlan &plan, int64_t lanes, int64_t pixels) const {
  const Convolution &conv = *layer_.as<Convolution>();
  const int64_t blockLanes = hardware_.config.atomicC, stripe = std::max(pixels, kShortestStripe);
  if (plan.mode == ConvPlan::Mode::Winograd)
    return pixels / 4 * lanes / kWinogradLanes;
  if (plan.mode == ConvPlan::Mode::Image)
    return stripe * ceilDiv(conv.window2d.rows.kernel, plan.joinedRows) *
           ceilDiv(conv.window2d.columns.kernel * lanes, blockLanes);
  return stripe * conv.filter.tapCount() * ceilDiv(lanes, blockLanes);
}

int64_t CostModel::convolutionCycles(const ConvPlan &plan, const ChunkSize &largest,
                                     const WeightBytes &weights, const ConvTiles &tiles) const {
  const AxisTile &rows = tiles.rows, &columns = tiles.columns;
  const int64_t inputPixels = rows.head.input.size * columns.head.input.size;
  const int64_t middlePixels = rows.middle.input.size * columns.middle.input.size;
  const std::optional<ImageInput> &image = layer_.input.feature->pixels;
  const int64_t inputBytes =
      image ? inputPixels * image->bytes() : hardware_.featureBytes(largest.lanes, inputPixels);
  const int64_t fetchedBytes = tiles.reusesWeights ? 0 : weights.fetched;
  int64_t multiplying = multiplierCycles(plan, largest.lanes, middlePixels) *
                        ceilDiv(largest.kernels, hardware_.groupKernels());
  // With room for one group only, the multipliers wait for each fetch.
  if (banksFor(2 * weights.group, hardware_) > plan.weightBanks)
    multiplying += dramCycles(fetchedBytes, hardware_);
  const int64_t surfaces = hardware_.surfaces(largest.kernels);
  const int64_t busy = busyCycles(multiplying, inputBytes + fetchedBytes, surfaces * middlePixels,
                                  surfaces * rows.output.size * columns.output.size);
  // Rounded so that the chunks' shares add up to the price of all kernels.
  auto upTo = [&](int64_t kernel) { return busy * hardware_.surfaces(kernel) / surfaces; };
  return startUpCycles(tiles.count) + upTo(tiles.kernels.end()) - upTo(tiles.kernels.begin);
}

int64_t CostModel::streamCycles(int64_t inputAtoms, int64_t outputAtoms, int64_t tiles) const {
  return startUpCycles(tiles) +
         busyCycles(0, inputAtoms * hardware_.atomBytes(), inputAtoms, outputAtoms);
}

int64_t CostModel::startUpCycles(int64_t tiles) {
  return tiles * kStartCycles;
}

int64_t CostModel::nodeCycles(const Node &node, const Hardware &hardware) {
  const int64_t bytes = int64_t(touchedElements(node)) * hardware.elementBytes();
  const auto multiplying =
      int64_t(multiplyAdds(node) / double(hardware.config.atomicC * hardware.groupKernels()));
  return bytes == 0 ? 0 : kStartCycles + std::max(multiplying, dramCycles(bytes, hardware));
}

} // namespace dlac::nvdla::backend
