#include "ir/text/Text.h"
#include "kernels/Evaluator.h"
#include "passes/Passes.h"
#include "quant/Quantize.h"
#include "tests/support/Refusal.h"

namespace dlac::quant {
namespace {

using Floats = std::vector<float>;

Floats resultOf(const Graph &graph, ArrayRef<Tensor> inputs = {}) {
  return evaluateGraph(graph, inputs).front().asFloats().data<float>().vec();
}

std::unique_ptr<Graph> graphOf(StringRef statements) {
  return parseGraph(text("version 2 graph { ", statements, " output y %y }"));
}

TEST(FakeQuantize, RoundsTiesToEvenAndSaturates) {
  const Tensor x = Tensor::ofFloats({6}, {0.25, 0.75, 1.3, -9, 200, -0.3});
  const auto graph =
      graphOf("%x = input f32[6] %y = fake_quantize(%x) {storage=u8, scale=0.5, zero_point=3}");
  const Floats expected{0, 1, 1.5, -1.5, 126, -0.5};
  EXPECT_EQ(resultOf(*graph, x), expected);
  restoreRounding(*graph);
  EXPECT_TRUE(graph->outputs()[0].value->producedBy<DequantizeOp>());
  EXPECT_EQ(resultOf(*graph, x), expected);
  EXPECT_EQ(resultOf(*graphOf("%x = input f32[6] %y = fake_quantize(%x) {storage=i4}"), x),
            (Floats{0, 1, 1, -8, 7, 0}));
}

TEST(QuantizedIr, RefusesParametersThatDoNotFit) {
  const std::pair<const char *, const char *> cases[] = {
      {"%y = fake_quantize(%x) {scale=0}", "the scale 0"},
      {"%y = fake_quantize(%x) {zero_point=128}", "outside the range of i8"},
      {"%y = fake_quantize(%x) {storage=f16}", "not to f16"},
      {"%y<i8,2,0> = fake_quantize(%x)", "other quantisation parameters"},
      {"%y = quantized i8[2] [1, 2] scale f32[1] [1] zero_point u8[1] [0]",
       "cannot have the scale"},
      {"%s = input f32[2] %z = input i8[2] %y = quantize(%x, %s, %z) {block_size=2}",
       "does not cover axis 0"},
  };
  for (const auto &entry : cases)
    EXPECT_TRUE(isRefused([&] { graphOf(text("%x = input f32[5] ", entry.first)); }, entry.second))
        << entry.first;
}

// As release ed0f34e prints a quantised model after absorb-quantization.
constexpr char kVersion1[] = R"(version 1
graph {
  %x = input f32[2,2]
  %c = unary(%x) {fn=clip, alpha=-8, beta=30} : f32[2,2] from Clip "c"
  %wf = constant f32[2,2] [1, -0.5, 0.25, 0.07]
  %m = matmul(%c, %wf) : f32[2,2] from MatMul "m"
  %y<u8,0.1,3> = unary(%m) {fn=clip, alpha=-0.30000000447034836, beta=25.200000375509262} : f32[2,2] from DequantizeLinear "y"
  output y %y
}
)";

TEST(TextVersion1, AClipThatStoodForARoundingStillRounds) {
  const auto graph = parseGraph(kVersion1);
  const Value &y = *graph->outputs()[0].value;
  ASSERT_TRUE(y.producedBy<FakeQuantizeOp>());
  EXPECT_EQ(y.name, "y");
  EXPECT_EQ(y.producer()->describe(), "DequantizeLinear 'y'");
  EXPECT_TRUE(y.quantization == (Quantization{ElementType::U8, 0.1F, 3}));
  EXPECT_TRUE(graph->nodes().front().as<UnaryOp>());
  EXPECT_EQ(resultOf(*graph, Tensor::ofFloats({2, 2}, {0.02, 4, 99, 0})),
            (Floats{10 * 0.1F, 3 * 0.1F, 252 * 0.1F, -3 * 0.1F}));
}

TEST(TextVersion2, AClipIsAClip) {
  const auto graph = parseGraph(text("version 2", StringRef(kVersion1).drop_front(9)));
  EXPECT_TRUE(graph->outputs()[0].value->producedBy<UnaryOp>());
}

constexpr char kBlocks[] = R"(%q = constant i4[2,3] [1, 2, 3, -8, 7, 0]
  %s = constant f32[2,2] [1, 10, 0.5, 2]
  %z = constant i4[2,2] [0, 1, -1, 2] )";

TEST(Blocks, ShareTheirParametersAndTheLastMayBeShort) {
  const auto graph = graphOf(text(kBlocks, "%y = dequantize(%q, %s, %z) {axis=1, block_size=2}"));
  const Floats expected{1, 2, 20, -3.5, 4, -4};
  EXPECT_EQ(resultOf(*graph), expected);
  EXPECT_TRUE(expandBlocks(*graph));
  EXPECT_EQ(resultOf(*graph), expected);
  EXPECT_EQ(resultOf(*graphOf(text(
                         kBlocks,
                         "%x = input f32[2,3] %y = quantize(%x, %s, %z) {axis=1, block_size=2}")),
                     Tensor::ofFloats({2, 3}, expected)),
            (Floats{1, 2, 3, -8, 7, 0}));
}

TEST(Blocks, FollowATransposeThroughTheCommonPasses) {
  const auto graph = graphOf(text(
      kBlocks,
      "%w = dequantize(%q, %s, %z) {axis=1, block_size=2} %y = transpose(%w) {permutation=[1,0]}"));
  PassManager passes;
  simplifyGraph(*graph, passes);
  const Node &node = *graph->outputs()[0].value->producer();
  EXPECT_EQ(node.op().attributeText(), "block_size=2");
  EXPECT_EQ(node.input()->constant()->bytes().size(), 3U);
  EXPECT_EQ(resultOf(*graph), (Floats{1, -3.5, 2, 4, 20, -4}));
}

TEST(Absorption, KeepsTheIntegersThroughAReshapeAndAFoldedScale) {
  const auto graph = graphOf(R"(%x = input f32[1,2]
    %q = constant u4[2,1,2] [15, 0, 3, 9]
    %s = constant f32[1,1,2] [0.1, 0.3]
    %z = constant u4[1,1,2] [8, 7]
    %d = dequantize(%q, %s, %z)
    %w = reshape(%d) {shape=[2,2]}
    %m = matmul(%x, %w)
    %f = constant f32[1,2] [2, -4]
    %y = binary(%m, %f) {fn=mul})");
  const Tensor x = Tensor::ofFloats({1, 2}, {1, 2});
  const Floats expected = resultOf(*graph, x);
  absorbQuantization(*graph);
  ASSERT_EQ(graph->nodes().size(), 1U);
  const std::string printed = printGraph(*graph->clone());
  EXPECT_TRUE(StringRef(printed).contains(
      "quantized u4[2,2] [15, 0, 3, 9] scale f32[1,2] [0.2, -1.2] zero_point u4[1,2] [8, 7]"))
      << printed;
  EXPECT_EQ(resultOf(*graph, x), expected);
}

} // namespace
} // namespace dlac::quant
