#include "ir/text/Text.h"
#include "kernels/Evaluator.h"
#include "quant/Quantize.h"
#include "quant/calibration/Calibrator.h"
#include "tests/support/Refusal.h"

namespace dlac::quant {
namespace {

Range rangeBy(ArrayRef<float> values, RangeOptions options) {
  Histogram histogram;
  histogram.add(values);
  return chooseRange(histogram, options);
}

/// Laplace's distribution with a scale of 1, by its quantiles.
std::vector<float> laplace(int countPerSide) {
  std::vector<float> values;
  for (int i = 0; i < countPerSide; ++i)
    for (const float sign : {-1.0F, 1.0F})
      values.push_back(sign * std::log((float(i) + 0.5F) / float(countPerSide)));
  return values;
}

TEST(Ranges, MinMaxHoldsEveryFiniteValueAndZero) {
  EXPECT_EQ(rangeBy({1, 3.5, INFINITY, NAN}, {RangeMethod::MinMax}), (Range{0, 3.5}));
  EXPECT_EQ(rangeBy({-2, 1e6}, {RangeMethod::MinMax}), (Range{-2, 1e6}));
}

TEST(Ranges, PercentileCutsEachTail) {
  const Range range = rangeBy(laplace(50000), {RangeMethod::Percentile, 99});
  EXPECT_NEAR(range.most, std::log(100), 0.02);
  EXPECT_NEAR(range.least, -std::log(100), 0.02);
}

// The error is 2 exp(-a) + (2 a / 255)^2 / 12, which is least at a = 9.89.
TEST(Ranges, LeastSquaresFindsTheAnalyticOptimum) {
  EXPECT_NEAR(rangeBy(laplace(1000000), {RangeMethod::LeastSquares}).most, 9.89, 0.1);
}

TEST(Ranges, EntropyLeavesOutAFarOutlier) {
  std::vector<float> values = laplace(50000);
  values.push_back(60);
  const double most = rangeBy(values, {RangeMethod::Entropy}).most;
  EXPECT_TRUE(most > 5 && most < 20) << most;
}

TEST(Ranges, DoNotDependOnTheOrderOfSamples) {
  const std::vector<float> small = laplace(1000), large{-300, 20};
  Histogram first, second;
  first.add(small);
  first.add(large);
  second.add(large);
  second.add(small);
  EXPECT_EQ(first.positives(), second.positives());
  EXPECT_EQ(first.negatives(), second.negatives());
}

TEST(QuantParams, HoldZeroExactly) {
  const Quantization params = quantParamsFor({-1, 4.1});
  EXPECT_FLOAT_EQ(params.scale, 0.02F);
  EXPECT_EQ(params.zeroPoint, -78);
  EXPECT_EQ(quantParamsFor({2, 3}).zeroPoint, -128);
  EXPECT_GT(quantParamsFor({0, 0}).scale, 0);
}

TEST(Tables, ReadBackFromTheirText) {
  const CalibrationTable table{
      "entropy",
      3,
      {{"a \"b\"\n", {-1.5, 2}, {1, 2}, {0.25, -0.5}},
       {"z",
        {0, 8},
        {},
        {},
        Measurement{{1, 9}, 2.5, true, false, true, {{1, {1, 1013.0625}, {2, 1013.125}}}}}}};
  const CalibrationTable read = parseTable(printTable(table));
  EXPECT_EQ(read.tensors, table.tensors);
  EXPECT_EQ(read.method, "entropy");
  EXPECT_EQ(read.sampleCount, 3);
}

TEST(Tables, OfNvidiaGiveOneStepOf127) {
  const std::vector<TensorStatistics> expected{{"conv 1:0", {-63.5, 63.5}}};
  for (const char *contents : {R"({"conv 1:0": {"scale": 0.5, "min": 0, "max": 0, "offset": 0}})",
                               "TRT-8601-EntropyCalibration2\nconv 1:0: 3f000000\n",
                               "TRT-7000-MinMaxCalibration\rconv 1:0: 3f000000\r",
                               "\r\n1\r\n\r\n  conv 1:0 :  0X3F000000 \r\n\r\n"})
    EXPECT_EQ(parseTable(contents).tensors, expected) << contents;
}

TEST(Tables, ThatAreWrongSayWhere) {
  const std::pair<const char *, const char *> cases[] = {
      {" \n", "is empty"},
      {R"({"format": "dlac calibration", "version": 3})", "it has version 3"},
      {R"({"format": "dlac calibration", "version": "1"})", "without quotes"},
      {R"({"version": 1, "ranges": {}})", "but no \"format\""},
      {R"({"x": {"min": 2, "max": 1}})", "tensor 'x': \"min\" is 2"},
      {R"({"x": {"min": "0,5", "max": 1}})", "tensor 'x': \"min\" must be a number"},
      {R"({"x": {"scale": -1}})", "the scale is -1"},
      {R"({"x": {"scale": 1, "offset": 3}})", "\"offset\" must be 0"},
      {"x: 3f000000\ny: 0.5", "line 2"},
      {"x: 7fc00000", "line 1: the scale is"},
      {"x: 3f000000\nx: 3e000000", "line 2: tensor 'x' has another scale"},
      {"x: 3f000000\ny: 3f0", "line 2"},
  };
  for (const auto &entry : cases)
    EXPECT_TRUE(isRefused([&] { parseTable(entry.first); }, entry.second)) << entry.first;
}

constexpr char kLayers[] = R"(graph { %x = input f32[1,2]
  %w = constant f32[2,1] [1, 0.3]
  %y = matmul(%x, %w)
  %z = unary(%y) {fn=relu}
  output z %z })";

TEST(Tables, ThatLackATensorNameIt) {
  const auto graph = parseGraph(kLayers);
  EXPECT_TRUE(isRefused([&] { lookUpStatistics(*graph, parseTable("x: 3f000000"), true); },
                        "no range for tensor 'z'"));
}

TEST(Tables, GiveAReluNoNegativeHalf) {
  const auto graph = parseGraph(kLayers);
  assignQuantParams(*graph, lookUpStatistics(*graph, parseTable("x: 3f000000\nz: 3f000000"), true));
  const Quantization params = graph->outputs().front().value->quantization.value();
  EXPECT_EQ(params.zeroPoint, -128);
  EXPECT_FLOAT_EQ(params.scale, 63.5F / 255);
}

TEST(Calibration, NotesTheTensorsThatHoldNan) {
  const auto graph = parseGraph("graph { %x = input f32[2] %y = unary(%x) {fn=sqrt} output y %y }");
  Calibrator calibrator;
  calibrator.addSample(*graph, {Tensor::ofFloats({2}, {-1, 4})});
  const CalibrationTable table = calibrator.table({});
  EXPECT_FALSE(table.tensors[0].measured->heldNan);
  EXPECT_EQ(table.tensors[1].measured,
            (Measurement{{2, 2}, 2, true, false, false, {{0, {0, 2}, {0, 2}}}}));
}

TEST(BiasCorrection, KeepsTheResultAtTheMeanInput) {
  const auto graph = parseGraph(kLayers);
  const CalibrationTable table{.tensors = {{"x", {0, 200}, {200, 200}, {0, 100}}}};
  roundAndCorrectBiases(*graph, lookUpStatistics(*graph, table, false),
                        [](const Node &) { return false; });
  const auto at = [&](float x) {
    return evaluateGraph(*graph, {Tensor::ofFloats({1, 2}, {0, x})}).front().numberAt(0);
  };
  EXPECT_NEAR(at(100), 30, 1e-4);
  EXPECT_NEAR(at(101) - at(100), 38.0 / 127, 1e-4);
}

} // namespace
} // namespace dlac::quant
