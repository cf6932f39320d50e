// What the C model runs and a board does not. The image layers are those that the RTL was given.
#include "tests/unit/sim/Breaking.h"

namespace dlac::nvdla::sim {
namespace {

using enum Precision;

constexpr PixelFormat gray = PixelFormat::R8, color = PixelFormat::A8B8G8R8;

std::string imageRefusal(PixelFormat format, Window x, StringRef config = "nv_small") {
  Draft draft(1, loadConfig(config));
  addConv(draft, imageConv(draft, {Int8, x, {2}, 0, 8}, format));
  return strictRefusal(draft.finish(), {.config = draft.config});
}

TEST(BoardRules, AKernelRowMayNotLeaveOneByteForItsThirdStep) {
  for (const int kernel : {17, 25})
    EXPECT_TRUE(mentions(imageRefusal(gray, {12, kernel}), "1 modulo 8 and above 9"));
  for (const int kernel : {9, 16, 18, 24})
    EXPECT_EQ(imageRefusal(gray, {12, kernel}), "");
  EXPECT_EQ(imageRefusal(gray, {12, 17}, "nv_large"), "");
}

TEST(BoardRules, AStripeOfOnePixelNeedsAShortOrWholeKernelRow) {
  for (const int width : {1, 17, 33})
    EXPECT_TRUE(mentions(imageRefusal(color, {width, 7, 2}), "dst_data.width is 1 modulo 16"));
  EXPECT_TRUE(mentions(imageRefusal(gray, {17, 26}), "dst_data.width is 1 modulo 16"));
  for (const Window x : {Window{16, 7}, {18, 7}, {17, 5}, {17, 8}})
    EXPECT_EQ(imageRefusal(color, x), "");
  EXPECT_EQ(imageRefusal(color, {65, 31}, "nv_full"), "");
}

TEST(BoardRules, PaddingTakesAtMostFifteenAtoms) {
  EXPECT_TRUE(mentions(imageRefusal(color, {40, 32, 1, 31, 0}), "pad_x_left takes 16 atoms"));
  EXPECT_TRUE(mentions(imageRefusal(color, {40, 32, 1, 0, 29}), "pad_x_right takes 16 atoms"));
  for (const Window x : {Window{40, 32, 1, 30, 0}, {40, 32, 1, 0, 28}, {41, 32, 1, 0, 29}})
    EXPECT_EQ(imageRefusal(color, x), "");
  EXPECT_EQ(imageRefusal(gray, {40, 32, 1, 31, 31}), "");
  EXPECT_EQ(imageRefusal(color, {40, 32, 1, 31, 31}, "nv_full"), "");
}

TEST(BoardRules, AStrideLongerThanAnEntryIsWholeEntries) {
  for (const int stride : {3, 5, 7})
    EXPECT_TRUE(mentions(imageRefusal(color, {4, 3, stride}), "where the data banks wrap around"));
  for (const int stride : {1, 2, 4, 6, 8})
    EXPECT_EQ(imageRefusal(color, {4, 3, stride}), "");
  EXPECT_EQ(imageRefusal(gray, {4, 3, 7}), "");
}

TEST(BoardRules, AtomsOfSixteenBytesHaveNoOutputOfOnePixel) {
  HardwareConfig config = loadConfig("nv_small");
  config.atomBytes = config.atomicC = config.atomicK = config.entryBytes = 16;
  auto refusal = [&](int width, Runtime runtime = Runtime::Linux) {
    Draft draft(1, config);
    addConv(draft, directConv(draft, {Int8, {width}, {}, 16, 16}));
    return strictRefusal(draft.finish(), {.config = config, .runtime = runtime});
  };
  EXPECT_TRUE(mentions(refusal(1), "with 16 the firmware rejects a 1x1 output"));
  EXPECT_EQ(refusal(2), "");
  EXPECT_EQ(refusal(1, Runtime::BareMetal), "");
}

TEST(BoardRules, ACpuTaskOf2018HasOneOperation) {
  Draft draft;
  auto addSoftmax = [&] {
    const DataCube row = draft.layOut({1, 1, 16}, Fp16);
    EmuBuffer from{.address = draft.randomConstant(row, Fp16).address,
                   .size = 32,
                   .format = EmuFormat::Fp16,
                   .width = 1,
                   .height = 1,
                   .channel = 16};
    EmuBuffer to = from;
    to.address = draft.output(row, Fp16).address;
    draft.emuOperations.push_back({.src = from, .dst = to});
  };
  auto refusal = [&](DescriptorLayout layout) {
    return strictRefusal(draft.finish(layout), {.descriptors = layout});
  };
  addSoftmax();
  EXPECT_EQ(refusal(DescriptorLayout::Y2018), "");
  addSoftmax();
  EXPECT_TRUE(mentions(refusal(DescriptorLayout::Y2018), "only the first operation"));
  EXPECT_EQ(refusal(DescriptorLayout::Y2019), "");
}

TEST(BoardRules, IdsAreSigned) {
  auto refusal = [](uint16_t id) {
    Loadable loadable = convDraft().finish();
    uint16_t &named = loadable.tasks[0].addresses[1];
    loadable.addresses.resize(id + 1, Address(loadable.addresses[named]));
    named = id;
    return strictRefusal(loadable);
  };
  EXPECT_EQ(refusal(32767), "");
  EXPECT_TRUE(mentions(refusal(32768), "names address 32768"));
}

TEST(BoardRules, EachMemoryHoldsAnOpenFile) {
  Loadable loadable = convDraft().finish();
  loadable.memories.resize(1020, {.size = 32});
  EXPECT_EQ(strictRefusal(loadable), "");
  loadable.memories.push_back({.size = 32});
  EXPECT_TRUE(mentions(strictRefusal(loadable), "each of the 1021 memories holds an open file"));
  EXPECT_EQ(strictRefusal(loadable, {.runtime = Runtime::BareMetal}), "");
}

TEST(BoardRules, MemoriesComeFromOneGibibyteInPowersOfTwo) {
  constexpr uint64_t mebibyte = 1 << 20;
  auto refusal = [](std::initializer_list<uint64_t> sizes) {
    Loadable loadable = convDraft().finish();
    for (const uint64_t size : sizes)
      loadable.memories.push_back({.size = size});
    return strictRefusal(loadable);
  };
  EXPECT_EQ(refusal({512 * mebibyte, 256 * mebibyte, 128 * mebibyte}), "");
  EXPECT_TRUE(mentions(refusal({512 * mebibyte + 1}), "none above 512 MiB"));
  EXPECT_TRUE(mentions(refusal({257 * mebibyte, 257 * mebibyte}), "the driver's pool has 1 GiB"));
}

} // namespace
} // namespace dlac::nvdla::sim
