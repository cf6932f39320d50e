// Descriptors that would overflow the simulator's arithmetic, or take its time or memory.
#include "tests/unit/sim/Breaking.h"

namespace dlac::nvdla::sim {
namespace {

using enum Precision;

Draft copyDraft() {
  Draft draft;
  const DataCube cube = draft.layOut({4, 4, 16}, Fp16), from = draft.randomConstant(cube, Fp16);
  addCopy(draft, from, draft.output(cube, Fp16));
  return draft;
}

/// Strides of 0 keep any height and any number of channels inside the memory.
void inflate(DataCube &cube, int height, int channels) {
  cube.height = height;
  cube.channel = channels;
  cube.lineStride = cube.surfStride = 0;
}

std::string refusalOfChecks(const Loadable &loadable) {
  return refusalOf([&] { check(loadable); });
}

TEST(Limits, MemoriesAddUpToAtMostFourGibibytes) {
  Loadable loadable = copyDraft().finish();
  loadable.memories[1].size = maxMemoryBytes;
  EXPECT_TRUE(mentions(refusalOfChecks(loadable), "limit of 4 GiB"));
}

TEST(Limits, AnOutputIsAsLargeAsItsTensor) {
  Loadable loadable = copyDraft().finish();
  loadable.memories[loadable.outputs()[0]].size = 1 << 30;
  EXPECT_EQ(simulate(loadable, {}).outputs[0].size(), 512U);
}

TEST(Limits, ALargeDestinationCannotOverwriteItself) {
  const Breaking<SdpOp> sdp(copyDraft());
  sdp.warns("overwrite itself", BY(inflate(it.src, 64, 64); inflate(it.dst, 64, 64)));
  sdp.fails("dst_data has 536870912 bytes, of which at most 128 can count",
            BY(inflate(it.src, 8192, 8192); inflate(it.dst, 8192, 8192)));
}

TEST(Limits, AComparisonIsBoundedByItsInput) {
  Breaking<SdpOp>(copyDraft())
      .fails("src_data has 536870912 bytes, of which at most 128 can count",
             BY(inflate(it.src, 8192, 8192); it.y = {1, AluOp::Equal, StageType::Alu}));
}

TEST(Limits, PoolingMustReachMostOfALargeInput) {
  Draft draft = copyDraft();
  PdpOp op = pool(draft, Fp16, {4}, {4}, 16);
  op.src = draft.op<SdpOp>(0).src;
  op.dst = draft.output(op.dst, Fp16);
  draft.addLayer({{op}});
  Breaking<PdpOp>(draft, 1).fails("src_data has 1048576 bytes, of which at most 512 can count",
                                  BY(inflate(it.src, 8192, 16)));
}

TEST(Limits, WinogradMustReachMostOfALargeInput) {
  Breaking<ConvOp>(winogradDraft())
      .fails("src_data has 2621440 bytes, of which at most 4608 can count",
             BY(inflate(it.src, 8192, 16)));
}

TEST(Limits, ProductsOfFieldsDoNotOverflow) {
  const Breaking<ConvOp> conv(winogradDraft());
  conv.fails("kernel_channel_csc is 16 but must be 4261478400",
             BY(it.src.channel = 65535; it.convStrideX = it.convStrideY = 255));
  conv.fails("overflows fewer than 3144960 banks", BY(it.src.channel = it.kernelChannelCsc = 65520;
                                                      it.dst.width = 65532; it.dst.channel = 1));
}

TEST(Limits, AKernelCannotBeAllPlacesAndNoChannels) {
  Breaking<ConvOp>(convDraft())
      .fails("kernel_width_csc * kernel_height_csc is past the simulator's limit of 4096",
             BY(it.kernelWidthCsc = it.kernelHeightCsc = 96; it.kernelChannelCsc = 1;
                it.dst.channel = 1));
}

TEST(Limits, AllOperationsTogetherMoveAtMost256Gibibytes) {
  Draft draft;
  const DataCube cube = draft.scratch(draft.layOut({8192, 4096, 16}, Fp16));
  for (int i = 0; i < 129; ++i)
    addCopy(draft, cube, cube);
  EXPECT_TRUE(
      mentions(refusalOfChecks(draft.finish()),
               "sdp 128: it takes the loadable past the simulator's limit of 274877906944"));
}

TEST(Limits, MultiplicationsHaveALimit) {
  Draft draft = convDraft();
  ConvOp &conv = draft.op<ConvOp>(0);
  conv.kernelWidthCsc = conv.kernelHeightCsc = 64;
  conv.weightBank = 255;
  conv.dst = draft.onTheFly({4096, 4096, 16}, Fp16);
  conv.weights = draft.scratch({.size = 4 << 20});
  draft.op<SdpOp>(1) = sdpBehind(conv);
  draft.op<SdpOp>(1).dst = draft.scratch(draft.layOut(extentOf(conv.dst), Fp16));
  EXPECT_TRUE(mentions(refusalOfChecks(draft.finish()), "limit of 17592186044416 multiplications"));
}

} // namespace
} // namespace dlac::nvdla::sim
