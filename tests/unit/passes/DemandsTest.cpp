#include "analysis/Demands.h"

#include "tests/unit/passes/Simplified.h"

namespace dlac {
namespace {

const std::string kUnitWindow =
    "{kernel=[2,2], strides=[1,1], dilations=[1,1], pads_begin=[0,0], pads_end=[0,0]} ";
const std::string kHead =
    R"(%x = input f32[1,2,4,4] %z = input f32[1,2,4,4] %cw = input f32[2,2,2,2]
  %ones = constant f32[1,2,2,2] [1,1,1,1,1,1,1,1] %k = constant f32[1,1,1,1] [3] )";

/// What is demanded of %x, as words.
std::string demandOn(StringRef body) {
  const auto graph = graphOf(text(kHead, body));
  const Demand demand = Demands(*graph).of(graph->inputs()[0]);
  std::vector<StringRef> words;
  for (const auto &[holds, word] : {std::pair(demand.exact, "exact"),
                                    {demand.sign, "sign"},
                                    {demand.locality, "locality"},
                                    {demand.precision, "precision"},
                                    {demand.absolute, "absolute"}})
    if (holds)
      words.emplace_back(word);
  return joined(words, " ");
}

TEST(Demands, ComeFromWhatMagnifiesAnError) {
  EXPECT_EQ(demandOn("%y = unary(%x) {fn=relu}"), "");
  EXPECT_EQ(demandOn("%y = unary(%x) {fn=floor}"), "exact");
  EXPECT_EQ(demandOn("%y = cast(%x) {to=i32}"), "exact");
  EXPECT_EQ(demandOn("%y = cast(%x) {to=f16}"), "");
  EXPECT_EQ(demandOn("%y = binary(%k, %x) {fn=less}"), "exact");
  EXPECT_EQ(demandOn("%y = binary(%x, %z) {fn=equal}"), "exact locality");
  EXPECT_EQ(demandOn("%y = unary(%x) {fn=sqrt}"), "sign");
  EXPECT_EQ(demandOn("%y = binary(%k, %x) {fn=div}"), "sign");
  EXPECT_EQ(demandOn("%y = binary(%x, %k) {fn=div}"), "");
  EXPECT_EQ(demandOn("%y = binary(%x, %k) {fn=pow}"), "");
  EXPECT_EQ(demandOn("%y = binary(%x, %z) {fn=pow}"), "sign");
  EXPECT_EQ(demandOn("%y = layer_norm(%x) {axis=2}"), "precision");
  EXPECT_EQ(demandOn("%y = unary(%x) {fn=tanh}"), "absolute");
}

TEST(Demands, ChangeOnTheirWayBack) {
  EXPECT_EQ(demandOn("%a = binary(%x, %z) {fn=sub} %y = unary(%a) {fn=sqrt}"),
            "exact sign precision");
  EXPECT_EQ(demandOn("%a = unary(%x) {fn=exp} %y = unary(%a) {fn=log}"), "absolute");
  EXPECT_EQ(demandOn("%a = concat(%z, %x) {axis=1} %y = unary(%a) {fn=round}"), "exact");
}

TEST(Demands, EndAtTrainedWeightsButForTiesBetweenPixels) {
  const std::string trained = "%a = conv(%x, %cw) " + kUnitWindow;
  EXPECT_EQ(demandOn("%a = conv(%x, %ones) " + kUnitWindow + "%y = unary(%a) {fn=floor}"), "exact");
  EXPECT_EQ(demandOn(trained + "%y = unary(%a) {fn=floor}"), "");
  EXPECT_EQ(demandOn(trained + "%y = arg_reduce(%a) {axis=1}"), "");
  EXPECT_EQ(demandOn(trained + "%y = arg_reduce(%a) {axis=3}"), "locality");
}

TEST(Demands, SpareAQuantisedNetworkUnlessItsStepsArePowersOfTwo) {
  const auto requantized = [](StringRef step) {
    return demandOn(text("%s = constant f32[1,1,1,1] [", step, R"(] %o = constant u8[1,1,1,1] [0]
      %q = input u8[1,2,4,4] %d = dequantize(%q, %s, %o) %a = binary(%d, %x) {fn=add}
      %y = quantize(%a, %s, %o))"));
  };
  EXPECT_EQ(requantized("0.1"), "");
  EXPECT_EQ(requantized("0.25"), "exact");
}

TEST(Demands, PassThroughBothSidesOfABranch) {
  EXPECT_EQ(demandOn(R"(%p = input bool[]
    %a = if(%p, %x) {results=[f32[1,2,4,4]]}
      region { %u = input f32[1,2,4,4] output u %u }
      region { %u = input f32[1,2,4,4] %v = unary(%u) {fn=tanh} output v %v }
    %y = unary(%a) {fn=ceil})"),
            "exact absolute");
}

TEST(Demands, ReachWhatALaterTripOfALoopRounds) {
  // %x is captured. It becomes the second carried value, then the first, and is rounded only then.
  EXPECT_EQ(demandOn(R"(%n = constant i64[] [3] %go = constant bool[] [1]
    %a, %b, %y = loop(%n, %go, %z, %z, %x) {carried_count=2, trips=3}
      region { %i = input i64[] %p = input bool[] %u = input f32[1,2,4,4] %v = input f32[1,2,4,4]
        %w = input f32[1,2,4,4] %f = unary(%u) {fn=floor}
        output p %p output v %v output w %w output f %f })"),
            "exact");
}

} // namespace
} // namespace dlac
