#include "kernels/Sources.h"
#include "tests/unit/kernels/ControlGraphs.h"
#include "tests/unit/kernels/Tensors.h"

namespace dlac::testing {
namespace {

TEST(Evaluator, LoopStacksRowsUntilItsConditionFails) {
  const Tensors outputs = evaluateGraph(*parseGraph(kFibonacci), Tensor::ofInts({}, {6}));
  EXPECT_EQ(numbers(outputs[0]), (Numbers{1, 1, 2, 3, 5}));
  EXPECT_EQ(numbers(outputs[1]), (Numbers{8}));
}

TEST(Evaluator, RefusesMoreTripsThanThereIsRoomFor) {
  const std::string message =
      refusalOf([] { evaluateGraph(*parseGraph(kFibonacci), Tensor::ofInts({}, {1000})); });
  EXPECT_NE(message.find("more than the 8 trips"), std::string::npos) << message;
}

TEST(Evaluator, TheBranchTakenDecidesASize) {
  const auto run = [](bool cut) {
    return numbers(
        evaluateGraph(*parseGraph(kUnevenBranches), {Tensor::filled({ElementType::Bool, {}}, cut),
                                                     Tensor::ofFloats({3}, {1, 2, 3})})[0]);
  };
  EXPECT_EQ(run(true), (Numbers{1, 2, 1, 2, 3}));
  EXPECT_EQ(run(false), (Numbers{-1, -2, -3, 1, 2, 3}));
}

TEST(Evaluator, RefusesInputsThatDoNotFit) {
  const auto refusal = [](ElementType element, Ints sizes) {
    return refusalOf([&] { evaluateGraph(*parseGraph(kPairs), Tensor(element, sizes)); });
  };
  EXPECT_EQ(refusal(ElementType::F32, {4}), "");
  EXPECT_EQ(refusal(ElementType::F32, {10}), "input 'x': size 'N' is 10, outside its bounds 1..9");
  EXPECT_EQ(refusal(ElementType::I8, {4}), "input 'x': found i8[4] where f32[4] is needed");
  EXPECT_NE(refusal(ElementType::F32, {5}).find("f32[5] cannot be reshaped to f32[2,2]"),
            std::string::npos);
}

TEST(Evaluator, LaterNodesReadWhatTheObserverPutInPlace) {
  const auto graph = parseGraph(
      "graph { %x = input f32[1] %a = unary(%x) {fn=neg} %y = unary(%a) {fn=abs} output y %y }");
  std::string seen;
  const auto observe = [&](const Value &value, Tensor &tensor) {
    seen += value.name;
    if (value.name == "a")
      tensor = Tensor::ofFloats({1}, {-7});
  };
  EXPECT_EQ(numbers(evaluateGraph(*graph, Tensor::ofFloats({1}, {2}), {.observe = observe})[0]),
            (Numbers{7}));
  EXPECT_EQ(seen, "xay");
}

TEST(KernelSources, GiveWhatCodeNeedsOnceAndNothingElse) {
  KernelSources sources;
  sources.require("silu_f32(sigmoid_f32(x)); // tanh_f32");
  EXPECT_EQ(sources.text(),
            "static inline float sigmoid_f32(float x) {\n  return 1 / (1 + expf(-x));\n}\n\n"
            "static inline float silu_f32(float x) {\n  return x * sigmoid_f32(x);\n}\n\n");
}

} // namespace
} // namespace dlac::testing
