// Small cases, worked out by hand.

#include "kernels/Plan.h"
#include "tests/unit/kernels/Tensors.h"

#include <cmath>

namespace dlac::testing {
namespace {

Numbers applied(StringRef x, StringRef node) {
  return numbers(evaluateLines(text("%x = constant ", x, " %y = ", node)));
}

TEST(Pool, AverageLeavesOutWhatCeilModeAdds) {
  const auto average = [](StringRef counting) {
    return applied("f32[1,1,4] [3, 6, 9, 12]",
                   text("pool(%x) {fn=average, kernel=[3], strides=[2], dilations=[1], "
                        "pads_begin=[1], pads_end=[1], ceil_mode=true, count_include_pad=",
                        counting, "}"));
  };
  EXPECT_EQ(average("false"), (Numbers{4.5, 9, 12}));
  EXPECT_EQ(average("true"), (Numbers{3, 9, 6}));
}

TEST(Pool, IndicesNameTheFirstMaximumEvenIfItIsTheLowestValue) {
  EXPECT_EQ(numbers(evaluateLines(R"(%x = constant u8[1,2,3] [0, 0, 0, 1, 5, 5]
      %m, %y = pool(%x) {kernel=[2], strides=[1], dilations=[1], pads_begin=[1], pads_end=[0], with_indices=true})")),
            (Numbers{0, 0, 1, 3, 4, 4}));
}

TEST(Pad, ReachesFurtherThanTheAxisIsLong) {
  const auto pad = [](StringRef mode) {
    return applied("i32[3] [1, 2, 3]", text("pad(%x) {begin=[5], end=[1], mode=", mode, "}"));
  };
  EXPECT_EQ(pad("reflect"), (Numbers{2, 1, 2, 3, 2, 1, 2, 3, 2}));
  EXPECT_EQ(pad("wrap"), (Numbers{2, 3, 1, 2, 3, 1, 2, 3, 1}));
  EXPECT_EQ(pad("edge"), (Numbers{1, 1, 1, 1, 1, 1, 2, 3, 3}));
}

TEST(Slice, StepsBackwards) {
  EXPECT_EQ(
      applied("i8[2,3] [1, 2, 3, 4, 5, 6]", "slice(%x) {starts=[1,2], sizes=[2,2], steps=[-1,-2]}"),
      (Numbers{6, 4, 3, 1}));
}

TEST(Reduce, TakesAxesThatAreNotNeighbours) {
  EXPECT_EQ(applied("i32[2,2,2] [1, 2, 3, 4, 5, 6, 7, -80]", "reduce(%x) {fn=mean, axes=[0,2]}"),
            (Numbers{3, -16}));
}

TEST(Reduce, OfNothingGivesTheIdentity) {
  EXPECT_EQ(applied("f32[0] []", "reduce(%x) {fn=max, axes=[0]}"), (Numbers{-INFINITY}));
  EXPECT_EQ(applied("f32[0] []", "reduce(%x) {fn=product, axes=[0]}"), (Numbers{1}));
  EXPECT_EQ(applied("bool[0] []", "reduce(%x) {fn=min, axes=[0]}"), (Numbers{1}));
}

TEST(Reduce, TakesTheMeanOfUnsignedNumbersAsUnsigned) {
  EXPECT_EQ(applied("i64[2] [-4611686018427387904, 0] %u = cast(%x) {to=u64}",
                    "reduce(%u) {fn=mean, axes=[0]}"),
            (Numbers{0x3p61}));
}

TEST(Plan, AnEmptyResultTakesNoCalls) {
  const auto graph =
      parseGraph("graph { %x = input f32[8000000000,0] %y = softmax(%x) {axis=1} output y %y }");
  EXPECT_TRUE(planNode(*graph->outputs()[0].value->producer())->calls.empty());
}

TEST(RoiAlign, RefusesASamplingRatioThatWouldNeverEnd) {
  const std::string message = refusalOf([] {
    applied("f32[1,1,1,1] [1] %box = constant f32[1,4] [0, 0, 1, 1] %image = constant i64[1] [0]",
            "roi_pool(%x, %box, %image) {height=1, width=1, sampling_ratio=4000000000}");
  });
  EXPECT_NE(message.find("sampling ratio 4000000000"), std::string::npos) << message;
}

TEST(Softmax, SurvivesLargeValues) {
  EXPECT_EQ(applied("f32[2,2] [1e30, 5, 1e30, -inf]", "softmax(%x) {axis=0}"),
            (Numbers{0.5, 1, 0.5, 0}));
}

TEST(LayerNorm, SurvivesALargeMean) {
  EXPECT_EQ(applied("f32[2] [10000000, 10000002]", "layer_norm(%x)"), (Numbers{-1, 1}));
}

TEST(Resize, InterpolatesAlongEachAxis) {
  EXPECT_EQ(applied("f32[2,2] [0, 2, 4, 6]",
                    "resize(%x) {shape=[3,3], mode=linear, coordinates=align_corners}"),
            (Numbers{0, 1, 2, 2, 3, 4, 4, 5, 6}));
}

TEST(Gather, RefusesAnIndexOutOfRange) {
  const auto gather = [](int index) {
    return applied(text("f32[3] [1, 2, 3] %i = constant i32[] [", index, "]"), "gather(%x, %i)");
  };
  EXPECT_EQ(gather(-3), (Numbers{1}));
  for (int index : {3, -4})
    EXPECT_NE(refusalOf([&] { gather(index); }).find("outside an axis of size 3"),
              std::string::npos);
}

} // namespace
} // namespace dlac::testing
