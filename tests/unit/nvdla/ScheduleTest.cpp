// The verifier's tests each plant one fault in a schedule that it accepts.
#include "ir/ops/Movement.h"
#include "targets/nvdla/runtime/NvdlaProgram.h"
#include "tests/support/Refusal.h"
#include "tests/unit/nvdla/Harness.h"

namespace dlac::nvdla_test {
namespace {

using nvdla::backend::Convolution;
using nvdla::backend::Tile;

struct Scheduled {
  explicit Scheduled(const Model &model, const std::string &latency = "32")
      : owner(compile(model.graph, {{"--winograd", "off"}, {"--memory-latency", latency}})),
        compiled(static_cast<nvdla::backend::LoadableProgram &>(*owner.program).compiled()),
        tiles(compiled.schedule.tiles) {}

  testing::AssertionResult catches(StringRef words,
                                   llvm::function_ref<void(std::vector<Tile> &)> plant) const {
    nvdla::backend::Schedule schedule = compiled.schedule;
    verifySchedule(*compiled.network, schedule);
    plant(schedule.tiles);
    return isRefused([&] { verifySchedule(*compiled.network, schedule); }, words);
  }

  CompiledModel owner;
  const nvdla::backend::Compiled &compiled;
  const std::vector<Tile> &tiles;
};

/// Neither input fits the convolution buffer. The second layer adds the first one's result.
Scheduled twoTiledConvolutions() {
  Model m;
  Value *first = m.conv(m.input({1, 32, 128, 128}), 32, same(3));
  return Scheduled(m.output(m.binary(BinaryFn::Add, m.conv(first, 32, same(3)), first)));
}

Scheduled stagedCopy(const std::string &latency = "32") {
  Model m;
  Value *x = m.add(ReshapeOp{{1, 16, 20, 20, 20}}, {m.input({1, 16, 400, 20})});
  return Scheduled(m.output(m.add(TransposeOp{{0, 1, 4, 3, 2}}, {x})), latency);
}

TEST(Schedule, AConvolutionsTilesCostWhatItsPlanDoes) {
  Model m;
  const Scheduled scheduled(m.output(m.conv(m.input({1, 512, 40, 40}), 200, same(3))));
  const Tile &first = scheduled.tiles.front();
  int64_t cycles = 0;
  bool hasOtherKernels = false, hasOtherRows = false;
  for (const Tile &tile : scheduled.tiles)
    if (tile.layer == first.layer) {
      cycles += tile.cycles;
      hasOtherKernels |= tile.channels != first.channels;
      hasOtherRows |= tile.rows.output != first.rows.output;
    }
  EXPECT_TRUE(hasOtherKernels || hasOtherRows);
  EXPECT_EQ(cycles, first.layer->as<Convolution>()->plan.cycles);
}

TEST(Schedule, EachTileOfACopyPaysItsStartUp) {
  const Scheduled scheduled = stagedCopy("1200");
  EXPECT_GT(scheduled.compiled.schedule.stagingBytes, 0);
  EXPECT_GT(scheduled.owner.program->costs().cycles, 1200.0 * double(scheduled.tiles.size()));
}

TEST(ScheduleVerifier, CatchesOutputsThatAreNotWrittenExactlyOnce) {
  const Scheduled s = twoTiledConvolutions();
  EXPECT_TRUE(s.catches("leave some of its output unwritten",
                        [](auto &tiles) { --tiles.back().output.height; }));
  EXPECT_TRUE(s.catches("tile 1, of conv 'v0': it writes atoms of %1 a second time",
                        [](auto &tiles) { ++tiles[0].output.height; }));
  EXPECT_TRUE(s.catches("is not its layer's output",
                        [](auto &tiles) { tiles[0].output.owner = tiles[0].input.owner; }));
  EXPECT_TRUE(s.catches("has no place within", [](auto &tiles) { ++tiles.back().output.height; }));
}

TEST(ScheduleVerifier, CatchesATileThatWritesAnotherLayersSlice) {
  Model m;
  Value *x = m.input({1, 16, 4, 4});
  const Scheduled s(m.output(m.add(ConcatOp{1}, {m.conv(x, 16, same(3)), m.conv(x, 16, same(1))})));
  EXPECT_TRUE(s.catches("write 32 atoms, and its output has 16", [](auto &tiles) {
    tiles.pop_back();
    tiles[0].output.offsetBytes = 0;
    tiles[0].output.surfaces = 2;
  }));
}

TEST(ScheduleVerifier, CatchesReadsOfWhatIsNotWrittenYet) {
  const Scheduled s = twoTiledConvolutions();
  const auto second =
      llvm::find_if(s.tiles, [&](const Tile &tile) { return tile.layer != s.tiles[0].layer; }) -
      s.tiles.begin();
  const char *words = "that no earlier pass wrote";
  EXPECT_TRUE(s.catches(words, [&](auto &tiles) {
    std::rotate(tiles.begin(), tiles.begin() + second, tiles.end());
  }));
  EXPECT_TRUE(s.catches(words, [&](auto &tiles) { tiles[second].startsPass = false; }));
  EXPECT_TRUE(s.catches(words, [](auto &tiles) { --tiles[0].output.width; }));
  EXPECT_TRUE(
      s.catches(words, [](auto &tiles) { tiles.back().operands[0] = tiles.back().output; }));
}

TEST(ScheduleVerifier, CatchesAGapInTheStagingBuffer) {
  EXPECT_TRUE(stagedCopy().catches(
      "atoms of the staging buffer that no earlier pass wrote", [](auto &tiles) {
        --llvm::find_if(tiles, [](const Tile &tile) { return !tile.output.owner; })->output.width;
      }));
}

TEST(ScheduleVerifier, CatchesWhatOverflowsTheConvolutionBuffer) {
  const Scheduled s = twoTiledConvolutions();
  EXPECT_TRUE(s.catches("17 banks", [](auto &tiles) { ++tiles[0].buffer.dataBanks; }));
  EXPECT_TRUE(s.catches("entries of input", [](auto &tiles) { tiles[0].buffer.dataBanks = 1; }));
  EXPECT_TRUE(s.catches("in an input row", [](auto &tiles) { --tiles[0].buffer.sliceEntries; }));
  EXPECT_TRUE(s.catches("banks of weights", [](auto &tiles) { tiles[0].buffer.weightBanks = 0; }));
}

TEST(ScheduleVerifier, CatchesWeightsThatAreNotWhereTheyAreExpected) {
  const Scheduled s = twoTiledConvolutions();
  EXPECT_TRUE(s.catches("did not keep", [](auto &tiles) { tiles[0].buffer.keepsWeights = false; }));
  EXPECT_TRUE(s.catches("did not keep", [](auto &tiles) { tiles[1].channels.size = 16; }));
  EXPECT_TRUE(s.catches("fetches weights into",
                        [](auto &tiles) { tiles[1].buffer.reusesWeights = false; }));
  EXPECT_TRUE(
      s.catches("keeps its weights", [](auto &tiles) { tiles.back().buffer.keepsWeights = true; }));
}

TEST(ScheduleVerifier, CatchesWhatTheRegistersCannotHold) {
  const Scheduled s = twoTiledConvolutions();
  EXPECT_TRUE(s.catches("8193 columns, and the limit is 8192",
                        [](auto &tiles) { tiles[0].input.width = 8193; }));
  EXPECT_TRUE(s.catches("padding before", [](auto &tiles) { tiles[0].rows.head.padBefore = 32; }));
  EXPECT_TRUE(s.catches("in a slice", [](auto &tiles) { tiles[0].buffer.sliceEntries = 4097; }));
  EXPECT_TRUE(s.catches("its one pixel",
                        [](auto &tiles) { tiles[0].output.height = tiles[0].output.width = 1; }));
  EXPECT_TRUE(s.catches("outside DRAM",
                        [](auto &tiles) { tiles[0].input.memory = nvdla::Location::Sram; }));
}

TEST(ScheduleVerifier, CatchesAPoolingTooWideForTheLineBuffer) {
  Model m;
  const Scheduled s(m.output(m.add(PoolOp{.window = same(3)}, {m.input({1, 16, 4, 200})})));
  EXPECT_TRUE(s.catches("pooled columns", [](auto &tiles) { tiles[0].output.width = 200; }));
}

} // namespace
} // namespace dlac::nvdla_test
