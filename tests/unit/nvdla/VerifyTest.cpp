// A fault is planted in one layer of the compiled graph, and the reference keeps the true one.
#include "verify/Verify.h"

#include "tests/unit/nvdla/Harness.h"

#include <cmath>

namespace dlac::nvdla_test {
namespace {

enum class Fault { None, DroppedBias, PaddingOnTheWrongSide, WrongEpsilon };

/// Six layers, so that memory is reused. The faults lie in the second, third and fourth.
void build(Model &m, Fault fault) {
  auto relu = [&](Value *x) { return m.unary(UnaryFn::Relu, x); };
  Value *x = relu(m.conv(m.input({1, 3, 12, 12}), 16, same(3)));

  Value *weights = m.constant({16, 16, 3, 3}, 0.1), *bias = m.constant({16}, 0.02);
  x = relu(m.add(ConvOp{same(3)}, {x, weights, fault == Fault::DroppedBias ? nullptr : bias}));

  Window lopsided{{2, 2}, {1, 1}, {1, 1}, {0, 0}, {1, 1}};
  if (fault == Fault::PaddingOnTheWrongSide)
    std::swap(lopsided.padsBegin, lopsided.padsEnd);
  x = relu(m.conv(x, 16, lopsided));

  // Batch normalisation, as it is imported, of a variance of 0.1.
  const double epsilon = fault == Fault::WrongEpsilon ? 1e-3 : 1e-5;
  x = m.conv(x, 16, same(1));
  x = relu(m.binary(BinaryFn::Mul, x, m.scalarFor(x, 0.3 / std::sqrt(0.1 + epsilon))));
  m.output(m.conv(relu(m.conv(x, 16, same(1))), 4, same(1)));
}

/// The results that are out of bounds.
std::vector<std::string> wrongValues(Fault fault) {
  Model reference, faulty;
  build(reference, Fault::None);
  build(faulty, fault);
  const Verification verification =
      verify(compile(faulty.graph), reference.graph, reference.inputs, {});
  EXPECT_EQ(verification.values.size(), 7);
  std::vector<std::string> wrong;
  for (const CheckedValue &value : verification.values)
    if (!value.passes())
      wrong.push_back(text(value.layerName, " -> ", value.valueName));
  return wrong;
}

using Names = std::vector<std::string>;

TEST(VerifyOnNvdla, PassesARightProgram) {
  EXPECT_EQ(wrongValues(Fault::None), Names());
}

TEST(VerifyOnNvdla, NamesOnlyTheLayerWithADroppedBias) {
  EXPECT_EQ(wrongValues(Fault::DroppedBias), Names{"conv 'v2' -> v3"});
}

TEST(VerifyOnNvdla, NamesOnlyTheLayerPaddedOnTheWrongSide) {
  EXPECT_EQ(wrongValues(Fault::PaddingOnTheWrongSide), Names{"conv 'v4' -> v5"});
}

TEST(VerifyOnNvdla, NamesOnlyTheLayerWithAWrongEpsilon) {
  EXPECT_EQ(wrongValues(Fault::WrongEpsilon), Names{"conv 'v6' -> v8"});
}

} // namespace
} // namespace dlac::nvdla_test
