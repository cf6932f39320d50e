#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "ir/text/Text.h"
#include "kernels/Evaluator.h"
#include "passes/Passes.h"
#include "quant/Layers.h"
#include "quant/calibration/Calibrator.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "support/system/Process.h"
#include "target/Registry.h"
#include "target/Support.h"
#include "targets/Builtin.h"
#include "targets/nvdla/ir/Numbers.h"
#include "targets/nvdla/lower/Lowering.h"
#include "tests/support/Refusal.h"
#include "tests/unit/nvdla/Int8Harness.h"
#include "tests/unit/nvdla/RandomGraph.h"
#include "tests/unit/nvdla/SramTrial.h"
#include "verify/Compare.h"
#include "verify/Verify.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla_test {
namespace {

bool needsFp16Hardware(const Node &node) {
  const auto *lrn = node.as<LrnOp>();
  return lrn && (lrn->size % 2 == 0 || lrn->size > 9);
}

void forEachRandomGraph(StringRef config, llvm::function_ref<std::string(Model &)> findFault,
                        uint64_t count = 120, bool lacksPart = false, bool hasVolumes = false) {
  for (const uint64_t seed : testSeeds(count)) {
    Model model(seed);
    growRandomGraph(model, hasVolumes);
    const bool mayBeRefused = lacksPart || llvm::any_of(model.graph.nodes(), [&](const Node &node) {
                                return config != "nv_full" && needsFp16Hardware(node);
                              });
    std::string fault;
    try {
      fault = findFault(model);
    } catch (const Error &error) {
      const StringRef message = error.what();
      if (!(mayBeRefused && message.contains("not supported by the nvdla target")) &&
          !(lacksPart && message.contains("the SDP of custom cannot do")))
        fault = message;
    }
    EXPECT_TRUE(fault.empty()) << "seed " << seed << " on " << config.str() << ": " << fault << "\n"
                               << printGraph(model.graph, PrintedConstants::Small);
  }
}

void expectCalibratedGraphsWork(const std::string &config) {
  forEachRandomGraph(
      config, [&](Model &model) { return faultOf(calibrated(model, config), model.graph, model); });
}

void expectQuantizedGraphsWork(const std::string &config) {
  forEachRandomGraph(config, [&](Model &model) {
    const auto graph = quantized(model, model.random() % 2 ? ElementType::U8 : ElementType::I8);
    try {
      return faultOf(compileInInt8(*graph, config), *graph, model);
    } catch (const Error &error) {
      // Only fp16 interpolates with the model's one rounding.
      if (config == "nv_full" || !StringRef(error.what()).contains("after each tap"))
        throw;
      return std::string();
    }
  });
}

TEST(Int8RandomGraphs, CalibratedOnNvFull) {
  expectCalibratedGraphsWork("nv_full");
}

TEST(Int8RandomGraphs, CalibratedOnNvSmall) {
  expectCalibratedGraphsWork("nv_small");
}

TEST(Int8RandomGraphs, OfVolumesOnNvSmall) {
  const auto findFault = [](Model &model) {
    return faultOf(calibrated(model, "nv_small"), model.graph, model);
  };
  forEachRandomGraph("nv_small", findFault, 40, /*lacksPart=*/false, /*hasVolumes=*/true);
}

TEST(Int8RandomGraphs, CalibratedOnNvLargeWithoutPdpAndCdp) {
  const std::string config = configWith("nv_large", R"("pdp": false, "cdp": false)");
  forEachRandomGraph(config, [&](Model &model) {
    const bool hasLrn =
        llvm::any_of(model.graph.nodes(), [](const Node &node) { return node.as<LrnOp>(); });
    return hasLrn ? "" : faultOf(calibrated(model, config), model.graph, model);
  });
}

/// One of NVIDIA's configurations, or an edited one. One that lacks a part may refuse an operator.
struct Variant {
  const char *base, *change = "", *keys = "";
  bool lacksPart = false;
};

const Variant kVariants[] = {
    {"nv_large"},
    {"nv_small_256"},
    {"nv_small_256_full"},
    {"nv_medium_512"},
    {"nv_medium_1024_full"},
    {"nv_small", "_FewBanks", R"("bank_count": 16, "bank_entries": 128)"},
    {"nv_medium_512", "_FewBanks", R"("bank_count": 8, "bank_entries": 128)"},
    {"nv_medium_512", "_MoreChannels", R"("atomic_c": 64, "entry_bytes": 64)"},
    {"nv_small_256", "_MoreKernels", R"("atomic_k": 16)"},
    {"nv_small", "_NoBn", R"("sdp_x2": false)", true},
    {"nv_small", "_NoCdp", R"("cdp": false)", true},
    {"nv_small_256", "_NoBsOrPdp", R"("sdp_x1": false, "pdp": false)", true},
    {"nv_small_256_full", "_NoBnOrLut", R"("sdp_x2": false, "sdp_lut": false)", true}};

class Int8RandomGraphsOn : public testing::TestWithParam<size_t> {};

TEST_P(Int8RandomGraphsOn, AreRightOrRefused) {
  const Variant &variant = kVariants[GetParam()];
  const std::string config = *variant.keys ? configWith(variant.base, variant.keys) : variant.base;
  forEachRandomGraph(
      config, [&](Model &model) { return faultOf(calibrated(model, config), model.graph, model); },
      20, variant.lacksPart);
}

INSTANTIATE_TEST_SUITE_P(Each, Int8RandomGraphsOn, testing::Range<size_t>(0, std::size(kVariants)),
                         [](const auto &test) {
                           return text(kVariants[test.param].base, kVariants[test.param].change);
                         });

TEST(Int8Configurations, WithOneStageLeaveASumOfTensorsToTheFallback) {
  Model model;
  Value *x = model.input({1, 8, 4, 4});
  model.output(model.binary(BinaryFn::Add, model.conv(x, 8, same(1)), x));
  EXPECT_TRUE(isRefused([&] { calibrated(model, configWith("nv_small", R"("sdp_x2": false)")); },
                        "--fallback c"));
}

TEST(Int8Configurations, ThatTheLinuxDriverCannotRunNeedBareMetal) {
  Model model;
  model.output(model.conv(model.input({1, 8, 4, 4}), 8, same(1)));
  const auto refuses = [&](StringRef config, const char *runtime, StringRef words) {
    return isRefused([&] { calibrated(model, config, {{"--runtime", runtime}}); }, words);
  };
  EXPECT_TRUE(refuses("nv_medium_512", "linux", "not of 16; use --runtime baremetal"));
  EXPECT_TRUE(refuses(configWith("nv_small", R"("compression": true)"), "linux", "compression"));
  EXPECT_TRUE(refuses(configWith("nv_full", R"("bank_count": 32)"), "baremetal", "another \"base"));
}

TEST(Int8Configurations, FirstLayersAvoidTheFaultsOfImageMode) {
  const std::pair<Ints, Window> cases[] = {
      {{1, 1, 2, 28}, Window::dense({1, 17})},
      {{1, 1, 3, 42}, Window::dense({2, 26})},
      {{1, 3, 9, 33}, same(7, 2)},
      {{1, 3, 2, 12}, {{1, 32}, {1, 1}, {1, 1}, {0, 31}, {0, 0}}},
      {{1, 3, 2, 42}, {{1, 32}, {1, 1}, {1, 1}, {0, 0}, {0, 29}}},
      {{1, 3, 9, 30}, same(5, 3)}};
  for (const auto &[input, window] : cases) {
    Model model;
    model.output(model.conv(model.input(input), 8, window));
    EXPECT_EQ(faultOf(calibrated(model, "nv_small"), model.graph, model), "") << joined(input);
    for (float &value : model.inputs[0].mutableData<float>())
      value = std::round(value * 64) / 64;
    const TargetOptions pixels{{"--input-format", input[1] == 1 ? "r8" : "rgba8"},
                               {"--pixel-mean", "128"},
                               {"--pixel-scale", "0.015625"}};
    EXPECT_EQ(faultOf(calibrated(model, "nv_small", pixels), model.graph, model), "")
        << joined(input);
  }
}

TEST(Int8Configurations, AtomsOfSixteenBytesConvolveToOnePixel) {
  const std::string config = "nv_medium_512";
  const std::pair<Ints, Window> cases[] = {{{1, 40, 1, 1}, same(1)},
                                           {{1, 3, 5, 5}, Window::dense({5, 5})},
                                           {{3, 20, 2, 2}, same(3, 2)},
                                           {{1, 20, 30, 2}, same(3, 11)}};
  for (const auto &[input, window] : cases) {
    Model model;
    Value *y = model.conv(model.input(input), 40, window);
    model.output(model.binary(BinaryFn::Add, y, model.input(y->sizes())));
    EXPECT_EQ(faultOf(calibrated(model, config), model.graph, model), "") << joined(input);
  }
}

TEST(Int8Configurations, MayHaveMoreKernelsInAGroupThanLanesInAnAtom) {
  Model model;
  model.output(model.conv(model.input({3, 40, 2, 2}), 40, same(3, 2)));
  for (const char *keys :
       {R"("atomic_k": 32)", R"("atomic_k": 32, "bank_count": 2, "bank_entries": 32)"})
    EXPECT_NO_THROW(calibrated(model, configWith("nv_small", keys)).run(model.inputs, {})) << keys;
  const std::string config = configWith("nv_small", R"("atomic_k": 32)");
  EXPECT_EQ(faultOf(calibrated(model, config), model.graph, model), "");
}

TEST(Int8RandomGraphs, CalibratedWithLayersInFp16) {
  forEachRandomGraph("nv_full", [](Model &model) {
    const std::unique_ptr<Graph> graph = model.graph.clone();
    PassManager passes;
    simplifyGraph(*graph, passes);
    std::vector<std::string> chosen;
    for (const Node &node : graph->nodes())
      if (model.random() % 3 == 0)
        chosen.push_back(node.origin.name);
    return faultOf(calibrated(model, "nv_full", {{"--fp16-layers", joined(chosen)}}), model.graph,
                   model);
  });
}

TEST(Int8LayersInFp16, KeepATinyStepBesideConstantsForEachChannel) {
  constexpr double kTiny = 3e-6;
  Model model;
  Value *x = model.conv(model.input({1, 8, 6, 6}), 8, same(1));
  x = model.unary(UnaryFn::Relu, model.binary(BinaryFn::Mul, x, model.scalarFor(x, kTiny)));
  Value *sum = model.binary(BinaryFn::Add, x, model.constant({1, 8, 1, 1}, kTiny));
  model.output(sum);
  const CompiledModel compiled = calibrated(model, "nv_full", {{"--fp16-layers", sum->name}});
  EXPECT_LT(
      relativeError(compiled.run(model.inputs, {})[0], evaluateGraph(model.graph, model.inputs)[0]),
      0.02);
}

TEST(Int8RandomGraphs, QuantizedOnNvFull) {
  expectQuantizedGraphsWork("nv_full");
}

TEST(Int8RandomGraphs, QuantizedOnNvSmall) {
  expectQuantizedGraphsWork("nv_small");
}

TEST(Int8RandomGraphs, GiveTheSameBytesWithSramOfAnySize) {
  SramTrial trial;
  for (const uint64_t seed : testSeeds(40)) {
    Model model(seed);
    growRandomChain(model);
    EXPECT_TRUE(trial.keepsBytes(
        model, {},
        [&](const TargetOptions &options) {
          return calibrated(model, seed % 2 == 0 ? "nv_large" : "nv_small_256_full", options);
        }))
        << "seed " << seed;
  }
  trial.expectEachUsed(5);
}

TEST(QuantizedModels, RoundWhereTheModelDoes) {
  using Grow = Value *(*)(Model &, Value *);
  const Grow layers[] = {
      [](Model &m, Value *x) { return m.conv(x, 20, same(3)); },
      [](Model &m, Value *x) { return m.conv(x, 12, same(3, 2), 12); },
      [](Model &m, Value *x) { return m.binary(BinaryFn::Add, m.conv(x, 12, same(1)), x); },
      [](Model &m, Value *x) { return m.binary(BinaryFn::Mul, m.unary(UnaryFn::Sigmoid, x), x); },
      [](Model &m, Value *x) {
        return m.binary(BinaryFn::Sub, x, m.unary(UnaryFn::Relu, m.input(x->sizes())));
      },
      [](Model &m, Value *x) {
        return m.add(ConcatOp{1}, {x, m.conv(x, 5, same(1))});
      },
      [](Model &m, Value *x) {
        return m.add(PoolOp{PoolKind::Max, same(3, 2)}, {x});
      },
      [](Model &m, Value *x) {
        return m.add(PoolOp{PoolKind::Average, same(3), false, true}, {x});
      },
      [](Model &m, Value *x) {
        return m.add(PoolOp{PoolKind::Average, same(3)}, {x});
      },
      [](Model &m, Value *x) {
        return m.add(ReduceOp{ReduceKind::Mean, {2, 3}}, {x});
      },
      [](Model &m, Value *x) { return m.unary(UnaryFn::LeakyRelu, x, 0.1); },
      [](Model &m, Value *x) { return m.unary(UnaryFn::HardSwish, x); },
      [](Model &m, Value *x) { return m.dense(x, 30); },
  };
  for (const Grow grow : layers)
    for (const char *config : {"nv_full", "nv_small"})
      for (const ElementType storage : {ElementType::I8, ElementType::U8}) {
        Model model;
        model.output(
            grow(model, model.unary(UnaryFn::Clip, model.input({1, 12, 13, 15}), -0.7, 2)));
        EXPECT_TRUE(roundsAsTheModel(model, storage, config));
      }
}

TEST(QuantizedModels, InterpolateInFp16WithOneRounding) {
  // The second keeps its operand's extremes, and so its scale: many results are ties.
  for (const auto coordinates : {ResizeCoordinates::HalfPixel, ResizeCoordinates::Asymmetric}) {
    Model model;
    Value *x = model.unary(UnaryFn::Relu, model.input({1, 12, 13, 15}));
    model.output(model.add(
        ResizeOp{.shape = {1, 12, 26, 30}, .mode = ResizeMode::Linear, .coordinates = coordinates},
        {x}));
    EXPECT_TRUE(roundsAsTheModel(model, ElementType::U8, "nv_full"));
  }
}

TEST(QuantizedModels, GiveTheirScalesToTheMachineIr) {
  const auto graph = parseGraph(R"(version 2 graph { %x<i8,1,0> = input f32[1,2]
    %w = quantized i8[2,2] [100, -6, 33, 9] scale f32[1,2] [0.1, -0.3] zero_point i8[1,1] [0]
    %m = matmul(%x, %w)
    %y = fake_quantize(%m)
    output y %y })");
  registerBuiltinTargets();
  const auto settings =
      nvdla::backend::readSettings(withDefaults({.precision = "int8"}, findTarget("nvdla")));
  nvdla::backend::Network network(settings.hardware);
  lowerGraph(*graph, settings, network);
  const auto &filter = network.layers.front().as<nvdla::backend::Convolution>()->filter;
  EXPECT_EQ(filter.quantScales, (std::vector<float>{0.1F, 0.3F}));

  const auto integers = nvdla::backend::integerRangeOf({6 * 0.3F, -9 * 0.3F}, filter.quantScale(1));
  ASSERT_TRUE(integers);
  EXPECT_EQ(std::pair(integers->least, integers->most), std::pair(int64_t(-3), int64_t(2)));
  EXPECT_NEAR(integers->scale, 0.9, 1e-6);
}

TEST(QuantizedModels, KeepASumExactThatOverflowsTheBuffer) {
  Model model;
  model.output(model.dense(model.add(ReshapeOp{{2, 350 * 49}}, {model.input({2, 350, 7, 7})}), 37));
  for (const char *config : {"nv_full", "nv_small"})
    EXPECT_TRUE(roundsAsTheModel(model, ElementType::U8, config));
}

/// A depthwise layer whose input channels differ in size by a factor of up to 64.
void addLopsidedPair(Model &model) {
  Tensor first = model.noise({16, 8, 1, 1}, 0.3), second = model.noise({16, 1, 3, 3}, 0.3);
  for (int64_t i = 0; i < first.elementCount(); ++i)
    first.setNumber(i, std::ldexp(first.numberAt(i), -int(i / 8 % 7)));
  for (int64_t i = 0; i < second.elementCount(); ++i)
    second.setNumber(i, std::ldexp(second.numberAt(i), int(i / 9 % 7)));
  Value *x =
      model.add(ConvOp{same(1)}, {model.input({1, 8, 12, 12}), model.graph.addConstant(first)});
  model.output(model.add(ConvOp{same(3), 16},
                         {model.unary(UnaryFn::Relu, x), model.graph.addConstant(second)}));
}

double errorWith(const Model &model, StringRef config, TargetOptions options) {
  return verify(calibrated(model, config, std::move(options)), model.graph, model.inputs,
                {.threads = 1})
      .values.back()
      .totalError;
}

TEST(Int8Accuracy, EqualizationRescuesSmallChannels) {
  Model model;
  addLopsidedPair(model);
  EXPECT_LT(errorWith(model, "nv_small", {}), 0.025);
  EXPECT_TRUE(isRefused(
      [&] {
        calibrated(model, "nv_small", {{"--equalize", "off"}});
      },
      "too coarse"));
}

TEST(Int8Accuracy, LayersInFp16AreNotRoundedToInt8) {
  Model model;
  addLopsidedPair(model);
  EXPECT_LT(errorWith(model, "nv_full", {{"--fp16-layers", "conv"}}), 2e-3);
  EXPECT_GT(errorWith(model, "nv_full", {}), 5e-3);
}

TEST(Int8Accuracy, PReluTakesASlopeForEachElement) {
  Model model;
  model.output(
      model.binary(BinaryFn::PRelu, model.input({1, 9, 5, 4}), model.constant({1, 9, 5, 4})));
  EXPECT_LT(errorWith(model, "nv_small", {}), 0.03);
}

TEST(Int8Accuracy, ABoundMayLieBetweenCoarseStepsOfItsInput) {
  for (const float bound : {-0.03F, -0.04F, -0.05F}) {
    Model model;
    Value *x = model.unary(UnaryFn::Abs, model.input({1, 9, 5, 4}));
    model.output(model.binary(BinaryFn::Min, x, model.scalarFor(x, bound)));
    EXPECT_LT(errorWith(model, "nv_small", {}), 0.01) << bound;
  }
}

TEST(Int8Refusals, NameWhatTheConfigurationLacks) {
  Model model;
  Value *x = model.input({1, 8, 4, 4});
  model.output(model.unary(UnaryFn::Sigmoid, x)).output(model.add(LrnOp{5, 0.5, 0.75, 2}, {x}));
  const std::string config = configWith("nv_small", R"("cdp": false)");
  EXPECT_TRUE(isRefused([&] { calibrated(model, config); },
                        "it needs a lookup table, and custom has none"));
  EXPECT_TRUE(isRefused([&] { calibrated(model, config); }, "in int8 it needs the CDP"));
  EXPECT_TRUE(isRefused(
      [&] {
        calibrated(model, "nv_small", {{"--fp16-layers", "v0"}});
      },
      "which nv_small lacks"));
  EXPECT_TRUE(isRefused(
      [&] {
        calibrated(model, "nv_full", {{"--fp16-layers", "v9"}});
      },
      "is called 'v9'"));
  EXPECT_TRUE(isRefused([&] { compileInInt8(model.graph, "nv_small"); }, "dlac calibrate"));
}

} // namespace
} // namespace dlac::nvdla_test
