// Small valid loadables, and ways to see what the simulator says of them.
#pragma once

#include "benchmarks/sim/layers/Operations.h"
#include "nvdla-sim/Simulator.h"

#include <gtest/gtest.h>

namespace dlac::nvdla::sim {

using namespace layers;

inline constexpr Window same3x3{8, 3, 1, 1, 1};

/// Appends the convolution and an SDP that writes a new output.
inline void addConv(Draft &draft, const ConvOp &conv) {
  SdpOp sdp = sdpBehind(conv);
  sdp.dst = draft.output(draft.layOut(extentOf(conv.dst), conv.outPrecision), conv.outPrecision,
                         conv.batch);
  sdp.batchStride = conv.batch > 1 ? sdp.dst.size : 0;
  draft.addLayer({{conv}, {sdp}});
}

inline void addCopy(Draft &draft, const DataCube &from, const DataCube &to,
                    Precision precision = Precision::Fp16) {
  SdpOp sdp = plainSdp(from, precision);
  sdp.dst = to;
  draft.addLayer({{sdp}});
}

/// 3x3 from 32x8x8 to the same.
inline Draft convDraft(Precision precision = Precision::Fp16, const HardwareConfig &config = {}) {
  Draft draft(1, config);
  addConv(draft, directConv(draft, {precision, same3x3, same3x3, 32, 32}));
  return draft;
}

inline Draft winogradDraft(int side = 8) {
  Draft draft;
  addConv(draft, winogradConv(draft, {Precision::Fp16, {side, 3}, {side, 3}, 16, 16}));
  return draft;
}

/// The message with which `body` is refused; empty if it is not.
inline std::string refusalOf(const std::function<void()> &body) {
  try {
    body();
    return "";
  } catch (const Error &error) {
    return error.what();
  }
}

inline testing::AssertionResult mentions(const std::string &message, const std::string &words) {
  if (message.find(words) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << words << "' is not in: " << message;
}

/// The instruction sets that are held to the scalar oracle.
inline std::vector<InstructionSet> vectorInstructionSets() {
  std::vector<InstructionSet> sets{InstructionSet::Portable, InstructionSet::Avx2,
                                   InstructionSet::Avx512};
  std::erase_if(sets, [](InstructionSet set) { return !isAvailable(set); });
  return sets;
}

} // namespace dlac::nvdla::sim
