#include "dlac/HostTensor.h"

#include "tests/support/Refusal.h"

namespace dlac {
namespace {

template <class T>
void expectTyped(ElementType element) {
  HostTensor tensor(element, {2, 3});
  EXPECT_EQ(tensor.bytes().size(), 6 * sizeof(T));
  ASSERT_EQ(tensor.data<T>().size(), 6U);
  EXPECT_EQ(tensor.data<T>()[5], T(0));
}

TEST(HostTensor, GivesItsElementsAsTheirOwnType) {
  expectTyped<bool>(ElementType::Bool);
  expectTyped<uint8_t>(ElementType::U8);
  expectTyped<int8_t>(ElementType::I8);
  expectTyped<uint16_t>(ElementType::U16);
  expectTyped<int16_t>(ElementType::I16);
  expectTyped<uint32_t>(ElementType::U32);
  expectTyped<int32_t>(ElementType::I32);
  expectTyped<uint64_t>(ElementType::U64);
  expectTyped<int64_t>(ElementType::I64);
  expectTyped<float>(ElementType::F32);
  expectTyped<double>(ElementType::F64);
}

TEST(HostTensor, RefusesAnotherTypeOfTheSameSize) {
  const HostTensor tensor(ElementType::F32, {1});
  EXPECT_TRUE(isRefused([&] { tensor.data<int32_t>(); }, "f32 cannot be read as i32"));
}

TEST(HostTensor, RefusesAnImpossibleShape) {
  EXPECT_THROW(HostTensor(ElementType::U8, {-1}), Error);
  EXPECT_THROW(HostTensor(ElementType::U8, {1LL << 40, 1LL << 40}), Error);
}

TEST(HostTensor, ACopySharesAndACloneDoesNot) {
  HostTensor tensor(ElementType::I64, {1});
  tensor.data<int64_t>()[0] = 1;
  HostTensor copy = tensor;
  const HostTensor clone = tensor.clone();
  copy.data<int64_t>()[0] = 2;
  EXPECT_EQ(tensor.data<int64_t>()[0], 2);
  EXPECT_EQ(clone.data<int64_t>()[0], 1);
  EXPECT_TRUE(HostTensor().clone().bytes().empty());
}

TEST(HostTensor, KeepsItsBufferWhileTheShapeIsUnchanged) {
  HostTensor tensor(ElementType::F64, {2, 2});
  const HostTensor first = tensor;
  tensor.resize({2, 2});
  EXPECT_EQ(tensor.bytes().data(), first.bytes().data());
  tensor.resize({3, 2});
  EXPECT_NE(tensor.bytes().data(), first.bytes().data());
  EXPECT_EQ(tensor.data<double>().size(), 6U);
}

} // namespace
} // namespace dlac
