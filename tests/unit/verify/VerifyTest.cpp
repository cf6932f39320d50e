#include "verify/Verify.h"
#include "ir/ops/MatMul.h"
#include "ir/text/Text.h"
#include "kernels/Evaluator.h"

#include <gtest/gtest.h>

namespace dlac {
namespace {

/// Evaluates a graph and shows every node as a layer.
class TracedProgram final : public Program {
public:
  explicit TracedProgram(std::unique_ptr<Graph> graph) : graph_(std::move(graph)) {}

  Tensors run(ArrayRef<Tensor> inputs, const RunOptions &options) override {
    return evaluateGraph(
        *graph_, inputs,
        {1, [&](const Value &value, Tensor &tensor) {
           if (value.producer())
             options.onLayer({"layer " + value.name, value.name, tensor, kFloatTolerance});
         }});
  }
  void write(StringRef) const override {}
  void bench(ArrayRef<Tensor>, const RunOptions &, llvm::raw_ostream &) override {}
  double tolerance() const override { return kFloatTolerance; }

private:
  std::unique_ptr<Graph> graph_;
};

std::unique_ptr<Graph> chain(StringRef slope, StringRef output = "%c") {
  return parseGraph(text("graph { %x = input f32[2] %a = unary(%x) {fn=neg} ",
                         "%b = unary(%a) {fn=leaky_relu, alpha=", slope,
                         "} %c = unary(%b) {fn=exp} output y ", output, " }"));
}

std::string wrongValues(std::unique_ptr<Graph> compiled) {
  const CompiledModel model{.program = std::make_unique<TracedProgram>(std::move(compiled)),
                            .outputNames = {"y"}};
  const Verification verification =
      verify(model, *chain("0.1"), Tensor::ofFloats({2}, {1, -2}), {});
  std::string wrong;
  for (const CheckedValue &value : verification.values)
    wrong += value.passes() ? "" : value.valueName;
  EXPECT_EQ(verification.passes(), wrong.empty());
  return wrong;
}

TEST(Verify, BlamesTheFaultyLayerAndNoLaterOne) {
  EXPECT_EQ(wrongValues(chain("0.1")), "");
  EXPECT_EQ(wrongValues(chain("0.2")), "b");
}

TEST(Verify, SeesAFaultAfterTheLastLayer) {
  EXPECT_EQ(wrongValues(chain("0.1", "%b")), "y");
}

/// Each of the layers multiplies by `weight`.
std::unique_ptr<Graph> products(int depth, float weight) {
  auto graph = std::make_unique<Graph>();
  Value *x = graph->addInput("x", {ElementType::F32, {1, 1}});
  for (int layer = 0; layer < depth; ++layer) {
    x = graph->addNode(MatMulOp{}, {x, graph->addConstant(Tensor::ofFloats({1, 1}, {weight}))})
            .output();
    x->name = text("v", layer);
  }
  graph->addOutput("y", x);
  return graph;
}

Verification verifyProducts(int depth, float weight, std::optional<double> tolerance = {}) {
  const CompiledModel model{.program = std::make_unique<TracedProgram>(products(depth, weight)),
                            .outputNames = {"y"}};
  return verify(model, *products(depth, 1), Tensor::ofFloats({1, 1}, {3}), {}, tolerance);
}

TEST(Verify, FailsANetworkWhoseLayersAllPass) {
  const Verification verification = verifyProducts(4, 1.00005F);
  EXPECT_EQ(verification.firstWrongValue(), nullptr);
  EXPECT_FALSE(verification.passes());
  EXPECT_TRUE(verifyProducts(4, 1.00005F, 1e-3).passes());
}

TEST(Verify, AllowsADeeperNetworkMoreButNotWithoutEnd) {
  EXPECT_FALSE(verifyProducts(6, 1.00003F).passes());
  EXPECT_TRUE(verifyProducts(18, 1.00001F).passes());
  EXPECT_FALSE(verifyProducts(60, 1.00001F).passes());
}

} // namespace
} // namespace dlac
