#include "passes/Passes.h"
#include "passes/IoLayout.h"
#include "tests/unit/passes/Simplified.h"

namespace dlac {
namespace {

const std::string kWindow =
    "kernel=[3,3], strides=[1,1], dilations=[1,1], pads_begin=[1,1], pads_end=[1,1]";
const std::string kImage = "%x = input f32[1,4,5,6] %cw = input f32[4,4,3,3] %cs = input "
                           "f32[1,4,1,1] %cb = input f32[1,4,1,1] ";
const std::string kConv = kImage + "%a = conv(%x, %cw) {" + kWindow + "} ";
const std::string kRow = "%x = input f32[3,8] ";

std::string scalar(StringRef name, StringRef value) {
  return text("%", name, " = constant f32[1,1] [", value, "] ");
}

TEST(FoldConstants, LeavesQuantisedWeightsAsIntegers) {
  EXPECT_EQ(simplified(kRow + scalar("s", "0.5") + R"(%cq = input i8[2,8] %z = constant i8[1,1] [0]
    %w = dequantize(%cq, %s, %z) %t = transpose(%w) {permutation=[1,0]} %y = matmul(%x, %t))"),
            "dequantize matmul");
  EXPECT_EQ(
      simplified(kRow + "%c = input f32[3,8] %e = unary(%c) {fn=exp} %y = binary(%e, %x) {fn=mul}"),
      "mul");
}

TEST(EliminateDuplicates, MergesOnlyEqualAttributes) {
  EXPECT_EQ(simplified(kRow + R"(%a = unary(%x) {fn=elu, alpha=1} %b = unary(%x) {fn=elu, alpha=1}
    %d = unary(%x) {fn=elu, alpha=2} %y = concat(%a, %b, %d))"),
            "elu elu concat");
}

TEST(FoldScales, MovesBatchNormIntoAConvolution) {
  EXPECT_EQ(simplified(kConv + "%m = binary(%cs, %a) {fn=mul} %y = binary(%m, %cb) {fn=sub}"),
            "conv");
}

TEST(FoldScales, FindsTheChannelsOfEachKindOfWeights) {
  EXPECT_EQ(simplified(kImage +
                       "%ct = input f32[4,2,3,3] %a = conv_transpose(%x, %ct) {groups=2, " +
                       kWindow + "} %y = binary(%a, %cs) {fn=div}"),
            "conv_transpose");
  for (const char *transposed : {"true", "false"})
    EXPECT_EQ(
        simplified(kRow +
                   "%cw = input f32[8,8] %cs = input f32[1,8] %a = matmul(%x, %cw) {transpose_b=" +
                   transposed + "} %b = binary(%a, %cs) {fn=add} %y = binary(%b, %cs) {fn=mul}"),
        "matmul");
}

TEST(FoldScales, KeepsAConvolutionWithTwoUsers) {
  EXPECT_EQ(simplified(kConv + "%m = binary(%a, %cs) {fn=mul} %y = binary(%m, %a) {fn=add}"),
            "conv mul add");
}

TEST(FoldScales, KeepsAScaleAlongAnotherAxis) {
  EXPECT_EQ(simplified(kConv + "%cr = input f32[1,1,5,1] %y = binary(%a, %cr) {fn=mul}"),
            "conv mul");
}

TEST(FoldScales, MergesTwoBatchNorms) {
  EXPECT_EQ(simplified(kImage + R"(%a = binary(%x, %cs) {fn=mul} %b = binary(%a, %cb) {fn=add}
    %d = binary(%b, %cb) {fn=mul} %y = binary(%d, %cs) {fn=add})"),
            "mul add");
}

TEST(FoldScales, KeepsAScaleWhoseLastBitCounts) {
  const std::string divided = kConv + "%m = binary(%a, %cs) {fn=div} ";
  EXPECT_EQ(simplified(divided + "%r = unary(%m) {fn=relu} %y = unary(%r) {fn=floor}"),
            "conv div relu floor");
  EXPECT_EQ(simplified(kImage + R"(%a = binary(%x, %cs) {fn=mul} %b = binary(%a, %cb) {fn=add}
    %d = binary(%b, %cb) {fn=div} %y = cast(%d) {to=i32})"),
            "mul add div cast");
}

TEST(FoldScales, GivesWeightsThatAreIntegersOnlyPowersOfTwo) {
  const std::string difference =
      "%x = input f32[3,2] %w = constant f32[2,1] [3, -3] %a = matmul(%x, %w) ";
  const std::string tail = "%y = binary(%a, %s) {fn=div}";
  EXPECT_EQ(simplified(difference + scalar("s", "9") + tail), "matmul div");
  EXPECT_EQ(simplified(difference + scalar("s", "8") + tail), "matmul");
}

TEST(FoldScales, KeepsAScaleThatWouldTakeWeightsOutOfRange) {
  const auto scaled = [](StringRef before, StringRef weight, StringRef after) {
    return simplified(text("%x = input f32[3,1] ", scalar("b", before), scalar("w", weight),
                           scalar("s", after),
                           "%m = binary(%x, %b) {fn=mul} %a = matmul(%m, %w) "
                           "%y = binary(%a, %s) {fn=mul}"));
  };
  EXPECT_EQ(scaled("1e-20", "1.1e20", "1e20"), "mul matmul mul");
  EXPECT_EQ(scaled("1e30", "1.1e-22", "1e-22"), "mul matmul mul");
  EXPECT_EQ(scaled("1e-6", "1.1e6", "1.1e6"), "mul matmul");
}

TEST(FoldScales, KeepsAScaleAfterALargeShift) {
  EXPECT_EQ(simplified(R"(%x = input f32[3,2] %s = constant f32[1,2] [2, 1]
    %offset = constant f32[1,2] [1e6, 1e6] %b = constant f32[1,2] [-2e6, -1e6] %cs = input f32[1,2]
    %o = binary(%x, %offset) {fn=add} %m = binary(%o, %s) {fn=mul} %a = binary(%m, %b) {fn=add}
    %y = binary(%a, %cs) {fn=mul})"),
            "add mul add mul");
}

TEST(FoldPads, ZerosActAsPaddingOfMaxPoolOnlyAfterRelu) {
  const std::string tail = R"(%p = pad(%a) {begin=[0,0,0,1], end=[0,0,1,1]}
    %y = pool(%p) {kernel=[2,2], strides=[1,1], dilations=[1,1], pads_begin=[0,0], pads_end=[0,0]})";
  EXPECT_EQ(simplified(kImage + "%a = unary(%x) {fn=relu} " + tail), "relu pool");
  EXPECT_EQ(simplified(kImage + "%a = unary(%x) {fn=neg} " + tail), "neg pad pool");
}

TEST(FoldPads, AnAverageKeepsCountingWhatItCounted) {
  const std::string pad = kImage + "%p = pad(%x) {begin=[0,0,1,0], end=[0,0,0,1]} ";
  EXPECT_EQ(simplified(pad + "%y = pool(%p) {fn=average, " + kWindow + "}"), "pad pool");
  EXPECT_EQ(simplified(pad + "%y = pool(%p) {fn=average, count_include_pad=true, " + kWindow + "}"),
            "pool");
  EXPECT_EQ(simplified(pad + "%y = conv(%p, %cw) {" + kWindow + "}"), "conv");
}

TEST(SimplifyArithmetic, BoundsBecomeOneClip) {
  EXPECT_EQ(simplified(kRow + scalar("low", "0") + scalar("high", "2") +
                       "%a = binary(%low, %x) {fn=max} %y = binary(%a, %high) {fn=min}"),
            "clip");
}

TEST(SimplifyArithmetic, KeepsACastThatRounds) {
  EXPECT_EQ(simplified(kRow + "%a = cast(%x) {to=f16} %y = cast(%a) {to=f32}"), "cast cast");
  EXPECT_EQ(simplified(kRow + "%a = cast(%x) {to=f64} %y = cast(%a) {to=f32}"), "");
}

TEST(SimplifyMovement, MergesSlicesAndGathers) {
  EXPECT_EQ(simplified(kRow + R"(%a = slice(%x) {starts=[0,7], sizes=[3,4], steps=[1,-2]}
    %i = constant i64[2] [-3, 3] %y = gather(%a, %i) {axis=1})"),
            "slice");
}

TEST(FuseActivations, FindsHardSwishInEitherOrder) {
  const std::string gate =
      kRow + scalar("three", "3") + scalar("six", "6") +
      "%a = binary(%x, %three) {fn=add} %g = unary(%a) {fn=clip, alpha=0, beta=6} ";
  EXPECT_EQ(simplified(gate + "%m = binary(%x, %g) {fn=mul} %y = binary(%m, %six) {fn=div}"),
            "hard_swish");
  EXPECT_EQ(simplified(gate + "%m = binary(%g, %six) {fn=div} %y = binary(%m, %x) {fn=mul}"),
            "hard_swish");
  EXPECT_EQ(simplified(gate + "%m = binary(%x, %g) {fn=mul} %y = binary(%m, %three) {fn=div}"),
            "add clip mul div");
  EXPECT_EQ(simplified(gate + R"(%m = binary(%x, %g) {fn=mul} %h = binary(%m, %six) {fn=div}
    %y = unary(%h) {fn=floor})"),
            "add clip mul div floor");
}

TEST(FuseActivations, FindsBothGelus) {
  const std::string head = kRow + scalar("root", "1.4142135") + scalar("one", "1") +
                           scalar("half", "0.5") + scalar("three", "3") + scalar("k", "0.044715") +
                           scalar("r", "0.79788456");
  const std::string tail =
      "%g = binary(%e, %one) {fn=add} %m = binary(%x, %g) {fn=mul} %y = binary(%m, %half) {fn=mul}";
  EXPECT_EQ(simplified(head + "%a = binary(%x, %root) {fn=div} %e = unary(%a) {fn=erf} " + tail),
            "gelu");
  EXPECT_EQ(simplified(head + R"(%p = binary(%x, %three) {fn=pow} %q = binary(%k, %p) {fn=mul}
    %s = binary(%x, %q) {fn=add} %a = binary(%s, %r) {fn=mul} %e = unary(%a) {fn=tanh} )" +
                       tail),
            "gelu_tanh");
}

TEST(FuseActivations, KeepsTheGateOfAnotherValue) {
  const std::string gate = kRow + "%z = input f32[3,8] %g = unary(%x) {fn=sigmoid} ";
  EXPECT_EQ(simplified(gate + "%y = binary(%g, %x) {fn=mul}"), "silu");
  EXPECT_EQ(simplified(gate + "%y = binary(%g, %z) {fn=mul}"), "sigmoid mul");
}

TEST(FuseLayerNorm, TakesTheScaleAndTheBias) {
  EXPECT_EQ(simplified(kRow + scalar("two", "2") + scalar("eps", "0.01") + R"(%cs = input f32[1,8]
    %m = reduce(%x) {fn=mean, axes=[1]} %d = binary(%x, %m) {fn=sub} %p = binary(%d, %two) {fn=pow}
    %v = reduce(%p) {fn=mean, axes=[1]} %e = binary(%v, %eps) {fn=add} %r = unary(%e) {fn=sqrt}
    %n = binary(%d, %r) {fn=div} %s = binary(%n, %cs) {fn=mul} %y = binary(%s, %cs) {fn=add})"),
            "layer_norm");
}

/// A residual block with a gate, as an NHWC framework exports it.
const std::string kNhwcBlock =
    R"(%x = input f32[1,5,6,4] %cw = input f32[4,4,3,3] %cv = input f32[4,8,3,3] %cs = input f32[1,1,1,4]
    %n = binary(%x, %cs) {fn=sub} %t = transpose(%n) {permutation=[0,3,1,2]} %a = conv(%t, %cw) {)" +
    kWindow +
    R"(} %u = transpose(%a) {permutation=[0,2,3,1]} %s = binary(%u, %n) {fn=add}
    %m = reduce(%s) {fn=mean, axes=[1,2]} %g = binary(%s, %m) {fn=mul} %j = concat(%g, %u) {axis=3}
    %v = transpose(%j) {permutation=[0,3,1,2]} %b = conv(%v, %cv) {)" +
    kWindow + R"(} %w = transpose(%b) {permutation=[0,2,3,1]} %y = unary(%w) {fn=relu})";

TEST(CancelTransposes, LeavesThemOnlyAtTheEdges) {
  EXPECT_EQ(simplified(kNhwcBlock), "transpose sub conv add reduce mul concat conv relu transpose");
}

TEST(IoLayout, TransposesOnlyPortsInTheOtherLayout) {
  const auto withLayout = [](const std::string &body, IoLayout layout) {
    const auto graph = graphOf(body);
    PassManager passes({.verifyEach = true});
    simplifyGraph(*graph, passes);
    changeIoLayout(*graph, layout);
    simplifyGraph(*graph, passes);
    return text(graph->inputs()[0]->type(), " ", StringRef(operatorsOf(*graph)).count("transpose"));
  };
  EXPECT_EQ(withLayout(kNhwcBlock, IoLayout::Nhwc), "f32[1,5,6,4] 2");
  EXPECT_EQ(withLayout(kNhwcBlock, IoLayout::Nchw), "f32[1,4,5,6] 0");
  EXPECT_EQ(withLayout(kConv + "%y = unary(%a) {fn=relu}", IoLayout::Nhwc), "f32[1,5,6,4] 2");
}

TEST(IoLayout, FindsTheLayoutOfPortsThatAreFarFromTheirTransposes) {
  const auto graph =
      graphOf(R"(%x = input f32[1,5,6,3] %cm = input f32[1,1,3,4] %cw = input f32[4,4,3,3]
    %cd = input f32[1,1,4,7] %m = matmul(%x, %cm) %t = transpose(%m) {permutation=[0,3,1,2]}
    %a = conv(%t, %cw) {)" +
              kWindow + R"(} %u = transpose(%a) {permutation=[0,2,3,1]} %y = matmul(%u, %cd))");
  changeIoLayout(*graph, IoLayout::Nchw);
  EXPECT_EQ(text(graph->inputs()[0]->type(), " ", graph->outputs()[0].value->type()),
            "f32[1,3,5,6] f32[1,7,5,6]");
}

} // namespace
} // namespace dlac
