#include "analysis/HalfRange.h"

#include "analysis/NodeKinds.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Window.h"
#include "support/Half.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {
namespace {

constexpr double kLargestUnscaled = 0x1p14, kSmallestUnscaled = 0x1p-6;
/// A scaled tensor reaches 2^11 to 2^12. That leaves 25 octaves below it, and four above.
constexpr int kScaledExponent = 11;

bool isExponential(const Node &node) {
  const auto *unary = node.as<UnaryOp>();
  const auto *softmax = node.as<SoftmaxOp>();
  return (softmax && !softmax->logarithm) ||
         (unary && (unary->fn == UnaryFn::Exp || unary->fn == UnaryFn::Sigmoid));
}

bool takesLargest(const Node &node) {
  const auto *reduce = node.as<ReduceOp>();
  const auto *pool = node.as<PoolOp>();
  return (reduce && reduce->kind == ReduceKind::Max) || (pool && pool->kind == PoolKind::Max);
}

/// Whether what is far below 0 in the operand stays so.
bool carriesMask(const Node &node) {
  return onlyMoves(node) || node.as<SelectOp>() || applies(node, BinaryFn::Add) ||
         applies(node, BinaryFn::Max) || takesLargest(node) ||
         (applies(node, UnaryFn::Clip) && node.as<UnaryOp>()->alpha < -kHalfMax) ||
         (node.as<CastOp>() && isFloat(node.output()->element()));
}

/// Whether it stays far from 0, on either side.
bool carriesMagnitude(const Node &node) {
  // A temperature of 64 leaves -1000.
  constexpr double kLeastFactor = 1.0 / 64;
  if (!applies(node, BinaryFn::Mul) && !applies(node, BinaryFn::Div))
    return applies(node, BinaryFn::Sub);
  const Tensor *constant = node.input(1)->constant();
  const double number =
      constant && constant->elementCount() == 1 ? std::abs(constant->numberAt(0)) : NAN;
  return (applies(node, BinaryFn::Mul) ? number : 1 / number) >= kLeastFactor;
}

bool mayClampMask(const Value &value, bool isNegative, int depth) {
  return depth > 0 && !value.isGraphOutput() && llvm::all_of(value.users(), [&](const Node *user) {
           const Value &result = *user->output();
           // Scores that are themselves out of range are no mask.
           if (isExponential(*user))
             return !value.measured || std::abs(value.measured->extremes.most) <= kLargestUnscaled;
           if (isNegative && takesLargest(*user) &&
               (!result.measured || result.measured->extremes.magnitude() <= kLargestUnscaled))
             return true;
           return carriesMask(*user)
                      ? mayClampMask(result, isNegative, depth - 1)
                      : carriesMagnitude(*user) && mayClampMask(result, false, depth - 1);
         });
}

} // namespace

double halfScaleFor(double magnitude) {
  const bool fits = magnitude >= kSmallestUnscaled && magnitude <= kLargestUnscaled;
  return fits || !std::isnormal(float(magnitude))
             ? 1
             : std::ldexp(1, std::max(std::ilogb(magnitude) - kScaledExponent, -100));
}

bool mayClampMask(const Value &value, bool isNegative) {
  constexpr int kMostNodesBetween = 8;
  return mayClampMask(value, isNegative, kMostNodesBetween);
}

bool holdsMask(const Value &value) {
  const Measurement *measured = value.measured.get();
  return measured && (measured->heldInfinity || measured->extremes.magnitude() > kHalfMax) &&
         mayClampMask(value, std::abs(measured->extremes.most) <= kLargestUnscaled);
}

} // namespace dlac
