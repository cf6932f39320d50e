#include "nvdla-sim/timing/Timing.h"
#include "tests/support/Refusal.h"
#include "tests/unit/nvdla/SramTrial.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla_test {
namespace {

using nvdla::backend::Tile;

/// Its two inner tensors take 64 KiB each.
struct Bottleneck : Model {
  Bottleneck() {
    Value *x = conv(input({1, 16, 32, 16}), 64, same(1));
    output(conv(conv(x, 64, same(3)), 16, same(3)));
  }

  CompiledModel with(const std::string &sram, TargetOptions options = {}) const {
    options.insert({{"--runtime", "baremetal"},
                    {"--sram", sram},
                    {"--bandwidth", "8"},
                    {"--winograd", "off"}});
    return compile(graph, options);
  }
};

nvdla::sim::Options onBareMetal() {
  return {.strict = true, .runtime = nvdla::Runtime::BareMetal};
}

nvdla::sim::Timing timingOf(const CompiledModel &model) {
  return estimateTiming(compiledOf(model).emitted.loadable, onBareMetal(), {1000, 8});
}

int64_t dramBytesOf(const CompiledModel &model) {
  int64_t bytes = 0;
  for (const nvdla::sim::LayerTiming &layer : timingOf(model).layers)
    bytes += layer.dramBytes;
  return bytes;
}

Tile &firstOf(std::vector<Tile> &tiles, Tile::Kind kind) {
  const auto found = std::ranges::find(tiles, kind, &Tile::kind);
  return tiles.at(found - tiles.begin());
}

testing::AssertionResult verifierCatches(const CompiledModel &model, StringRef words,
                                         llvm::function_ref<void(std::vector<Tile> &)> plant) {
  nvdla::backend::Schedule schedule = compiledOf(model).schedule;
  plant(schedule.tiles);
  return isRefused([&] { verifySchedule(*compiledOf(model).network, schedule); }, words);
}

TEST(Sram, TakesSizesAsPeopleTypeThem) {
  const Bottleneck m;
  for (const char *size : {"2097152", "2MiB", "2M", "2 mb", "2048k", "2048KiB", "0x200000", "2.0M"})
    EXPECT_EQ(compiledOf(m.with(size)).settings.hardware.sramBytes, 2 << 20) << size;
  for (const char *size : {"M", "-1", "2T", "2Mbit", "1.5", "1G", "nan", "0x", "2 2"})
    EXPECT_TRUE(isRefused([&] { m.with(size); }, "--sram takes a size of at most 256 MiB")) << size;
}

TEST(Sram, IsRefusedWhereItCannotBeReached) {
  const Bottleneck m;
  EXPECT_TRUE(isRefused(
      [&] {
        m.with("1M", {{"--runtime", "linux"}});
      },
      "needs --runtime baremetal"));
  EXPECT_TRUE(isRefused(
      [&] {
        compile(m.graph, {{"--sram", "1M"}}, "nv_small");
      },
      "the second memory port, which nv_small lacks"));
}

TEST(Sram, KeepsTheActivationsThatFitOutOfDram) {
  const Bottleneck m;
  const CompiledModel model = m.with("128k");
  EXPECT_EQ(model.program->costs().workingBytes, 0);
  EXPECT_LE(dramBytesOf(model), 2 * 16 * 32 * 16 * 2 + model.program->costs().weightBytes);
}

TEST(Sram, ACascadeKeepsThoseThatDoNot) {
  const Bottleneck m;
  const CompiledModel on = m.with("60k", {{"--bandwidth", "0.5"}}),
                      off = m.with("60k", {{"--cascade", "off"}, {"--bandwidth", "0.5"}});
  EXPECT_LT(on.program->costs().workingBytes, off.program->costs().workingBytes);
  EXPECT_LT(dramBytesOf(on), dramBytesOf(off));
}

TEST(Sram, PrefetchingHidesWeightsBehindEarlierLayers) {
  const Bottleneck m;
  const CompiledModel on = m.with("256k"), off = m.with("256k", {{"--prefetch", "off"}});
  EXPECT_LT(timingOf(on).cycles(), timingOf(off).cycles());
  EXPECT_NEAR(on.program->costs().cycles / double(timingOf(on).cycles()), 1, 0.1);
}

TEST(ScheduleVerifier, CatchesSramThatHoldsSomethingElse) {
  using enum Tile::Kind;
  const CompiledModel whole = Bottleneck().with("256k");
  EXPECT_TRUE(
      verifierCatches(whole, "reads weights from SRAM that holds something else",
                      [](auto &tiles) { firstOf(tiles, Prefetch).sramWeights.size -= 32; }));
  EXPECT_TRUE(verifierCatches(whole, "overwrites SRAM that its own pass uses",
                              [](auto &tiles) { firstOf(tiles, Prefetch).sramWeights.begin = 0; }));
  EXPECT_TRUE(verifierCatches(whole, "no whole atoms of the SRAM", [](auto &tiles) {
    firstOf(tiles, Prefetch).sramWeights.begin = 256 << 10;
  }));
  const CompiledModel cascaded = Bottleneck().with("60k", {{"--bandwidth", "0.5"}});
  EXPECT_TRUE(verifierCatches(cascaded, "from SRAM that holds something else",
                              [](auto &tiles) { --firstOf(tiles, Slide).output.height; }));
  EXPECT_TRUE(verifierCatches(cascaded, "leaves the rows that",
                              [](auto &tiles) { ++firstOf(tiles, Slide).output.firstHeldRow; }));
}

} // namespace
} // namespace dlac::nvdla_test
