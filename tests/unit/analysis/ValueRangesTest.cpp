#include "analysis/ValueRanges.h"
#include "ir/Builder.h"
#include "ir/text/Text.h"
#include "kernels/Evaluator.h"

#include <gtest/gtest.h>

#include <random>

namespace dlac {
namespace {

/// The range of `%y`, in a graph that has the input `%x`, f32[1,2,4,4], and these statements.
ValueRange rangeIn(StringRef statements, std::optional<Interval> measured = {}) {
  const auto graph =
      parseGraph(text("graph { %x = input f32[1,2,4,4] ", statements, " output y %y }"));
  if (measured)
    graph->inputs()[0]->measured = std::make_shared<Measurement>(Measurement{*measured});
  return ValueRanges(*graph)[graph->outputs()[0].value];
}

constexpr char kGate[] = "%g = unary(%x) {fn=sigmoid} ";

TEST(ValueRanges, OperatorsBoundTheirResults) {
  EXPECT_EQ(rangeIn("%y = unary(%x) {fn=relu}").proven, (Interval{0, INFINITY}));
  EXPECT_EQ(rangeIn("%y = binary(%x, %x) {fn=mul}").proven, (Interval{0, INFINITY}));
  EXPECT_EQ(rangeIn("%y = layer_norm(%x) {axis=2}").proven, (Interval{-4, 4}));
  EXPECT_EQ(rangeIn(text(kGate, "%y = reduce(%g) {axes=[2,3]}")).proven, (Interval{0, 16}));
  EXPECT_EQ(rangeIn("%m = reduce(%x) {fn=max, axes=[1]} %d = binary(%x, %m) {fn=sub} "
                    "%y = unary(%d) {fn=exp}")
                .proven,
            (Interval{0, 1}));
}

TEST(ValueRanges, RoundingMovesAndSaturatesTheEnds) {
  EXPECT_EQ(rangeIn("%y = fake_quantize(%x) {storage=u8, scale=0.5, zero_point=3}").proven,
            (Interval{-1.5, 126}));
  EXPECT_EQ(rangeIn(text(kGate, "%y = fake_quantize(%g) {scale=0.375}")).proven,
            (Interval{0, 1.125}));
}

TEST(ValueRanges, WeightsBoundAProduct) {
  const std::string product = "%w = constant f32[4,2] [1,-1, 2,-1, -4,0, 0,-3] %y = matmul(%g, %w)";
  EXPECT_EQ(rangeIn(kGate + product).proven, (Interval{-5, 3}));
}

TEST(ValueRanges, MeasurementsCarryOnWithoutProvingAnything) {
  const ValueRange range = rangeIn("%y = binary(%x, %x) {fn=mul}", Interval{-3, 2});
  EXPECT_EQ(range.expected, (Interval{0, 9}));
  EXPECT_EQ(range.proven, (Interval{0, INFINITY}));
}

TEST(ValueRanges, DegreesTellHowAValueGrows) {
  const std::string square = "%s = binary(%x, %x) {fn=mul} ";
  EXPECT_EQ(rangeIn(square + "%y = reduce(%s) {axes=[1]}").degree, 2);
  EXPECT_EQ(rangeIn(square + "%y = unary(%s) {fn=sqrt}").degree, 1);
  EXPECT_EQ(rangeIn(text(kGate, "%y = binary(%x, %g) {fn=mul}")).degree, 1);
  EXPECT_EQ(rangeIn("%y = unary(%x) {fn=exp}").degree, INFINITY);
}

/// Whether the reference's results on operands within `bounds` lie in the proven range.
testing::AssertionResult holdsResults(const Op &op, ArrayRef<Interval> bounds) {
  constexpr int64_t kSteps = 41;
  Graph graph;
  Builder builder(graph);
  Tensors inputs;
  SmallVector<Value *> operands;
  for (const Interval range : bounds) {
    Tensor &input =
        inputs.emplace_back(ElementType::F64, inputs.empty() ? Ints{kSteps, 1} : Ints{1, kSteps});
    for (int64_t i = 0; i < kSteps; ++i)
      input.setNumber(i, std::lerp(range.least, range.most, double(i) / (kSteps - 1)));
    operands.push_back(
        builder.unary(UnaryFn::Clip, graph.addInput({}, input.type()), range.least, range.most));
  }
  graph.addOutput("y", builder.add(op, operands));
  const Interval proven = ValueRanges(graph)[graph.outputs()[0].value].proven;
  const Tensor results = evaluateGraph(graph, inputs, {1}).front();
  for (int64_t i = 0; i < results.elementCount(); ++i)
    if (const double y = results.numberAt(i), slack = 1e-6 * std::abs(y);
        y < proven.least - slack || y > proven.most + slack)
      return testing::AssertionFailure()
             << y << " is outside " << proven.least << ".." << proven.most << "\n"
             << printGraph(graph);
  return testing::AssertionSuccess();
}

TEST(ValueRanges, HoldEveryResultOfTheReference) {
  std::mt19937_64 random(1);
  const auto draw = [&] {
    const double least = double(random() % 41) / 4 - 6;
    return Interval{least, least + double(random() % 4 ? random() % 25 : 0) / 4};
  };
  for (int round = 0; round < 40; ++round) {
    for (size_t fn = size_t(UnaryFn::Floor); fn < spellings(UnaryFn()).size(); ++fn)
      EXPECT_TRUE(holdsResults(UnaryOp{UnaryFn(fn), 0.5, 1.5}, {draw()}));
    for (size_t fn = 0; fn <= size_t(BinaryFn::PRelu); ++fn)
      EXPECT_TRUE(holdsResults(BinaryOp{BinaryFn(fn)}, {draw(), draw()}));
  }
}

} // namespace
} // namespace dlac
