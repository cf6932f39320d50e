#include "nvdla-sim/math/Float.h"
#include "nvdla-sim/math/Integer.h"
#include "nvdla-sim/math/Kernels.h"
#include "nvdla-sim/math/RuntimeHalf.h"
#include "tests/unit/sim/Support.h"

namespace dlac::nvdla::sim {
namespace {

TEST(Arithmetic, ShiftsRoundTiesAwayFromZero) {
  for (int64_t value = -40; value <= 40; ++value)
    for (int shift = 0; shift < 7; ++shift)
      EXPECT_EQ(shiftRight(value, shift), std::llround(std::ldexp(value, -shift)))
          << value << " >> " << shift;
  EXPECT_EQ(shiftRight(int64_t(1) << 62, 63), 1);
  EXPECT_EQ(shiftAndSaturate(-1, -63, 32), INT32_MIN);
}

TEST(Arithmetic, EveryHalfSurvivesWideningExceptInfinity) {
  for (uint32_t half = 0; half <= 0xffff; ++half) {
    const bool isInfinite = (half & 0x7fff) == 0x7c00;
    ASSERT_EQ(toHalf(fromHalf(half, FLT_MAX)), isInfinite ? half - 1 : half);
  }
}

TEST(Arithmetic, FloatsSaturateAndKeepTheFirstSignOfZero) {
  EXPECT_EQ(multiply32(1e30F, -1e30F), -FLT_MAX);
  EXPECT_EQ(add17(fp17Max, fp17Max), fp17Max);
  EXPECT_TRUE(isNegative(add32(-1, 1)));
  EXPECT_FALSE(isNegative(add32(1, -1)));
  EXPECT_EQ(multiply17(0x1p-16F, 0x1p-15F), 0);
}

TEST(Arithmetic, TheRuntimeRoundsTiesAwayAndTheHardwareToEven) {
  EXPECT_EQ(runtimeHalf(2049), floatToHalf(2050));
  EXPECT_EQ(toHalf(2049), floatToHalf(2048));
}

TEST(Accumulator, DropsWhatLiesMoreThanFortyBinadesBelow) {
  Accumulator accumulator;
  accumulator.add(1, 14);
  accumulator.add(1, 0);
  accumulator.add(-1, 14);
  EXPECT_EQ(accumulator.total(), 0);
  accumulator.add(-3, 12);
  EXPECT_EQ(accumulator.total(), -0.75F);
}

/// Runs one lane of each level beside a lane that sets the step's exponent, and returns the first
/// breach of the bounds that the fast path relies on.
std::string breachOfBounds(const Kernels &kernels, uint16_t weight, uint16_t data) {
  static constexpr int16_t signs[stepLanes] = {0, 1};
  const int coarse = (weight >> 12 & 7) + (data >> 12 & 7);
  for (int level = 0; level <= 8; ++level) {
    const int top = coarse + level;
    const uint16_t weights[stepLanes] = {uint16_t(top / 2 << 12 | 0x400), weight};
    const uint16_t operands[stepLanes] = {uint16_t((top + 1) / 2 << 12 | 0x400), data};
    const double exact = std::ldexp(double(halfToFloat(weight)) * halfToFloat(data), 50 - 4 * top);
    const double loss = exact - alignedProduct(weight, data, 4 * level);
    const LossEstimate estimate = kernels.estimateLoss(weights, operands, 2, signs, 0);
    if (loss >= mostLoss || loss <= -mostGain ||
        std::abs(256 * loss - estimate.centre) > estimate.radius)
      return text(weight, " * ", data, " at level ", level, " loses ", loss);
  }
  return "";
}

/// The numbers below 0x1400 have every significand at every fine exponent, subnormals included.
void expectBoundsHold(int stride) {
  const Kernels &kernels = kernelsFor(InstructionSet::Best);
  for (int weight = 1; weight < 0x1400; ++weight)
    for (int data = 1 + weight % stride; data < 0x1400; data += stride)
      for (int sign : {0, 0x8000})
        if (const std::string breach = breachOfBounds(kernels, weight | sign, data);
            !breach.empty())
          FAIL() << breach;
}

TEST(Multiplier, LossStaysWithinItsBounds) {
  expectBoundsHold(211);
}

// Takes about a minute. Run it after changing a constant of the bounds.
TEST(Multiplier, DISABLED_LossStaysWithinItsBoundsForAllOperands) {
  expectBoundsHold(1);
}

TEST(Multiplier, VectorStepsEqualScalarOnes) {
  Draft draft;
  for (InstructionSet set : vectorInstructionSets())
    for (int round = 0; round < 3000; ++round) {
      draft.values = Values(round % int(Values::Special));
      const int lanes = draft.between(1, stepLanes);
      uint16_t weights[stepLanes] = {}, data[stepLanes] = {};
      for (int lane = 0; lane < lanes; ++lane) {
        weights[lane] = draft.element(Precision::Fp16);
        data[lane] = draft.element(Precision::Fp16);
      }
      StepProducts expected, got;
      multiplyStep(weights, data, lanes, expected);
      kernelsFor(set).multiplyStep(weights, data, lanes, got);
      ASSERT_EQ(got.coarseExponent, expected.coarseExponent) << "round " << round;
      ASSERT_EQ(std::memcmp(got.lanes, expected.lanes, sizeof got.lanes), 0) << "round " << round;
    }
}

} // namespace
} // namespace dlac::nvdla::sim
