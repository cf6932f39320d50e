#include "ir/Tensor.h"

#include <gtest/gtest.h>

namespace dlac {
namespace {

using enum ElementType;

Tensor integersOf(ElementType element, ArrayRef<int64_t> sizes, ArrayRef<int64_t> values) {
  return Tensor::ofInts(sizes, values).convertedTo(element);
}

TEST(PackedTensors, HoldTheFirstElementInTheLowestBits) {
  EXPECT_EQ(integersOf(I4, {3}, {7, -1, -8}).bytes().vec(), (std::vector<uint8_t>{0xf7, 0x08}));
  EXPECT_EQ(integersOf(U2, {5}, {1, 0, 3, 2, 3}).bytes().vec(), (std::vector<uint8_t>{0xb1, 0x03}));
}

TEST(PackedTensors, ChangeOneElementAndNotItsNeighbours) {
  Tensor tensor = integersOf(I2, {5}, {-1, -1, -1, -2, 1});
  tensor.setInteger(1, 0);
  tensor.setInteger(3, 1);
  EXPECT_EQ(tensor.integers(), (Ints{-1, 0, -1, 1, 1}));
}

TEST(PackedTensors, UnpackToExtendedBytesAndBack) {
  const Tensor narrow = integersOf(I4, {3}, {7, -1, -8});
  EXPECT_TRUE(narrow.unpacked() == integersOf(I8, {3}, {7, -1, -8}));
  EXPECT_TRUE(narrow.unpacked().packedAs(I4) == narrow);
  EXPECT_TRUE(integersOf(U4, {1}, {15}).unpacked() == integersOf(U8, {1}, {15}));
}

TEST(PackedTensors, MoveAcrossByteBoundaries) {
  const Tensor column = integersOf(U4, {3, 1}, {1, 2, 3}), wide = column.broadcast({3, 3});
  EXPECT_EQ(wide.integers(), (Ints{1, 1, 1, 2, 2, 2, 3, 3, 3}));
  EXPECT_EQ(wide.transposed({1, 0}).integers(), (Ints{1, 2, 3, 1, 2, 3, 1, 2, 3}));
  EXPECT_TRUE(wide.compacted() == column);
}

} // namespace
} // namespace dlac
