#include "ir/Builder.h"
#include "ir/text/Text.h"
#include "tests/support/Refusal.h"

namespace dlac {
namespace {

constexpr char kEveryConstruct[] = R"(version 2
symbol "batch size" 1..8
graph {
  %x = input f32["batch size",2,3]
  %flag = input bool[]
  %"a \22name\22" = constant f32[1,1,3] [0.1, -inf, 1e-45]
  %0<i8,0.5,-3> = binary(%x, %"a \22name\22") {fn=add} : f32["batch size",2,3] from Add "stem/add"
  %1 = constant f32[3] [1, 2, 3]
  %"1" = layer_norm(%0, none, %1) {axis=2, epsilon=1e-05} : f32["batch size",2,3]
  %y = if(%flag, %"1") {results=[f32[6*"batch size"]]} region {
    %0 = input f32["batch size",2,3]
    %1 = reshape(%0) {shape=[6*"batch size"]} : f32[6*"batch size"]
    output then %1
  } region {
    %0 = input f32["batch size",2,3]
    %1 = reshape(%0) {shape=[6*"batch size"]} : f32[6*"batch size"]
    output else %1
  } : f32[6*"batch size"]
  output y %y
  %2 = constant f8e4m3fn[2] hex "7F38"
  output small %2
  %3 = constant i64[1] [-9223372036854775807]
  output large %3
}
)";

::testing::AssertionResult parseIsRefused(StringRef body, StringRef words) {
  return isRefused([&] { parseGraph(text("graph {\n%x = input f32[1,4,5,5]\n", body, "}")); },
                   words);
}

TEST(Text, RoundTrips) {
  EXPECT_EQ(printGraph(*parseGraph(kEveryConstruct)), kEveryConstruct);
}

TEST(Text, RoundTripsQuantizationAndPackedTypes) {
  constexpr char kText[] = R"(version 2
graph {
  %w = quantized i4[3] [-8, 7, 0] scale f32[3] [0.5, 2, 1] zero_point i4[1] [-1]
  %0 = fake_quantize(%w) {storage=u8, scale=0.25, zero_point=3} : f32[3]
  %scale = constant f32[2] [1, 2]
  %zero = constant u2[2] [0, 3]
  %y = quantize(%0, %scale, %zero) {block_size=2} : u2[3]
  output y %y
  %1 = constant f4e2m1[3] hex "010F07"
  output narrow %1
}
)";
  EXPECT_EQ(printGraph(*parseGraph(kText)), kText);
}

TEST(Text, ErrorsNameTheLineAndTheCause) {
  EXPECT_TRUE(parseIsRefused("%y = unary(%z) {fn=relu}", "line 3: %z is not defined"));
  EXPECT_TRUE(parseIsRefused("%y = unary(%x) {fun=relu}", "no attribute 'fun'"));
  EXPECT_TRUE(
      parseIsRefused("%y = unary(%x) {fn=relu} : f32[2]", "gives f32[1,4,5,5], not f32[2]"));
  EXPECT_TRUE(parseIsRefused("%c = constant f32[3] [1, 2]", "has 3 elements, not 2"));
  EXPECT_TRUE(isRefused([] { parseGraph("version 3 graph {}"); }, "reads versions 1 to 2"));
}

TEST(Text, DeepNestingIsRefused) {
  std::string size;
  for (int level = 0; level < 100000; ++level)
    size += "min(";
  EXPECT_TRUE(parseIsRefused("%y = input f32[" + size, "nesting"));
}

TEST(Inference, RefusesOperandsThatDoNotFit) {
  EXPECT_TRUE(parseIsRefused("%y = reshape(%x) {shape=[99]}", "element counts differ"));
  EXPECT_TRUE(parseIsRefused("%y = transpose(%x) {permutation=[0,1,1,2]}", "not distinct"));
  EXPECT_TRUE(parseIsRefused("%y = softmax(%x) {axis=4}", "axis 4"));
  EXPECT_TRUE(parseIsRefused("%z = input f32[1,3,5,5] %y = binary(%x, %z)", "do not broadcast"));
  EXPECT_TRUE(parseIsRefused("%y = slice(%x) {starts=[0,3,0,0], sizes=[1,2,5,5], steps=[1,1,1,1]}",
                             "axis 1"));
  EXPECT_TRUE(parseIsRefused("%y = input f32[4294967296,4294967296,4294967296]", "too large"));
}

TEST(Inference, CeilModeDropsAWindowThatStartsInThePadding) {
  const auto graph = parseGraph(R"(graph { %x = input f32[1,1,5,6]
    %y = pool(%x) {kernel=[2,3], strides=[2,2], dilations=[1,1], pads_begin=[1,0], pads_end=[1,0], ceil_mode=true}
    output y %y })");
  EXPECT_EQ(text(graph->outputs()[0].value->type()), "f32[1,1,3,3]");
}

TEST(Graph, CloneSpecialisesSymbolsInRegionsToo) {
  const auto fixed = parseGraph(kEveryConstruct)->clone([](Dim dim) {
    return dim.substitute([](Dim) { return Dim(4); });
  });
  verifyGraph(*fixed);
  EXPECT_EQ(text(fixed->outputs()[0].value->type()), "f32[24]");
}

TEST(Graph, AReplacementTakesTheNameAndDeadProducersGo) {
  const auto graph = parseGraph(R"(graph { %x = input f32[2]
    %a = unary(%x) {fn=neg} %b = binary(%a, %a) {fn=mul} output y %b })");
  rewriteNodes(*graph, [&](Node &node, Builder &builder) {
    return node.as<BinaryOp>() ? builder.unary(UnaryFn::Abs, graph->inputs()[0]) : nullptr;
  });
  EXPECT_EQ(graph->nodes().size(), 1U);
  EXPECT_EQ(graph->outputs()[0].value->name, "b");
}

TEST(Verifier, RefusesAUseBeforeItsDefinition) {
  const auto graph = parseGraph(R"(graph { %x = input f32[2]
    %a = unary(%x) {fn=neg} %b = unary(%x) {fn=abs} output a %a output b %b })");
  graph->setOperand(graph->nodes().front(), 0, graph->nodes().back().output());
  EXPECT_TRUE(isRefused([&] { verifyGraph(*graph); }, "'b' is used before it is made"));
}

TEST(Tensor, TransposesAndDecodesSmallFloats) {
  EXPECT_EQ(Tensor::ofInts({2, 3}, {1, 2, 3, 4, 5, 6}).transposed({1, 0}).integers(),
            (Ints{1, 4, 2, 5, 3, 6}));
  Tensor largest(ElementType::F8E4M3FN, {1});
  largest.mutableBytes()[0] = 0x7e;
  EXPECT_EQ(largest.numberAt(0), 448);
}

} // namespace
} // namespace dlac
