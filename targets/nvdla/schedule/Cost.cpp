#include "targets/nvdla/schedule/Cost.h"

#include "targets/nvdla/ir/sdp/Stages.h"
#include "targets/nvdla/schedule/Tiling.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {

TailCost::TailCost(const Layer &layer, const Hardware &hardware)
    : atomBytes(hardware.atomBytes()),
      operandBytesPerAtom(atomBytes *
                          llvm::count_if(layer.steps, std::mem_fn(&SdpStep::isPerElement))) {
  const HardwareConfig &config = hardware.config;
  const std::optional<StageAssignment> stages = assignStages(layer.steps, hardware);
  const auto needsYInInt8 = [](const SdpStep &step) {
    return step.lutFunction || (step.kind == SdpStep::Kind::Mul && step.tensor &&
                                step.tensor.feature->quantParams.zeroPoint != 0);
  };
  const bool usesY = layer.isInt8() ? llvm::any_of(layer.steps, needsYInInt8)
                                    : stages && (*stages)[kStageY].isUsed();
  cyclesPerAtom =
      double(hardware.atomLanes()) / (usesY ? config.sdpYThroughput : config.sdpXThroughput);
  if (layer.pooling)
    cyclesPerAtom = std::max(cyclesPerAtom, double(atomBytes) / config.pdpThroughput);
  if (layer.as<ResponseNorm>())
    cyclesPerAtom = double(atomBytes) / config.cdpThroughput;
}

Work TailCost::work(int64_t middleAtoms, int64_t outputAtoms) const {
  return {int64_t(cyclesPerAtom * double(middleAtoms)),
          operandBytesPerAtom * middleAtoms + atomBytes * outputAtoms};
}

int64_t estimateCycles(const Layer &layer, const Hardware &target) {
  const Hardware hardware = hardwareOf(layer, target);
  if (const auto *conv = layer.as<Convolution>())
    return conv->plan.cycles;
  if (layer.as<InPlace>() || layer.as<HostSoftmax>())
    return 0;
  const TailCost tail(layer, hardware);
  const int64_t surfaces = hardware.surfaces(layer.output.channels.size);
  auto cyclesOf = [&](int64_t inputPixels, int64_t outputPixels) {
    Work work = tail.work(surfaces * inputPixels, surfaces * outputPixels);
    work.dramBytes += surfaces * inputPixels * hardware.atomBytes();
    return hardware.cycles(work);
  };
  if (!layer.pooling)
    return cyclesOf(layer.output.pixels(), layer.output.pixels());
  const ConvPlan tiles = streamTiles(layer);
  const std::vector<AxisTile> columnTiles = tileColumns(layer, tiles);
  int64_t cycles = 0;
  for (const AxisTile &rows : tileRows(layer, tiles))
    for (const AxisTile &columns : columnTiles)
      cycles += cyclesOf(rows.middle.input.size * columns.middle.input.size,
                         rows.output.size * columns.output.size);
  return cycles;
}

} // namespace dlac::nvdla::backend
