#include "ir/Dim.h"
#include "tests/support/Refusal.h"

#include <cmath>
#include <random>

namespace dlac {
namespace {

const Dim n = Dim::symbol("N", 1, 8), h = Dim::symbol("H", 16, 64);

TEST(Dim, EqualPolynomialsCompareEqual) {
  EXPECT_TRUE((n + 1) * (h - 2) == h * n - 2 - n * 2 + h);
  EXPECT_TRUE(n - n == 0);
  EXPECT_FALSE(n * h == n + h);
}

TEST(Dim, TwoHalvingsAreOneQuartering) {
  EXPECT_TRUE(floorDiv(floorDiv(h, 2), 2) == floorDiv(h, 4));
  EXPECT_TRUE(ceilDiv(ceilDiv(h, 2), 2) == ceilDiv(h, 4));
}

TEST(Dim, ExactDivisionLeavesNoDivision) {
  const Dim rows = floorDiv(h, 2) + 1;
  EXPECT_TRUE(floorDiv(n * rows * 64, rows * 16) == n * 4);
}

TEST(Dim, BoundsSettleAMinimum) {
  EXPECT_TRUE(minDim(h, INT64_MAX) == h);
  EXPECT_TRUE(maxDim(h, h - 1) == h);
  EXPECT_EQ(text(minDim(h, 20)), "min(H,20)");
}

TEST(Dim, ASymbolHasNoValue) {
  EXPECT_TRUE(isRefused([] { (n * 2).value(); }, "2*N"));
}

/// An expression beside the number that plain arithmetic gives for it.
struct Sample {
  Dim dim;
  int64_t value;
};

Sample randomSample(std::mt19937 &random, int depth, int64_t nValue, int64_t hValue) {
  if (depth == 0) {
    const int64_t number = int64_t(random() % 13) - 4;
    const Sample leaves[] = {{n, nValue}, {h, hValue}, {number, number}};
    return leaves[random() % 3];
  }
  const Sample a = randomSample(random, depth - 1, nValue, hValue);
  const Sample b = randomSample(random, int(random() % depth), nValue, hValue);
  const int64_t divisor = 1 + int64_t(random() % 6);
  const auto floored = [&](int64_t by) {
    return int64_t(std::floor(double(a.value) / double(by)));
  };
  switch (random() % 7) {
  case 0:
    return {a.dim + b.dim, a.value + b.value};
  case 1:
    return {a.dim - b.dim, a.value - b.value};
  case 2:
    return {a.dim * b.dim, a.value * b.value};
  case 3:
    return {floorDiv(a.dim, divisor), floored(divisor)};
  case 4:
    return {floorDiv(a.dim, n + divisor), floored(nValue + divisor)};
  case 5:
    return {minDim(a.dim, b.dim), std::min(a.value, b.value)};
  default:
    return {maxDim(a.dim, b.dim), std::max(a.value, b.value)};
  }
}

TEST(Dim, ACoefficientWithoutANegativeIsRefused) {
  EXPECT_THROW(n * INT64_MIN, Error);
  EXPECT_THROW(n + INT64_MIN, Error);
}

TEST(Dim, SimplificationKeepsTheValueWithinTheBounds) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const auto nValue = int64_t(1 + random() % 8), hValue = int64_t(16 + random() % 49);
    const auto [dim, value] = randomSample(random, 4, nValue, hValue);
    const Dim bound = dim.substitute([&](Dim symbol) { return symbol == n ? nValue : hValue; });
    ASSERT_EQ(bound.value(), value) << text(dim);
    ASSERT_TRUE(dim.least() <= value && value <= dim.most()) << text(dim);
  }
}

} // namespace
} // namespace dlac
