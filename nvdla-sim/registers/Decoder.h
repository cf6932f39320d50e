// Turns what the blocks of a chain hold into the operations that the rules and the engines know.
// It reads a field only where the hardware uses it, since the others may hold anything.
#pragma once

#include "nvdla-sim/plan/rules/Checker.h"
#include "nvdla-sim/registers/BlockRegisters.h"
#include "nvdla-sim/registers/Bus.h"

namespace dlac::nvdla::sim {

class Decoder {
public:
  /// It appends to the context's addresses and fills in the operation's details.
  Decoder(const Bus &bus, TaskContext &context, PlannedOperation &operation)
      : bus_(bus), context_(context), operation_(operation) {}

  const HardwareConfig &config() const { return context_.config; }
  RegisterDetails &details() const { return operation_.details; }
  Checker checker() const { return {context_, operation_, 0}; }

  /// A cube at the address in two registers, such as "D_SRC_BASE_ADDR_LOW" and its "HIGH".
  DataCube cubeAt(const Registers &registers, StringRef lowName, bool isInDram) const;
  /// The same, with the strides, for registers named `prefix`_BASE_ADDR_LOW and so on.
  DataCube stridedCube(const Registers &registers, StringRef prefix, bool isInDram) const;

  /// Fails unless two blocks hold the same in those bits of their registers of that name.
  void requireSame(const Registers &a, const Registers &b, StringRef name,
                   uint32_t bits = UINT32_MAX) const;
  /// Fails unless a block's own copy of a setting is what another block works with.
  void requireSame(const Registers &registers, StringRef field, int64_t value,
                   const Registers &other, int64_t expected) const;
  /// Fails if it is on in fp16.
  void requireNansKept(const Registers &registers, bool flushes, Precision precision) const;

private:
  const Bus &bus_;
  TaskContext &context_;
  PlannedOperation &operation_;
};

inline void setShape(DataCube &cube, uint32_t width, uint32_t height, uint32_t channels) {
  cube.width = width;
  cube.height = height;
  cube.channel = channels;
}

struct ConvRegisters {
  const Registers &cdma, &csc, &cmacA, &cmacB, &cacc;
};

ConvOp decodeConv(const ConvRegisters &blocks, const Decoder &decoder);

bool sdpReadsOnTheFly(const Registers &sdp);
bool sdpFeedsPdp(const Registers &sdp);
bool sdpNeedsRdma(const Registers &sdp);
/// Whether the SDP's RDMA has anything to fetch. If not, it is done at once.
bool sdpRdmaFetches(const Registers &rdma, const HardwareConfig &config);
/// `rdma` and `feeder` are null where there is none. It names LUT 0 if it uses one.
SdpOp decodeSdp(const Registers &sdp, const Registers *rdma, const ConvOp *feeder,
                const Decoder &decoder);

bool pdpReadsOnTheFly(const Registers &pdp);
PdpOp decodePdp(const Registers &pdp, const Registers *rdma, const Decoder &decoder);
CdpOp decodeCdp(const Registers &cdp, const Registers &rdma, const Decoder &decoder);
/// Of the SDP or the CDP.
Lut decodeLut(const BlockRegisters &block);

RubikOp decodeRubik(const Registers &rubik, const Decoder &decoder);
/// From the registers as they were when each transfer was queued.
BdmaOp decodeBdma(ArrayRef<Registers> transfers, const Decoder &decoder);

} // namespace dlac::nvdla::sim
