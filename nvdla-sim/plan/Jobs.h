// Operations as the engines see them: checked, with addresses resolved and defaults applied.
// An engine may rely on every size being positive and every code being known.
#pragma once

#include "nvdla-sim/memory/Cube.h"

#include <optional>

namespace dlac::nvdla::sim {

struct ConvJob {
  enum class Mode { Direct, Image, Winograd };

  ConvOp op;
  Mode mode = Mode::Direct;
  Precision precision = Precision::Fp16; ///< In which it multiplies.
  Shape input, output;

  /// Feature data; or an image's first plane, with a whole pixel as its atom.
  Cube source;
  std::optional<Cube> secondPlane;

  /// Weights lie by group of kernels, then step, then kernel, then lane.
  std::vector<int> stepLanes;
  int groupKernels = 0;
  DmaExtent weights;
  std::optional<DmaExtent> mask; ///< With compression.

  /// The convolution buffer still holds them from the convolution before.
  bool reusesData = false, reusesWeights = false;

  int64_t kernelElements() const {
    return int64_t(op.kernelWidthCsc) * op.kernelHeightCsc * op.kernelChannelCsc;
  }
};

/// One of the SDP's three stages.
struct SdpStageJob : SdpStage {
  bool isY = false, hasPrelu = false;
  bool aluIsInMemory = false, multiplierIsInMemory = false; ///< If both are, they come in pairs.
  std::optional<Cube> operands;                             ///< Per channel, the cube is 1x1.

  bool usesAlu() const { return type == StageType::Alu || type == StageType::Both; }
  bool usesMultiplier() const { return type == StageType::Mul || type == StageType::Both; }
};

struct SdpJob {
  Precision sourcePrecision = Precision::Fp16;
  std::optional<Cube> source;      ///< Absent behind a convolution.
  CubeLayout result;               ///< Packed.
  std::optional<Cube> destination; ///< Absent before a PDP, and when Y only compares.
  std::vector<SdpStageJob> stages; ///< Those that are enabled.
  std::shared_ptr<const Lut> lut;
  Converter outCvt;
};

struct PdpJob {
  PdpOp op;
  Cube source; ///< Behind an SDP it has no place.
  Cube destination;
  /// Of the window's width and height: 65536ths, or fp17 bits.
  std::array<uint32_t, 2> reciprocals{};
};

struct CdpJob {
  CdpOp op;
  Cube source, destination;
  std::shared_ptr<const Lut> lut;
};

/// A planar cube has one channel to an atom, and whole 32-byte pieces to a line.
struct RubikJob {
  RubikOp op;
  Cube source, destination;
};

struct BdmaJob {
  struct Transfer {
    DmaExtent from, to;
  };
  std::vector<Transfer> transfers;
};

struct EmuJob {
  EmuOp op;
  Cube source, destination;
};

/// The first six are in the order of `Engine`.
using Job = std::variant<BdmaJob, ConvJob, SdpJob, PdpJob, CdpJob, RubikJob, EmuJob>;

} // namespace dlac::nvdla::sim
