// --input-format, with the mean and the scale folded in.
#include "tests/support/Refusal.h"
#include "tests/unit/nvdla/Inspection.h"
#include "verify/Verify.h"

namespace dlac::nvdla_test {
namespace {

const TargetOptions kImageNet{{"--input-format", "rgba8"},
                              {"--pixel-mean", "123.675,116.28,103.53"},
                              {"--pixel-scale", "0.0171,0.0175,0.0174"}};

/// An input whose values are normalised bytes.
Value *photograph(Model &m, int64_t height, int64_t width) {
  const double means[] = {123.675, 116.28, 103.53}, scales[] = {0.0171, 0.0175, 0.0174};
  Value *x = m.input({1, 3, height, width});
  for (int64_t i = 0; i < 3 * height * width; ++i) {
    const int64_t channel = i / (height * width);
    m.inputs[0].setNumber(i, (double(m.random() % 256) - means[channel]) * scales[channel]);
  }
  return x;
}

TEST(ImageInput, BytesGoStraightIntoTheFirstConvolution) {
  Model m;
  m.output(m.conv(photograph(m, 11, 13), 18, same(3, 2)));
  EXPECT_TRUE(matchesReference(m, kImageNet));
  const Inspection inspection(m, kImageNet);
  EXPECT_EQ(inspection.loadable.tensors[0].pixelFormat, nvdla::PixelFormat::A8B8G8R8);
  EXPECT_EQ(inspection.operations.size(), 2);
}

TEST(ImageInput, VerifyBlamesAnInputThatThePixelsCannotHold) {
  Model m;
  m.output(m.conv(m.input({1, 3, 20, 20}), 8, same(3)));
  m.inputs[0].setNumber(0, 50);
  const Verification verification = verify(compile(m.graph, kImageNet), m.graph, m.inputs, {});
  EXPECT_EQ(llvm::count_if(verification.values, std::not_fn(&CheckedValue::passes)), 1);
  EXPECT_FALSE(verification.values.front().passes());
  EXPECT_TRUE(StringRef(verification.outputs[0].loss.cause).contains("it holds 50, which is cut"));
}

TEST(ImageInput, OtherFirstLayersGetAConversion) {
  Model m;
  Value *x = photograph(m, 6, 7);
  m.output(m.unary(UnaryFn::Relu, x)).output(m.conv(x, 4, same(3, 1, 2)));
  EXPECT_TRUE(matchesReference(m, kImageNet));
  EXPECT_TRUE(matchesReference(m, {{"--input-format", "rgba16f"}}));
}

TEST(ImageInput, GreyBytesAreUnsigned) {
  Model m;
  m.output(m.conv(m.input({2, 1, 9, 10}), 5, same(5)));
  for (float &value : m.inputs[0].mutableData<float>())
    value = float(m.random() % 256) / 128;
  EXPECT_TRUE(matchesReference(m, {{"--input-format", "r8"}, {"--pixel-scale", "0.0078125"}}));
}

TEST(ImageInput, OptionsThatDoNotFitAreRefused) {
  Model m;
  m.output(m.conv(m.input({1, 2, 4, 4}), 5, same(3)));
  auto refusal = [&](const TargetOptions &options, StringRef words) {
    return isRefused([&] { compile(m.graph, options); }, words);
  };
  EXPECT_TRUE(refusal(kImageNet, "--pixel-mean has 3 numbers, but input 'x0' has 2 channels"));
  EXPECT_TRUE(refusal({{"--input-format", "r8"}}, "no input is an image of at most 1 channels"));
  EXPECT_TRUE(refusal({{"--pixel-mean", "128"}}, "need --input-format"));
  EXPECT_TRUE(refusal({{"--pixel-scale", "1,x"}}, "'x' is not a number"));
  EXPECT_TRUE(refusal({{"--clock", "0"}}, "--clock takes one number"));
}

} // namespace
} // namespace dlac::nvdla_test
