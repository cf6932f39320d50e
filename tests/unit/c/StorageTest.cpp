// Values that share memory must not disturb each other.

#include "ir/Builder.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "tests/unit/c/Programs.h"
#include "tests/unit/kernels/ControlGraphs.h"

namespace dlac::testing {
namespace {

/// Adds nodes that can alias or overwrite their operands, on recent vectors.
void addRandomWeb(Graph &graph, std::mt19937 &random) {
  Builder builder(graph);
  std::vector<Value *> values = {
      graph.addInput(text("x", graph.inputs().size()), {ElementType::F32, {8}})};
  const auto recent = [&] {
    return values[values.size() - 1 - random() % std::min<size_t>(values.size(), 4)];
  };
  const auto part = [&](Value *x, int64_t size) {
    return builder.slice(x, 0, random() % (x->size(0) - size + 1), size);
  };
  for (int step = 0; step < 14; ++step) {
    Value *a = recent(), *b = recent();
    const int64_t shared = std::min(a->size(0), b->size(0));
    switch (random() % 6) {
    case 0:
      values.push_back(builder.binary(BinaryFn::Sub, part(a, shared), part(b, shared)));
      break;
    case 1:
      values.push_back(builder.unary(UnaryFn::Neg, a));
      break;
    case 2:
      values.push_back(builder.add(SoftmaxOp{.logarithm = true}, a));
      break;
    case 3:
      values.push_back(part(a, (a->size(0) + 1) / 2));
      break;
    default:
      values.push_back(
          builder.reshape(builder.concat({builder.raiseRank(a, 2), builder.raiseRank(b, 2)}, 1),
                          {a->dim(0) + b->dim(0)}));
    }
  }
  for (Value *output : {values.back(), recent(), values[random() % values.size()]})
    graph.addOutput(text("y", graph.outputs().size()), output);
}

TEST(Storage, RandomWebsOfViewsAgreeWithTheReference) {
  std::mt19937 random(1);
  Graph graph;
  for (int web = 0; web < 100; ++web)
    addRandomWeb(graph, random);
  expectSameAsReference(graph);
  expectSameAsReference(graph, {{"--optimize", "size"}});
}

TEST(Storage, ChainsPartsAndOutputsNeedNoArena) {
  EXPECT_EQ(arenaBytes(*parseGraph(R"(graph {
    %x = input f64[1,4000]
    %a = unary(%x) {fn=exp}
    %b = binary(%a, %x) {fn=mul}
    %c = softmax(%b) {axis=1}
    %half = slice(%x) {starts=[0,2000], sizes=[1,2000], steps=[1,1]}
    %d = unary(%half) {fn=neg}
    %joined = concat(%c, %d) {axis=1}
    %y = reshape(%joined) {shape=[6000]}
    output y %y })")),
            64);
}

TEST(Storage, ForSizeASmallPartDoesNotKeepItsWholeAlive) {
  EXPECT_LE(arenaBytes(*parseGraph(R"(graph {
    %x = input f64[8000]
    %a = softmax(%x)
    %few = slice(%a) {starts=[0], sizes=[8], steps=[1]}
    %b = softmax(%x) {logarithm=true}
    %sum = reduce(%b) {axes=[0]}
    %y = binary(%few, %sum) {fn=add}
    output y %y })"),
                       {{"--optimize", "size"}}),
            64128);
}

TEST(Storage, ALoopDoesNotOverwriteWhatItCaptured) {
  expectSameAsReference(*parseGraph(R"(graph {
    %x = input f32[40]
    %three = constant i64[] [3]  %go = constant bool[] [1]
    %captured = softmax(%x)
    %p, %q, %rows = loop(%three, %go, %x, %captured, %captured) {carried_count=2, trips=3} region {
      %trip = input i64[]  %going = input bool[]  %p = input f32[40]  %q = input f32[40]  %c = input f32[40]
      %s = softmax(%c)
      %row = concat(%s, %p, %c)
      output going %going  output p %q  output q %p  output row %row
    }
    output p %p  output q %q  output rows %rows })"));
}

TEST(ControlFlow, ALoopReportsHowManyRowsItStacked) {
  const auto graph = parseGraph(kFibonacci);
  const auto program = compileToC(*graph);
  for (int64_t limit : {0, 6, 30})
    expectSameAsReference(*graph, *program, Tensor::ofInts({}, {limit}));
  const std::string message = refusalOf([&] { program->run(Tensor::ofInts({}, {1000}), {}); });
  EXPECT_NE(message.find("more than the 8 trips"), std::string::npos) << message;
}

TEST(ControlFlow, ALoopsCounterIsNoSizeOfTheModel) {
  const auto graph = parseGraph(R"(symbol "trip 0" 1..9 graph {
    %x = input f32["trip 0"]
    %two = constant i64[] [2]  %go = constant bool[] [1]
    %y = loop(%two, %go, %x) {carried_count=1} region {
      %trip = input i64[]  %going = input bool[]  %x = input f32["trip 0"]
      %y = binary(%x, %x) {fn=add}
      output going %going  output y %y
    }
    output y %y })");
  expectSameAsReference(*graph, *compileToC(*graph), Tensor::ofFloats({3}, {1, 2, 3}));
}

TEST(ControlFlow, TheBranchTakenDecidesASize) {
  const auto graph = parseGraph(kUnevenBranches);
  const auto program = compileToC(*graph);
  for (bool cut : {false, true})
    expectSameAsReference(
        *graph, *program,
        {Tensor::filled({ElementType::Bool, {}}, cut), Tensor::ofFloats({3}, {1, 2, 3})});
}

} // namespace
} // namespace dlac::testing
