// Models whose plainest mapping NVIDIA's runtime, driver or RTL gets wrong. Every run is under the
// simulator's strict rules, which know those faults.
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "kernels/Evaluator.h"
#include "nvdla-sim/Simulator.h"
#include "targets/nvdla/codegen/Bins.h"
#include "tests/support/Refusal.h"
#include "tests/unit/nvdla/Inspection.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla_test {
namespace {

const TargetOptions kOlder{{"--descriptors", "2018"}};
constexpr int64_t kMebibyte = 1 << 20;

double relativeError(const Model &model, const TargetOptions &options) {
  const Tensor got = compile(model.graph, options).run(model.inputs, {})[0];
  const Tensor expected = evaluateGraph(model.graph, model.inputs)[0];
  double errors = 0, squares = 0;
  for (const auto [a, b] : llvm::zip(got.data<float>(), expected.data<float>())) {
    errors += std::pow(a - b, 2);
    squares += std::pow(b, 2);
  }
  return std::sqrt(errors / squares);
}

TEST(Boards, SoftmaxOfSeveralRowsIsAccurateOnTheEngines) {
  for (const Ints &shape : {Ints{4, 10}, {1, 21, 8, 8}, {2, 1000}, {2, 9000}, {1, 3000, 2}})
    for (const double deviation : {0.1, 3.0, 30.0}) {
      Model m;
      m.output(m.add(SoftmaxOp{1}, {m.input(shape)}));
      // Sixteenths, which fp16 holds, so that all the error is the layer's own.
      for (float &value : m.inputs[0].mutableData<float>())
        value = float(std::round(value * deviation * 16) / 16);
      EXPECT_LT(relativeError(m, kOlder), 2e-3) << joined(shape) << " of deviation " << deviation;
    }
}

TEST(Boards, SoftmaxOnTheEnginesGivesAMaskedScoreNothing) {
  Model m;
  m.output(m.add(SoftmaxOp{1}, {m.input({2, 40})}));
  m.inputs[0].setNumber(3, -65504);
  m.inputs[0].setNumber(4, -100);
  const Tensor scores = compile(m.graph, kOlder).run(m.inputs, {})[0];
  EXPECT_EQ(scores.numberAt(3), 0);
  EXPECT_EQ(scores.numberAt(4), 0);
}

TEST(Boards, SoftmaxesSideBySideGetATaskEachIn2018) {
  Model m;
  m.output(m.add(SoftmaxOp{1}, {m.input({1, 16})})).output(m.add(SoftmaxOp{1}, {m.input({1, 32})}));
  TargetOptions options = kOlder;
  options["--engine-softmax"] = "off";
  EXPECT_TRUE(matchesReference(m, options));
  EXPECT_EQ(llvm::count_if(
                Inspection(m, options).loadable.tasks,
                [](const nvdla::Task &task) { return task.processor == nvdla::Processor::Emu; }),
            2);
}

TEST(Boards, ManySoftmaxesTakeNoCpuTask) {
  Model m;
  Value *x = m.input({1, 16});
  for (int step = 0; step < 150; ++step)
    x = m.add(SoftmaxOp{1}, {m.dense(x, 16)});
  EXPECT_LT(relativeError(m.output(x), {}), 2e-3);
  EXPECT_EQ(Inspection(m).loadable.tasks.size(), 1);
}

TEST(Boards, MorePortsThanOpenFilesAreRefused) {
  Model m;
  for (int i = 0; i < 499; ++i)
    m.output(m.unary(UnaryFn::Relu, m.input({1, 4})));
  EXPECT_TRUE(isRefused([&] { compile(m.graph); }, "open files in NVIDIA's runtime"));
}

TEST(Boards, ReversalsAndTransposesTakeFewAddresses) {
  const std::pair<Ints, Op> cases[] = {
      {{1, 1, 130, 130}, SliceOp{{0, 0, 129, 129}, {1, 1, 130, 130}, {1, 1, -1, -1}}},
      {{2, 20, 67, 71}, SliceOp{{1, 0, 65, 70}, {2, 20, 33, 70}, {-1, 1, -2, -1}}},
      {{1, 3, 20011}, SliceOp{{0, 0, 20010}, {1, 3, 20011}, {1, 1, -1}}},
      {{1, 2, 7, 8, 9, 10, 11}, TransposeOp{{0, 1, 6, 5, 4, 3, 2}}}};
  for (const auto &[shape, op] : cases) {
    Model m;
    m.output(m.add(op, {m.input(shape)}));
    for (const TargetOptions &options : {kOlder, {}, {{"-O", "0"}}})
      EXPECT_TRUE(matchesReference(m, options));
    EXPECT_LT(Inspection(m).sdpCount(), 500) << joined(shape);
  }
}

TEST(Boards, MoreAddressesThanIdsAreRefused) {
  Model m;
  for (int i = 0; i < 70; ++i)
    m.output(
        m.add(SliceOp{{0, 0, 249, 0}, {1, 1, 250, 2}, {1, 1, -1, 1}}, {m.input({1, 1, 250, 2})}));
  EXPECT_TRUE(isRefused([&] { compile(m.graph, kOlder); }, "--descriptors 2019 needs far fewer"));
  EXPECT_TRUE(matchesReference(m));
}

TEST(Boards, WinogradModeHasAtMostOnePadOnTheLeft) {
  auto usesWinograd = [](int64_t pad) {
    Model m;
    m.output(m.conv(m.input({1, 16, 46 - 2 * pad, 46 - 2 * pad}), 16,
                    {{3, 3}, {1, 1}, {1, 1}, {pad, pad}, {pad, pad}}))
        .measure();
    return Inspection(m).convs().front().convMode == nvdla::ConvMode::Winograd;
  };
  EXPECT_TRUE(usesWinograd(1));
  EXPECT_FALSE(usesWinograd(2));
}

TEST(Boards, AnOperandOfOnePixelIsPerChannel) {
  Model m;
  m.output(m.binary(BinaryFn::Add, m.dense(m.input({1, 20}), 40), m.input({1, 40})));
  EXPECT_TRUE(matchesReference(m));
  for (const nvdla::SdpOp &sdp : Inspection(m).all<nvdla::SdpOp>())
    for (const nvdla::SdpStage &stage : {sdp.x1, sdp.x2, sdp.y})
      EXPECT_NE(stage.mode, nvdla::OperandMode::PerElement);
}

/// One pixel, repeated to so many mebibytes in fp16.
Value *spread(Model &m, int64_t mebibytes) {
  return m.add(ExpandOp{{1, 16, mebibytes * 8, 4096}}, {m.input({1, 16, 1, 1})});
}

Value *largestOf(Model &m, Value *x) {
  return m.add(ReduceOp{ReduceKind::Max, {2, 3}}, {x});
}

TEST(Boards, APoolPastTheLargestMemoryIsDivided) {
  Model m;
  Value *a = m.conv(spread(m, 200), 16, same(1)), *b = m.conv(a, 16, same(1));
  m.output(largestOf(m, m.binary(BinaryFn::Add, a, b)));
  const Inspection compiled(m, {{"--fuse-steps", "off"}, {"--fuse-pooling", "off"}});
  EXPECT_GT(compiled.costs.workingBytes, 512 * kMebibyte);
  EXPECT_EQ(joined(nvdla::sim::check(compiled.loadable)), "");
}

TEST(Boards, WhatTheDriverCannotHoldIsRefused) {
  Model one, all;
  one.output(largestOf(one, spread(one, 513)));
  EXPECT_TRUE(isRefused([&] { compile(one.graph); }, "513 MiB in one piece"));
  all.output(spread(all, 300)).output(spread(all, 300));
  EXPECT_TRUE(isRefused([&] { compile(all.graph); }, "rounds each memory up to a power of two"));
}

TEST(Boards, BareMetalIsBoundOnlyByTheAddresses) {
  const TargetOptions bareMetal{{"--runtime", "baremetal"}};
  Model large, ports, huge;
  large.output(spread(large, 513)).output(spread(large, 513));
  EXPECT_NO_THROW(compile(large.graph, bareMetal));
  for (int i = 0; i < 501; ++i)
    ports.output(ports.unary(UnaryFn::Relu, ports.input({1, 4})));
  EXPECT_NO_THROW(compile(ports.graph, bareMetal));
  for (int i = 0; i < 5; ++i)
    huge.output(spread(huge, 900));
  EXPECT_TRUE(isRefused(
      [&] { compile(huge.graph, bareMetal, configWith("nv_full", R"("address_bits": 32)")); },
      "more than the 32-bit addresses"));
}

TEST(Boards, BinsFillPowersOfTwo) {
  const auto bins = nvdla::backend::packIntoBins(std::vector(29, 32 * kMebibyte), 256);
  EXPECT_EQ(bins.sizeBytes,
            std::vector({512 * kMebibyte, 256 * kMebibyte, 128 * kMebibyte, 32 * kMebibyte}));
  EXPECT_EQ(bins.places[17].bin, 1);
  EXPECT_EQ(bins.places[17].offsetBytes, 32 * kMebibyte);
}

} // namespace
} // namespace dlac::nvdla_test
