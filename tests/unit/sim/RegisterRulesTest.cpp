// Each rule of the register level: a driver that breaks it, and the nearest one that does not.
#include "tests/unit/sim/Registers.h"

namespace dlac::nvdla::sim {
namespace {

TEST(RegisterRules, AnEnabledGroupIgnoresWrites) {
  Bench bench;
  bench.write(sdpCopy(bufferA, bufferB) + startSdp);
  EXPECT_REFUSED(bench.write({{"SDP.D_CVT_SCALE", 2}}), "SDP.D_CVT_SCALE while group 0 is enabled");
  EXPECT_EQ(bench.read("SDP.D_CVT_SCALE"), 1);
}

TEST(RegisterRules, AGroupIsFreeOnlyOnceItsCompletionIsObserved) {
  for (const bool looks : {true, false}) {
    Bench bench;
    bench.write(sdpCopy(bufferA, bufferB) + startSdp);
    while (bench.device.advance()) {
    }
    if (looks)
      bench.read("SDP.S_STATUS");
    const std::string refusal = refusalOf([&] { bench.write(sdpCopy(bufferA, bufferC)); });
    EXPECT_TRUE(looks ? refusal.empty() : bool(mentions(refusal, "may still be enabled")))
        << refusal;
  }
}

TEST(RegisterRules, OnlyRegistersThatExistAreWritten) {
  for (uint32_t offset : {0x90fc, 0x9002, 0x20000, 0xf000}) {
    Bench bench;
    bench.device.write(offset, 1, bench.observed);
    EXPECT_REFUSED(bench.device.takeWarnings(), offset == 0xf000 ? "lacks CVIF" : "no register");
  }
}

TEST(RegisterRules, AChainIsEnabledBackToFront) {
  const Writes conv = conv1x1(bufferA, bufferA, bufferC);
  EXPECT_REFUSED(Bench().write(conv + enable({"CACC", "CMAC_A", "CMAC_B", "CSC", "CDMA", "SDP"})),
                 "CSC is not enabled after SDP");
  EXPECT_REFUSED(Bench().write(conv + enable({"SDP", "CACC", "CMAC_A", "CSC", "CMAC_B", "CDMA"})),
                 "CSC is not enabled after CMAC_B");
  const Writes fused = sdpCopy(bufferA, bufferB) + pdpCopy(bufferA, bufferC) +
                       Writes{{"SDP.D_FEATURE_MODE_CFG", 2}, {"PDP.D_OPERATION_MODE_CFG", 1}};
  EXPECT_REFUSED(Bench().write(fused + startSdp + enable({"PDP"})), "SDP is not enabled after PDP");
  Bench().write(fused + enable({"PDP"}) + startSdp);
}

TEST(RegisterRules, TheFirstConvolutionWaitsForTheBufferToBeCleared) {
  Bench bench;
  bench.observed = {};
  EXPECT_REFUSED(bench.write(conv1x1(bufferA, bufferA, bufferC) + startConv),
                 "S_CBUF_FLUSH_STATUS");
}

TEST(RegisterRules, ALutChangesOnlyWhileItsEngineIsIdle) {
  const Writes entry{{"SDP.S_LUT_ACCESS_CFG", 0x20000}, {"SDP.S_LUT_ACCESS_DATA", 5}};
  for (const Writes &change : {entry, Writes{{"SDP.S_LUT_LO_START", 5}}}) {
    Bench running("nv_large"), unchanged("nv_large"), idle("nv_large");
    const Writes copy = sdpCopy(bufferA, bufferB) + startSdp;
    EXPECT_REFUSED(running.write(copy + change), "the LUT of the SDP changes");
    unchanged.write(change + copy + change);
    idle.write(copy);
    idle.await("SDP_0");
    idle.write(change);
  }
}

TEST(RegisterRules, AnEngineReadsOnlyWhatWasWritten) {
  EXPECT_REFUSED(Bench().write(sdpCopy(bufferB, bufferC) + startSdp),
                 "sdp 0: src_data reads bytes that were never written, from byte 256 of the DRAM");
}

TEST(RegisterRules, TheRulesOfAnOperationHold) {
  EXPECT_REFUSED(Bench().write(sdpCopy(bufferA + 4, bufferC) + startSdp), "misaligned");
}

TEST(RegisterRules, ThePackedFlagsFollowTheCubes) {
  const Writes conv = conv1x1(bufferA, bufferA, bufferC);
  EXPECT_REFUSED(Bench().write(conv + Writes{{"CDMA.D_DAIN_MAP", 1}} + startConv),
                 "CDMA's line_packed is 1 but must be 0");
  EXPECT_REFUSED(Bench("nv_full").write(conv + inEach({"CDMA", "CSC"}, "D_WEIGHT_BYTES", 128) +
                                        Writes{{"CACC.D_DATAOUT_MAP", 1}} + startConv),
                 "CACC's line_packed is 1 but must be 0");
}

TEST(RegisterRules, OperationsOnTheSameBytesAreOrderedByAnObservedCompletion) {
  for (const auto &[from, to] :
       {std::pair(bufferB, bufferC), {bufferA, bufferB}, {bufferA + 64, bufferA}}) {
    Bench racing, waiting;
    const Writes first = sdpCopy(bufferA, bufferB) + startSdp,
                 second = pdpCopy(from, to) + startPdp;
    EXPECT_TRUE(
        mentions(refusalOf([&] { racing.write(first + second); }), "the driver does not order"));
    waiting.write(first);
    waiting.await("SDP_0");
    waiting.write(second);
  }
}

TEST(RegisterRules, AnotherEnginesCompletionOrdersNothing) {
  Bench bench;
  bench.write(sdpCopy(bufferA, bufferB) + startSdp + pdpCopy(bufferA, bufferC) + startPdp);
  bench.await("PDP_0");
  bench.dump(bufferC);
  EXPECT_REFUSED(bench.dump(bufferB),
                 "the CPU: a dump reads bytes of the DRAM at 0x80000000 that sdp 0");
}

TEST(RegisterRules, TheLineShowsOnlyWhatEveryUnmaskedInterruptWould) {
  for (const uint32_t mask : {0, 0x10}) {
    Bench bench;
    bench.write(Writes{{"GLB.S_INTR_MASK", mask}} + sdpCopy(bufferA, bufferB) + startSdp +
                pdpCopy(bufferA, bufferC) + startPdp);
    bench.device.wait(bench.observed);
    EXPECT_EQ(refusalOf([&] { bench.dump(bufferB); }).empty(), mask != 0);
  }
}

TEST(RegisterRules, ABitThatWasNeverClearedShowsNothingNew) {
  Bench bench;
  bench.write(Writes{{"GLB.S_INTR_SET", 1}} + sdpCopy(bufferA, bufferB) + startSdp);
  while (bench.device.advance()) {
  }
  bench.await("SDP_0");
  EXPECT_REFUSED(bench.dump(bufferB), "does not order");
}

TEST(RegisterRules, AFetchsEndFreesItsOperandButNotTheResult) {
  Bench bench;
  bench.write(conv1x1(bufferA, bufferA + 64, bufferC) + startConv);
  bench.await("CDMA_DAT_0");
  bench.load(bufferA, {1});
  EXPECT_REFUSED(bench.load(bufferA + 64, {1}), "conv 0 reads as weight_data");
  EXPECT_REFUSED(bench.dump(bufferC), "sdp 0 writes as dst_data");
}

TEST(RegisterRules, AnRdmaReadsFromTheMomentThatItIsEnabled) {
  Bench bench;
  bench.write(sdpCopy(bufferA, bufferB) + enable({"SDP_RDMA"}));
  bench.load(bufferA, {1});
  EXPECT_REFUSED(bench.write(enable({"SDP"})), "that the CPU writes");
}

TEST(RegisterRules, NothingIsLeftRunningAtTheEnd) {
  Bench running, stuck;
  running.write(sdpCopy(bufferA, bufferB) + startSdp);
  EXPECT_REFUSED(running.end(), "sdp 0 may still run at the end");
  stuck.write(sdpCopy(bufferA, bufferB) + enable({"SDP"}));
  EXPECT_REFUSED(stuck.end(), "SDP has group 0 enabled, and waits for SDP_RDMA");
}

} // namespace
} // namespace dlac::nvdla::sim
