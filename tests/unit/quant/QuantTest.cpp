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

TEST(Tables, KeepTheSpreadOfChannels) {
  std::vector<int8_t> loadings(2 * kComponents);
  loadings.front() = -127;
  loadings.back() = 90;
  const CalibrationTable table{
      .tensors = {
          {"x", {-3, 2}, {3, 1}, {0.25, 0.5}, {}, {{-3, 0}, {2, 1}, {1.5, 0}, 0.75, loadings}}}};
  EXPECT_EQ(parseTable(printTable(table)).tensors, table.tensors);
}

TEST(Tables, WithWrongChannelsSayWhich) {
  const std::pair<const char *, const char *> cases[] = {
      {R"("min": [2], "max": [1], "deviations": [1])", "or cross"},
      {R"("min": [0], "max": [1], "deviations": [])", "\"deviations\" must"},
      {R"("min": [0], "max": [1], "deviations": [-1])", "\"deviations\" must"},
      {R"("min": [0, 0], "max": [1, 1], "deviations": [1, 1])", "differ in length"},
      {R"("min": [0], "max": [1], "deviations": [1], "loadings": "7f")", "32 hexadecimal"},
  };
  for (const auto &entry : cases) {
    const std::string contents = text(R"({"format": "dlac calibration", "version": 3,
        "ranges": {"x": {"min": 0, "max": 1}}, "channels": {"x": {"means": [0], )",
                                      entry.first, "}}}");
    EXPECT_TRUE(isRefused([&] { parseTable(contents); }, entry.second)) << entry.first;
  }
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
      {R"({"format": "dlac calibration", "version": 4})", "it has version 4"},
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
  calibrator.useGraph(*graph);
  calibrator.addSample({Tensor::ofFloats({2}, {-1, 4})});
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

TEST(BiasCorrection, CountsNoTapThatFallsOnPadding) {
  // Only the middle tap sees data, and its weight is a whole number of steps.
  const auto graph = parseGraph(R"(graph {
    %x = input f32[1,1,1]
    %w = constant f32[1,1,3] [0.4, 127, 0.4]
    %y = conv(%x, %w) {kernel=[3], strides=[1], dilations=[1], pads_begin=[1], pads_end=[1]}
    output y %y })");
  const CalibrationTable table{.tensors = {{"x", {0, 2}, {2}, {1}}}};
  roundAndCorrectBiases(*graph, lookUpStatistics(*graph, table, false),
                        [](const Node &) { return false; });
  EXPECT_NEAR(evaluateGraph(*graph, {Tensor::ofFloats({1, 1, 1}, {1.0F})}).front().numberAt(0), 127,
              1e-4);
}

/// The error that rounded weights make on new samples, with a table or with only its means.
double roundingError(StringRef layer, const Ints &weightSizes, bool knowsSpread,
                     llvm::function_ref<float(int64_t index, float shared)> element) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> weights(product(weightSizes));
  std::ranges::generate(weights, [&] { return normal(random); });
  const auto graph = parseGraph(text("graph { %w = constant f32[", joined(weightSizes, ","), "] [",
                                     joined(weights), "]\n", layer, "\noutput y %y }"));
  const auto draw = [&] {
    Tensor sample(graph->inputs().front()->type());
    const float shared = normal(random);
    for (int64_t index = 0; index < sample.elementCount(); ++index)
      sample.setNumber(index, element(index, shared) + 0.05 * normal(random));
    return sample;
  };
  Calibrator calibrator;
  calibrator.useGraph(*graph);
  for (int count = 0; count < 64; ++count)
    calibrator.addSample({draw()}, 1);
  CalibrationTable table = calibrator.table({});
  if (!knowsSpread)
    table.tensors.front().spread = {};
  const auto exact = graph->clone();
  roundAndCorrectBiases(*graph, lookUpStatistics(*graph, table, true),
                        [](const Node &) { return false; });
  double squares = 0;
  for (int count = 0; count < 16; ++count) {
    const Tensor sample = draw(), got = evaluateGraph(*graph, sample, {1}).front(),
                 expected = evaluateGraph(*exact, sample, {1}).front();
    for (int64_t index = 0; index < got.elementCount(); ++index)
      squares += std::pow(got.numberAt(index) - expected.numberAt(index), 2);
  }
  return std::sqrt(squares);
}

TEST(WeightRounding, CancelsErrorsBetweenChannelsThatVaryTogether) {
  const auto errorWith = [](bool knowsSpread) {
    return roundingError("%x = input f32[1,64] %y = matmul(%x, %w)", {64, 16}, knowsSpread,
                         [](int64_t index, float shared) { return shared * float(index % 5 - 2); });
  };
  EXPECT_LT(errorWith(true), 0.3 * errorWith(false));
}

TEST(WeightRounding, CancelsErrorsBetweenTapsOnASmoothPicture) {
  const auto errorWith = [](bool knowsSpread) {
    return roundingError(
        R"(%x = input f32[1,1,8,8]
           %y = conv(%x, %w) {kernel=[7,7], strides=[1,1], dilations=[1,1], pads_begin=[0,0], pads_end=[0,0]})",
        {16, 1, 7, 7}, knowsSpread, [](int64_t, float shared) { return shared; });
  };
  EXPECT_LT(errorWith(true), 0.4 * errorWith(false));
}

TEST(WeightRounding, MakesUpForNoTapThatFallsOnPadding) {
  const auto errorWith = [](bool knowsSpread) {
    return roundingError(
        R"(%x = input f32[1,1,1,8]
           %y = conv(%x, %w) {kernel=[7,7], strides=[1,8], dilations=[1,8], pads_begin=[3,24], pads_end=[3,24]})",
        {64, 1, 7, 7}, knowsSpread, [](int64_t, float shared) { return shared; });
  };
  EXPECT_LT(errorWith(true), 1.05 * errorWith(false));
}

} // namespace
} // namespace dlac::quant
