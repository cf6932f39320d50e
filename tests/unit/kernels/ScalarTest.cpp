// The corners of pointwise arithmetic that ONNX's own tests leave out.

#include "ir/Builder.h"
#include "support/Half.h"
#include "tests/unit/kernels/Tensors.h"

#include <cmath>
#include <cstring>

namespace dlac::testing {
namespace {

using enum ElementType;

Numbers binary(StringRef fn, StringRef a, StringRef b) {
  return numbers(evaluateLines(
      text("%a = constant ", a, " %b = constant ", b, " %y = binary(%a, %b) {fn=", fn, "}")));
}

Tensor cast(const Tensor &x, CastOp op) {
  Graph graph;
  return evaluateNode(graph.addNode(op, {graph.addConstant(x)}), x)[0];
}

Numbers castThrough(ArrayRef<float> values, CastOp op) {
  return numbers(cast(cast(Tensor::ofFloats({int64_t(values.size())}, values), op), {F64}));
}

Tensor everyCode(ElementType element) {
  Tensor codes(unpackedType(element), {int64_t(1) << elementBits(element)});
  for (int64_t code = 0; code < codes.elementCount(); ++code)
    std::memcpy(&codes.mutableBytes()[code * elementBytes(element)], &code, elementBytes(element));
  return codes.packedAs(element);
}

TEST(Integers, DivisionNeverTraps) {
  const StringRef a = "i32[4] [7, -7, -2147483648, 5]", b = "i32[4] [-2, 2, -1, 0]";
  EXPECT_EQ(binary("div", a, b), (Numbers{-3, -3, -2147483648., 0}));
  EXPECT_EQ(binary("mod", a, b), (Numbers{-1, 1, 0, 0}));
  EXPECT_EQ(binary("fmod", a, b), (Numbers{1, -1, 0, 0}));
  EXPECT_EQ(binary("div", "u8[1] [255]", "u8[1] [255]"), (Numbers{1}));
}

TEST(Integers, WrapAround) {
  EXPECT_EQ(binary("mul", "u16[1] [65535]", "u16[1] [65535]"), (Numbers{1}));
  EXPECT_EQ(binary("add", "i8[1] [127]", "i8[1] [1]"), (Numbers{-128}));
  EXPECT_EQ(binary("shift_left", "u32[2] [1, 1]", "u32[2] [31, 32]"), (Numbers{2147483648., 0}));
}

TEST(Integers, PowersAreExact) {
  EXPECT_EQ(binary("pow", "i64[4] [3, 2, -1, 0]", "i64[4] [33, -1, -3, 0]"),
            (Numbers{5559060566555523, 0, -1, 1}));
}

TEST(Floats, MaximumAndMinimumKeepNaN) {
  for (StringRef fn : {"max", "min"})
    for (double result : binary(fn, "f32[2] [nan, 1]", "f32[2] [1, nan]"))
      EXPECT_TRUE(std::isnan(result));
}

TEST(Floats, ActivationsDoNotOverflow) {
  const auto unary = [](StringRef fn) {
    return numbers(
        evaluateLines(text("%x = constant f32[2] [-1000, 1000] %y = unary(%x) {fn=", fn, "}")));
  };
  for (StringRef fn : {"softplus", "mish", "silu", "gelu", "gelu_tanh"})
    EXPECT_EQ(unary(fn), (Numbers{0, 1000})) << fn.str();
}

TEST(Cast, HalvesAgreeWithTheSupportLibrary) {
  const Tensor floats = cast(everyCode(F16), {F32});
  for (uint16_t code = 0; code < 0x7c00; ++code)
    ASSERT_EQ(floats.data<float>()[code], halfToFloat(code));
  Tensor ties(F32, {0x7c00});
  for (uint16_t code = 0; code < 0x7c00; ++code)
    ties.mutableData<float>()[code] = (halfToFloat(code) + halfToFloat(code + 1)) / 2;
  const Tensor halves = cast(ties, {F16});
  for (uint16_t code = 0; code < 0x7c00; ++code)
    ASSERT_EQ(halves.data<uint16_t>()[code], floatToHalf(ties.data<float>()[code]));
}

TEST(Cast, EveryNumberOfASmallFloatSurvivesARoundTrip) {
  for (ElementType element :
       {F16, BF16, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F8E8M0, F4E2M1}) {
    const Tensor codes = everyCode(element).unpacked(), floats = cast(everyCode(element), {F32});
    const Tensor back = cast(floats, {element, false}).unpacked();
    const int64_t bytes = elementBytes(element);
    for (int64_t i = 0; i < codes.elementCount(); ++i)
      ASSERT_TRUE(std::isnan(floats.data<float>()[i]) ||
                  codes.bytes().slice(i * bytes, bytes) == back.bytes().slice(i * bytes, bytes))
          << text(element, " code ", i);
  }
}

TEST(Cast, SmallFloatsSaturateAtTheirLargestValues) {
  EXPECT_EQ(castThrough({1e9F, -INFINITY}, {F8E4M3FN}), (Numbers{448, -448}));
  EXPECT_EQ(castThrough({1e9F, -1e9F}, {F8E4M3FNUZ}), (Numbers{240, -240}));
  EXPECT_EQ(castThrough({1e9F}, {F8E5M2}), (Numbers{57344}));
  EXPECT_EQ(castThrough({1e9F}, {F8E5M2FNUZ}), (Numbers{57344}));
  EXPECT_EQ(castThrough({1e9F, 2.5F, 0.25F}, {F4E2M1}), (Numbers{6, 2, 0}));
  EXPECT_EQ(castThrough({1e9F}, {F8E5M2, false}), (Numbers{INFINITY}));
}

TEST(Cast, NarrowIntegersWrap) {
  EXPECT_EQ(castThrough({7.9F, 8, -9, NAN}, {I4}), (Numbers{7, -8, 7, 0}));
  EXPECT_EQ(castThrough({3, 4, -1}, {U2}), (Numbers{3, 0, 3}));
  EXPECT_EQ(castThrough({0x1p63F}, {U64}), (Numbers{0x1p63}));
  EXPECT_EQ(castThrough({0.25F, 0, NAN}, {Bool}), (Numbers{1, 0, 1}));
}

TEST(Quantize, RoundsTiesToEvenBeforeAddingTheZeroPoint) {
  EXPECT_EQ(numbers(evaluateLines(R"(%x = constant f32[5] [1, 3, -1, 1000, -inf]
      %scale = constant f32[1] [2]  %zero = constant u8[1] [3]  %y = quantize(%x, %scale, %zero))")),
            (Numbers{3, 5, 3, 255, 0}));
}

TEST(Quantize, GivesNaNTheLeastValueAsOnnxRuntimeDoes) {
  EXPECT_EQ(numbers(evaluateLines(R"(%x = constant f32[1] [nan]
      %scale = constant f32[1] [2]  %zero = constant i8[1] [3]  %y = quantize(%x, %scale, %zero))")),
            (Numbers{-128}));
}

} // namespace
} // namespace dlac::testing
