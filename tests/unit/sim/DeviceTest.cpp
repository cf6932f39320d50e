// What registers hold and what they make the engines compute.
#include "tests/unit/sim/Registers.h"

namespace dlac::nvdla::sim {
namespace {

using ByteList = std::vector<uint8_t>;

ByteList resultOf(Bench &bench, const Writes &writes, StringRef interrupt = "SDP_0") {
  bench.write(writes);
  bench.await(interrupt);
  return bench.dump(bufferC);
}

TEST(Device, HasTheBlocksOfEachDesignAtTheirOffsets) {
  for (const auto &[name, fixed, scalable] : {std::tuple("GLB.S_INTR_STATUS", 0xc, 0x100c),
                                              {"CDMA.D_OP_ENABLE", 0x5010, 0x3010},
                                              {"SDP.D_OP_ENABLE", 0xb038, 0x9038},
                                              {"CDP.D_OP_ENABLE", 0xf048, 0xd048},
                                              {"BDMA.CFG_OP", 0x4030, 0x10030},
                                              {"RBK.D_OP_ENABLE", 0x10008, 0x11008}}) {
    EXPECT_EQ(offsetNamed(name, RegisterMap::Fixed), fixed);
    EXPECT_EQ(offsetNamed(name, RegisterMap::Scalable), scalable);
  }
  EXPECT_EQ(Bench("nv_full").device.peek(0), 0x303031);
}

TEST(Device, KeepsOnlyTheBitsOfItsDesign) {
  for (const auto &[config, banks, stride] :
       {std::tuple("nv_full", 0xf000fU, 0xffffffe0), {"nv_small", 0x1f001f, 0xffffffff}}) {
    Bench bench(config);
    bench.write({{"CDMA.D_BANK", ~0U}, {"CDMA.D_LINE_STRIDE", ~0U}});
    EXPECT_EQ(bench.read("CDMA.D_BANK"), banks);
    EXPECT_EQ(bench.read("CDMA.D_LINE_STRIDE"), stride);
  }
}

TEST(Device, GivesItsSizesInTheRom) {
  Bench bench("nv_medium_512");
  std::vector<uint32_t> sizes;
  for (uint32_t offset = 0x38; offset <= 0x4c; offset += 4)
    sizes.push_back(bench.device.peek(offset));
  EXPECT_EQ(sizes, (std::vector<uint32_t>{32, 16, 16, 32, 32, 512}));
  EXPECT_EQ(bench.device.peek(0x188), 0x10000d);
  EXPECT_EQ(offsetNamed("CFGROM.CFGROM_END_OF_LIST", RegisterMap::Scalable), 0x19c);
}

TEST(Device, RunsItsGroupsInTurn) {
  Bench bench;
  bench.write(sdpCopy(bufferA, bufferB) + startSdp + inEach({"SDP", "SDP_RDMA"}, "S_POINTER", 1));
  EXPECT_EQ(bench.read("SDP.D_DST_BASE_ADDR_LOW"), 0);
  bench.write(sdpCopy(bufferA + 8, bufferC) + startSdp);
  EXPECT_EQ(bench.read("SDP.S_STATUS"), 0x20001);
  bench.await("SDP_0");
  EXPECT_EQ(bench.read("SDP.S_STATUS"), 0x10000);
  EXPECT_EQ(bench.read("SDP.S_POINTER"), 0x10001);
  bench.await("SDP_1");
  EXPECT_EQ(bench.read("SDP.S_POINTER"), 1);
  EXPECT_EQ(bench.dump(bufferC), (ByteList{8, 9, 10, 11, 12, 13, 14, 15}));
  bench.end();
}

TEST(Device, ComputesNothingUntilTheDriverWaits) {
  Bench bench("nv_small", false);
  bench.write(sdpCopy(bufferA, bufferC) + startSdp);
  EXPECT_EQ(bench.dump(bufferC), ByteList(8));
  EXPECT_TRUE(bench.device.wait(bench.observed));
  EXPECT_EQ(bench.dump(bufferC)[7], 7);
}

TEST(Device, RaisesAConvolutionsFourInterruptsOneByOne) {
  Bench bench;
  bench.load(bufferB, ByteList(64, 1));
  bench.write(conv1x1(bufferA, bufferB, bufferC) + startConv);
  for (uint32_t bit : {16, 18, 20, 0}) {
    ASSERT_TRUE(bench.device.wait(bench.observed));
    EXPECT_EQ(bench.read("GLB.S_INTR_STATUS"), 1U << bit);
    bench.write({{"GLB.S_INTR_STATUS", ~0U}});
  }
  EXPECT_FALSE(bench.device.wait(bench.observed));
  EXPECT_EQ(bench.dump(bufferC), ByteList(8, 28));
  EXPECT_EQ(bench.read("SDP_RDMA.S_POINTER"), 0) << "an RDMA that is not used keeps its group";
}

TEST(Device, MasksTheLineButNotTheStatus) {
  Bench bench;
  bench.write(Writes{{"GLB.S_INTR_MASK", 1}} + sdpCopy(bufferA, bufferC) + startSdp);
  EXPECT_FALSE(bench.device.wait(bench.observed));
  EXPECT_EQ(bench.read("GLB.S_INTR_STATUS"), 1);
  bench.write({{"GLB.S_INTR_SET", 4}});
  EXPECT_TRUE(bench.device.wait(bench.observed));
}

TEST(Device, TakesOneOperandFromMemoryAndTheOtherFromARegister) {
  Bench bench;
  const Writes addThenTriple{{"SDP.D_DP_BS_CFG", 0x48},
                             {"SDP.D_DP_BS_ALU_CFG", 1},
                             {"SDP.D_DP_BS_MUL_SRC_VALUE", 3},
                             {"SDP_RDMA.D_BRDMA_CFG", 0x22},
                             {"SDP_RDMA.D_BS_BASE_ADDR_LOW", bufferA + 16}};
  EXPECT_EQ(resultOf(bench, sdpCopy(bufferA, bufferC) + addThenTriple + startSdp),
            (ByteList{48, 54, 60, 66, 72, 78, 84, 90}));
}

TEST(Device, AppliesPreluAndReluInOneStage) {
  Bench bench;
  bench.load(bufferA, {0xfe, 0xff, 0, 1, 2, 3, 4, 5});
  const Writes both{{"SDP.D_DP_BS_CFG", 0x22}, {"SDP.D_DP_BS_MUL_SRC_VALUE", 0xfffd}};
  EXPECT_EQ(resultOf(bench, sdpCopy(bufferA, bufferC) + both + startSdp),
            (ByteList{6, 3, 0, 1, 2, 3, 4, 5}));
}

TEST(Device, AveragesWithTheReciprocalsThatItIsGiven) {
  Bench bench;
  const Writes halves = inBlock("PDP", {{"D_OPERATION_MODE_CFG", 0x10},
                                        {"D_RECIP_KERNEL_WIDTH", 0x8000},
                                        {"D_RECIP_KERNEL_HEIGHT", 0x10000}});
  EXPECT_EQ(resultOf(bench, pdpCopy(bufferA, bufferC) + halves + startPdp, "PDP_0"),
            (ByteList{0, 1, 1, 2, 2, 3, 3, 4}));
}

TEST(Device, SkipsPixelsInBothPlanesOfAnImage) {
  Bench bench;
  bench.load(bufferB, ByteList(24, 1));
  const Writes image = inEach({"CDMA", "CSC"}, "D_ENTRY_PER_SLICE", 0) +
                       inEach({"CDMA", "CSC"}, "D_WEIGHT_BYTES", 24) +
                       inBlock("CSC", {{"D_DATAIN_FORMAT", 1},
                                       {"D_DATAIN_SIZE_EXT_1", 2},
                                       {"D_WEIGHT_SIZE_EXT_1", 0x70002}}) +
                       inBlock("CDMA", {{"D_DATAIN_FORMAT", 0x1c01},
                                        {"D_DATAIN_SIZE_1", 2},
                                        {"D_WEIGHT_SIZE_0", 2},
                                        {"D_PIXEL_OFFSET", 5},
                                        {"D_DAIN_ADDR_LOW_1", bufferA + 32}});
  // Five pixels of two bytes are 2 bytes into an atom.
  EXPECT_EQ(resultOf(bench, conv1x1(bufferA, bufferB, bufferC) + image + startConv),
            ByteList(8, 5 + 34 + 35));
}

TEST(Device, StepsThroughALutAndLooksItUp) {
  Bench bench;
  bench.write({{"CDP.S_LUT_ACCESS_CFG", 0x30000}});
  for (uint32_t entry = 0; entry <= 256; ++entry)
    bench.write({{"CDP.S_LUT_ACCESS_DATA", 100 - entry}});
  bench.write({{"CDP.S_LUT_ACCESS_CFG", 0x10002}});
  EXPECT_EQ(bench.read("CDP.S_LUT_ACCESS_DATA"), 98);
  EXPECT_EQ(bench.read("CDP.S_LUT_ACCESS_DATA"), 97);
  const Writes cdp =
      inBlock("CDP_RDMA", twoPixels() + placedAt("D_SRC", bufferA) + Writes{{"D_SRC_DMA_CFG", 1}}) +
      inBlock("CDP", placedAt("D_DST", bufferC) + Writes{{"D_DST_DMA_CFG", 1},
                                                         {"D_DATA_FORMAT", 0},
                                                         {"D_FUNC_BYPASS", 3},
                                                         {"S_LUT_CFG", 0x70},
                                                         {"S_LUT_LO_END_LOW", 256}});
  EXPECT_EQ(resultOf(bench, cdp + enable({"CDP_RDMA", "CDP"}), "CDP_0"),
            (ByteList{100, 99, 98, 97, 96, 95, 94, 93}));
}

Writes bdmaTransfer(uint32_t from, uint32_t to) {
  return inBlock(
      "BDMA",
      {{"CFG_SRC_ADDR_LOW", from}, {"CFG_DST_ADDR_LOW", to}, {"CFG_CMD", 3}, {"CFG_OP", 1}});
}

TEST(Device, LaunchesAllQueuedTransfersAtOnce) {
  Bench bench("nv_full");
  bench.write(bdmaTransfer(bufferA, bufferB) + bdmaTransfer(bufferA + 32, bufferC) +
              Writes{{"BDMA.CFG_LAUNCH1", 1}});
  EXPECT_EQ(bench.read("BDMA.STATUS"), 0x400 + 18);
  bench.await("BDMA_1");
  EXPECT_EQ(bench.read("BDMA.STATUS"), 0x100 + 20);
  EXPECT_EQ(bench.dump(bufferB)[1], 1);
  EXPECT_EQ(bench.dump(bufferC)[1], 33);
}

TEST(Device, RefusesWhatBdmasQueueCannotTake) {
  Bench bench("nv_full");
  const Writes launch{{"BDMA.CFG_LAUNCH0", 1}}, transfer = bdmaTransfer(bufferA, bufferB);
  EXPECT_REFUSED(bench.write(launch), "no transfer queued");
  for (int slot = 0; slot < 20; ++slot)
    bench.write(transfer);
  EXPECT_REFUSED(bench.write(transfer), "BDMA drops a transfer");
  bench.write(launch);
  EXPECT_REFUSED(bench.write(transfer), "BDMA may drop a transfer");
  EXPECT_REFUSED(bench.write(launch), "launched while it is busy");
}

TEST(Device, RefusesByName) {
  const Writes sdp = sdpCopy(bufferA, bufferC), conv = conv1x1(bufferA, bufferA, bufferC);
  const Writes fp16{{"SDP.D_DATA_FORMAT", 0xa}, {"SDP_RDMA.D_FEATURE_MODE_CFG", 0xa8}};
  const Writes rubik = inBlock("RBK", {{"D_DAIN_RAM_TYPE", 1},
                                       {"D_DAOUT_RAM_TYPE", 1},
                                       {"D_DAIN_ADDR_LOW", bufferA},
                                       {"D_DAOUT_ADDR_LOW", bufferB},
                                       {"D_DAIN_SURF_STRIDE", 32},
                                       {"D_OP_ENABLE", 1}});
  const std::tuple<const char *, Writes, const char *> cases[] = {
      {"nv_small", sdp + Writes{{"SDP.D_DP_EW_CFG", 0x52}} + startSdp,
       "EW stage, which nv_small lacks"},
      {"nv_small", sdp + Writes{{"SDP.D_DST_DMA_CFG", 0}} + startSdp, "the SRAM port"},
      {"nv_small", sdp + fp16 + startSdp, "fp16 for src_precision, which nv_small lacks"},
      {"nv_small", rubik, "nv_small lacks RBK"},
      {"nv_small", sdpCopy(bufferA, 0x90000000) + startSdp, "no DRAM at 0x90000000"},
      {"nv_small", sdpCopy(bufferA, bufferD + 0xf8) + startSdp, "dst_data is out of bounds"},
      {"nv_small", sdp + Writes{{"SDP_RDMA.D_DATA_CUBE_WIDTH", 2}} + startSdp,
       "SDP_RDMA's D_DATA_CUBE_WIDTH is 0x2, but SDP works with 0x1"},
      {"nv_small", sdp + Writes{{"SDP_RDMA.D_BRDMA_CFG", 0x22}} + startSdp, "D_BRDMA_CFG fetches"},
      {"nv_small", conv + Writes{{"CSC.D_BANK", 1}} + startConv, "CSC's D_BANK"},
      {"nv_small", conv + Writes{{"CSC.D_ATOMICS", 5}} + startConv, "D_ATOMICS is 5 but must be 1"},
      {"nv_small",
       pdpCopy(bufferA, bufferC) + Writes{{"PDP.D_OPERATION_MODE_CFG", 0xff11}} + startPdp,
       "256 parts is not simulated"},
      {"nv_full", sdp + fp16 + Writes{{"SDP.D_FEATURE_MODE_CFG", 8}} + startSdp, "nan_to_zero"},
      {"nv_full",
       sdp + Writes{{"SDP.D_DATA_FORMAT", 1}, {"SDP_RDMA.D_FEATURE_MODE_CFG", 0x10}} + startSdp,
       "proc_precision of int16"},
      {"nv_full",
       sdp + Writes{{"SDP.D_DP_EW_CFG", 0x42}, {"SDP.D_DP_EW_TRUNCATE_VALUE", 256}} + startSdp,
       "ew_truncate"},
      {"nv_full", rubik, "D_CONTRACT_STRIDE_0 is 0 but must be 32"}};
  for (const auto &test : cases)
    EXPECT_REFUSED(Bench(std::get<0>(test), false).write(std::get<1>(test)), std::get<2>(test));
}

TEST(Device, RefusesToMakeUpStatistics) {
  Bench bench;
  EXPECT_EQ(bench.read("SDP.D_PERF_OUT_SATURATION"), 0);
  resultOf(bench, sdpCopy(bufferA, bufferC) + startSdp);
  EXPECT_REFUSED(bench.read("SDP.D_PERF_OUT_SATURATION"), "not simulated");
}

} // namespace
} // namespace dlac::nvdla::sim
