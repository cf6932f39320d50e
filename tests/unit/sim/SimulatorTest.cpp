#include "benchmarks/sim/layers/RandomLayers.h"
#include "benchmarks/sim/layers/RandomSdp.h"
#include "support/Half.h"
#include "support/system/Files.h"
#include "tests/unit/sim/Support.h"

#include <cmath>
#include <sstream>

namespace dlac::nvdla::sim {
namespace {

/// The files hold what NVIDIA's stack gave, as recorded by `nvdla-sim-bench layers --digests`.
void expectNvidiasResults(const std::string &configName) {
  const HardwareConfig config = loadConfig(configName);
  std::istringstream lines(readTextFile(text("tests/unit/sim/digests/", configName, ".txt")));
  int count = 0;
  for (uint64_t seed = 0, digest = 0; lines >> seed >> digest; ++count) {
    const Draft draft = randomLayer(seed, config);
    const Result result = simulate(draft.finish(), {}, {.config = config});
    // The digests are the C model's, which has none of those faults.
    for (const std::string &warning : result.warnings)
      EXPECT_TRUE(mentions(warning, "in image mode the RTL")) << "seed " << seed;
    EXPECT_EQ(draft.digest(result.outputs), digest) << "seed " << seed << ", " << draft.about;
  }
  EXPECT_GE(count, 100);
}

TEST(Simulator, GivesNvidiasBytesOnRandomLayers) {
  expectNvidiasResults("nv_full");
}
TEST(Simulator, GivesNvidiasBytesOnRandomLayersOfNvSmall) {
  expectNvidiasResults("nv_small");
}

void expectOraclesResults(const Draft &draft) {
  const Loadable loadable = draft.finish();
  auto run = [&](InstructionSet set, int threads) {
    return simulate(loadable, {}, {.config = draft.config, .threads = threads, .instructions = set})
        .outputs;
  };
  const auto expected = run(InstructionSet::Scalar, 1);
  for (InstructionSet set : vectorInstructionSets())
    EXPECT_TRUE(run(set, 1) == expected) << draft.about << ", instruction set " << int(set);
  EXPECT_TRUE(run(InstructionSet::Best, 3) == expected) << draft.about << ", three threads";
}

TEST(Simulator, EqualsTheScalarOracleOnRandomLayers) {
  for (uint64_t seed = 10000; seed < 10176; ++seed)
    expectOraclesResults(randomLayer(seed, {}));
}

// Large enough for several threads, and for outputs that each of the three ways has to settle.
TEST(Simulator, EqualsTheScalarOracleOnDeepConvolutionsAtEveryScale) {
  for (int seed = 0; seed < 8; ++seed) {
    Draft draft(seed);
    draft.about = text("seed ", seed);
    draft.deviation = std::exp2(float(seed) / 2 - 2);
    draft.weightDeviation = std::exp2(float(seed) / 3 - 5);
    const ConvShape shape{
        Precision::Fp16, same3x3, {seed == 2 ? 24 : 8, 3, 1, 1, 1}, 128, seed % 4 == 0 ? 96 : 24};
    addConv(draft, seed % 2 ? winogradConv(draft, shape) : directConv(draft, shape));
    if (seed >= 4)
      randomizeSdp(draft, draft.op<SdpOp>(1), 0);
    expectOraclesResults(draft);
  }
}

// Each layer is large enough for several workers, and no size divides evenly among them.
TEST(Simulator, EveryEngineGivesTheSameBytesOnAnyThreadCount) {
  for (Precision precision : {Precision::Fp16, Precision::Int8}) {
    Draft draft(1);
    const ConvShape wide{precision, {28, 3, 1, 1, 1}, {20, 3, 1, 1, 1}, 70, 40};
    for (const ConvOp &conv : {directConv(draft, wide), winogradConv(draft, wide),
                               directConv(draft, {precision, {5, 3}, {4, 3}, 200, 300})}) {
      addConv(draft, conv);
      draft.op<SdpOp>(draft.operations.size() - 1).outCvt.truncate = 11;
    }

    const DataCube cube = draft.layOut({131, 67, 70}, precision);
    SdpOp sdp = plainSdp(draft.randomConstant(cube, precision), precision);
    randomizeSdp(draft, sdp, 7);
    sdp.dst = draft.output(cube, precision);
    PdpOp pdp = pool(draft, precision, {65, 3, 2}, {33, 3, 2}, 70);
    pdp.src = sdp.src;
    pdp.dst = draft.output(pdp.dst, precision);
    const DataCube small = draft.layOut({37, 19, 70}, precision);
    const CdpOp cdp{.inPrecision = precision,
                    .outPrecision = precision,
                    .lutIndex = addRandomLut(draft, precision, 14),
                    .src = draft.randomConstant(small, precision),
                    .dst = draft.output(small, precision)};
    for (const Operation &operation : {Operation{sdp}, Operation{pdp}, Operation{cdp}})
      draft.addLayer({operation});

    const Loadable loadable = draft.finish();
    const auto expected = simulate(loadable, {}, {.threads = 1}).outputs;
    for (int threads : {2, 3, 7})
      EXPECT_TRUE(simulate(loadable, {}, {.threads = threads}).outputs == expected)
          << name(precision) << ", " << threads << " threads";
  }
}

TEST(Simulator, Int8SumsBeyond32BitsSaturate) {
  Draft draft;
  ConvOp conv = directConv(draft, {Precision::Int8, {1, 8}, {1, 8}, 2112, 1});
  conv.src = draft.constant(std::vector<uint8_t>(conv.src.size, 0x80), conv.src);
  conv.weights = draft.constant(std::vector<uint8_t>(conv.weights.size, 0x80), conv.weights);
  addConv(draft, conv);
  draft.op<SdpOp>(1).outCvt.truncate = 25;
  EXPECT_EQ(simulate(draft.finish(), {}).outputs[0][0], 64);
}

TEST(Simulator, GivesTheSameBytesInBothDescriptorLayouts) {
  const Draft draft = convDraft();
  EXPECT_EQ(
      simulate(draft.finish(DescriptorLayout::Y2018), {}, {.descriptors = DescriptorLayout::Y2018})
          .outputs,
      simulate(draft.finish(), {}).outputs);
}

TEST(Simulator, RunsRandomLayersOfOtherConfigurationsStrictly) {
  HardwareConfig medium = loadConfig("nv_small");
  medium.name = "medium";
  medium.atomicC = medium.entryBytes = 32;
  medium.atomicK = 16;
  for (const HardwareConfig &config : {loadConfig("nv_large"), medium})
    for (uint64_t seed = 0; seed < 36; ++seed) {
      const Draft draft = randomLayer(seed, config);
      EXPECT_EQ(joined(check(draft.finish(), {.config = config})), "")
          << config.name << " " << seed;
      expectOraclesResults(draft);
    }
}

/// Two copies in a row, from an input through scratch memory to an output.
Loadable copyingLoadable() {
  Draft draft;
  const DataCube cube = draft.layOut({2, 1, 3}, Precision::Fp16);
  const DataCube input = draft.input(cube, Precision::Fp16), between = draft.scratch(cube);
  addCopy(draft, input, between);
  addCopy(draft, between, draft.output(cube, Precision::Fp16));
  return draft.finish();
}

TEST(Simulator, ShowsEachOperationsOutputAndMemory) {
  std::vector<uint16_t> halves(32);
  for (size_t i = 0; i < halves.size(); ++i)
    halves[i] = floatToHalf(float(i));
  const ArrayRef<uint8_t> input(reinterpret_cast<const uint8_t *>(halves.data()), 64);
  std::vector<size_t> seen;
  Options options;
  options.afterOperation = [&](const CompletedOperation &done) {
    seen.push_back(done.index);
    EXPECT_EQ(done.output().values, (std::vector<float>{0, 16, 1, 17, 2, 18}));
    EXPECT_EQ(done.readMemory(2, 0, 64).view() == input, done.index == 1);
    EXPECT_TRUE(mentions(refusalOf([&] { done.readMemory(2, 1, 64); }), "no 64 bytes"));
  };
  EXPECT_EQ(simulate(copyingLoadable(), {input}, options).outputs[0], input.vec());
  EXPECT_EQ(seen, (std::vector<size_t>{0, 1}));
}

TEST(Simulator, RefusesInputsOfTheWrongNumberOrSize) {
  const Loadable loadable = copyingLoadable();
  const std::vector<uint8_t> bytes(63);
  EXPECT_TRUE(mentions(refusalOf([&] { simulate(loadable, {}); }), "has 1 inputs, but 0"));
  EXPECT_TRUE(mentions(refusalOf([&] { simulate(loadable, {bytes}); }),
                       "63 bytes, but tensor 'tensor0' takes 64"));
}

TEST(Simulator, ReusedDataOutlivesItsMemory) {
  auto run = [](bool overwrites) {
    Draft draft;
    ConvOp first = directConv(draft, {Precision::Fp16, same3x3, same3x3, 16, 16}), second = first;
    first.skipDataRls = second.dataReuse = 1;
    addConv(draft, first);
    if (overwrites)
      addCopy(draft, draft.randomConstant(first.src, Precision::Fp16), first.src);
    addConv(draft, second);
    return simulate(draft.finish(), {}, {.strict = true}).outputs;
  };
  EXPECT_EQ(run(true), run(false));
}

TEST(Simulator, AnswersOrRefusesEveryDamagedLoadable) {
  int ran = 0, refused = 0;
  for (uint64_t seed = 0; seed < 88; ++seed) {
    Draft draft = randomLayer(seed, {});
    const Loadable good = draft.finish();
    for (int round = 0; round < 40; ++round) {
      // Damage to the descriptors reaches the engines; damage to the file mostly stops at the
      // reader.
      Loadable bad = good;
      Blob &blob = bad.blobs[bad.blobs.size() - draft.between(1, 3)];
      std::vector<uint8_t> bytes = round % 4 ? blob.data.view().vec() : serializeLoadable(good);
      const int at = draft.between(0, std::min<int>(bytes.size(), round % 2 ? 170 : 1500) - 1);
      bytes[at] = draft.oneOf({0, 1, 2, 0x7f, 0xff, bytes[at] + 1, bytes[at] - 1});
      blob.data = bytes;
      const std::string refusal =
          refusalOf([&] { simulate(round % 4 ? bad : parseLoadable(bytes, "damaged"), {}); });
      ++(refusal.empty() ? ran : refused);
    }
  }
  EXPECT_GT(ran, 500);
  EXPECT_GT(refused, 500);
}

} // namespace
} // namespace dlac::nvdla::sim
