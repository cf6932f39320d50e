// The engines that turn one cube into another. Each returns its result packed.
#pragma once

#include "nvdla-sim/engines/EngineContext.h"
#include "nvdla-sim/plan/Jobs.h"

namespace dlac::nvdla::sim {

CubeData runPdp(const PdpJob &job, const CubeData &source, const EngineContext &context);
CubeData runCdp(const CdpJob &job, const CubeData &source, const EngineContext &context);
CubeData runRubik(const RubikJob &job, const CubeData &source);

/// The runtime writes only the elements of the cube, so `previous` supplies the other lanes.
CubeData runEmu(const EmuJob &job, const CubeData &source, std::vector<uint8_t> previous);

inline CubeLayout packedLike(const CubeLayout &cube) {
  return CubeLayout::packed(cube, cube.precision, cube.atomChannels);
}

} // namespace dlac::nvdla::sim
