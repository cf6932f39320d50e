#include "verify/Compare.h"

#include <gtest/gtest.h>

#include <cmath>

namespace dlac {
namespace {

bool passes(ArrayRef<float> got, ArrayRef<float> expected, const Bound &bound) {
  const auto tensor = [](ArrayRef<float> values) {
    return Tensor::ofFloats({int64_t(values.size())}, values);
  };
  return compare(tensor(got), tensor(expected), bound).failure.empty();
}

TEST(Compare, TheErrorIsRelativeToTheExpectedNorm) {
  EXPECT_DOUBLE_EQ(relativeError(Tensor::ofFloats({2}, {3, 5}), Tensor::ofFloats({2}, {3, 4})),
                   0.2);
}

TEST(Compare, NanAndInfinityMustBeInTheSamePlaces) {
  for (const Bound &bound :
       {Bound(RelativeBound{1e9}), Bound(ElementBound()), Bound(StepBound{1e9})}) {
    EXPECT_TRUE(passes({NAN, INFINITY, 1}, {NAN, INFINITY, 1}, bound));
    EXPECT_FALSE(passes({NAN, 1}, {1, 1}, bound));
    EXPECT_FALSE(passes({1, 1}, {NAN, 1}, bound));
    EXPECT_FALSE(passes({-INFINITY, 1}, {INFINITY, 1}, bound));
  }
}

TEST(Compare, AnInfinityDoesNotHideOtherErrors) {
  EXPECT_FALSE(passes({INFINITY, 2}, {INFINITY, 1}, RelativeBound{0.1}));
}

TEST(Compare, IntegersAndShapesMustBeEqual) {
  const int64_t large = int64_t(1) << 60;
  EXPECT_NE(
      compare(Tensor::ofInts({1}, {large + 1}), Tensor::ofInts({1}, {large}), RelativeBound{1})
          .failure,
      "");
  EXPECT_NE(
      compare(Tensor::ofInts({1, 1}, {1}), Tensor::ofInts({1}, {1}), RelativeBound{1}).failure, "");
}

TEST(Compare, OneInTenMayBeUpToTwoStepsOff) {
  const std::vector<float> zeros(10);
  EXPECT_TRUE(passes({2, 0, 0, 0, 0, 0, 0, 0, 0, 0.4F}, zeros, StepBound{1}));
  EXPECT_FALSE(passes({3, 0, 0, 0, 0, 0, 0, 0, 0, 0}, zeros, StepBound{1}));
  EXPECT_FALSE(passes({1, 1, 0, 0, 0, 0, 0, 0, 0, 0}, zeros, StepBound{1}));
}

} // namespace
} // namespace dlac
