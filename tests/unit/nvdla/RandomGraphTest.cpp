#include "tests/unit/nvdla/RandomGraph.h"
#include "verify/Compare.h"

#include "targets/nvdla/Settings.h"
#include "tests/unit/nvdla/Int8Harness.h"
#include "tests/unit/nvdla/SramTrial.h"

#include <set>

namespace dlac::nvdla_test {
namespace {

/// Half the graphs get the defaults; the others a level, switches and a descriptor layout by lot.
TargetOptions drawOptions(std::mt19937_64 &random) {
  TargetOptions options;
  if (random() % 2 == 0)
    return options;
  for (const TargetOption &option : nvdla::backend::nvdlaOptions()) {
    const bool isSwitch = option.valueName == "on|off";
    if (option.name == "-O" || option.name == "--descriptors" || (isSwitch && random() % 4 == 0))
      options[option.name] = option.choices[random() % option.choices.size()];
  }
  return options;
}

TEST(RandomGraphs, PassTheStrictRulesAndMatchTheReference) {
  // With an eighth of the convolution buffer, small tensors need tiles and splits too.
  const std::string cramped = configWith("nv_full", R"("bank_entries": 32)");
  for (const uint64_t seed : testSeeds(400)) {
    Model model(seed);
    growRandomGraph(model);
    EXPECT_TRUE(
        matchesReference(model, drawOptions(model.random), seed % 3 == 0 ? cramped : "nv_full"))
        << "seed " << seed;
  }
}

TEST(RandomGraphs, OfVolumesMatchTheReference) {
  for (const uint64_t seed : testSeeds(80)) {
    Model model(seed);
    growRandomGraph(model, true);
    EXPECT_TRUE(matchesReference(model, drawOptions(model.random))) << "seed " << seed;
  }
}

TEST(RandomGraphs, GiveTheSameBytesWithSramOfAnySize) {
  const std::string cramped = configWith("nv_full", R"("bank_entries": 32)");
  SramTrial trial;
  for (const uint64_t seed : testSeeds(120)) {
    Model model(seed);
    seed % 2 == 0 ? growRandomGraph(model) : growRandomChain(model);
    EXPECT_TRUE(trial.keepsBytes(model, drawOptions(model.random),
                                 [&](const TargetOptions &options) {
                                   return compile(model.graph, options,
                                                  seed % 3 == 0 ? cramped : "nv_full");
                                 }))
        << "seed " << seed;
  }
  trial.expectEachUsed(5);
}

/// The small graphs above seldom gain enough from these.
TEST(RandomGraphs, ClassifiersKeepTheirResultsUnderTheOptimisationsForCycles) {
  std::set<std::string> unseen{"--data-reuse", "--pipeline",  "--narrow-tiles", "--pack-tail",
                               "--merge-sums", "--pool-rows", "--stack-rows"};
  TargetOptions allOff;
  for (const std::string &name : unseen)
    allOff[name] = "off";
  // The SDP's factors share a shift within a layer, so a tail of its own may round an element
  // apart.
  allOff.erase("--pack-tail");
  constexpr std::array kConfigs{"nv_small", "nv_full", "nv_small_256", "nv_large"};
  for (const uint64_t seed : testSeeds(32)) {
    SCOPED_TRACE(text("seed ", seed));
    Model model(seed);
    growRandomClassifier(model);
    const StringRef config = kConfigs[seed % kConfigs.size()];
    const auto build = [&](const TargetOptions &options) {
      return config == "nv_full" ? compile(model.graph, options)
                                 : calibrated(model, config, options);
    };
    const CompiledModel compiled = build({});
    EXPECT_TRUE(config == "nv_full" ? matchesReference(model)
                                    : agree(compiled, build(allOff), model.inputs));
    EXPECT_LT(largestError(compiled.run(model.inputs, {}),
                           build({{"--pack-tail", "off"}}).run(model.inputs, {})),
              0.01);
    EXPECT_TRUE(seed % 2 == 0 || SramTrial().keepsBytes(model, {}, build));
    std::erase_if(unseen, [&](const std::string &name) {
      return build({{name, "off"}}).program->costs().cycles != compiled.program->costs().cycles;
    });
  }
  if (!std::getenv("DLAC_TEST_SEEDS")) {
    EXPECT_EQ(joined(unseen), "");
  }
}

} // namespace
} // namespace dlac::nvdla_test
