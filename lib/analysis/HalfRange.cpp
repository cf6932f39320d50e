#include "analysis/HalfRange.h"

#include "analysis/NodeKinds.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/Reduction.h"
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

/// Whether what is very far from 0 in the operand stays so.
bool carriesMask(const Node &node) {
  // A temperature of 64 leaves -1000.
  constexpr double kLeastFactor = 1.0 / 64;
  if (applies(node, BinaryFn::Mul) || applies(node, BinaryFn::Div)) {
    const Tensor *constant = node.input(1)->constant();
    const double number =
        constant && constant->elementCount() == 1 ? std::abs(constant->numberAt(0)) : NAN;
    return (applies(node, BinaryFn::Mul) ? number : 1 / number) >= kLeastFactor;
  }
  const auto *reduce = node.as<ReduceOp>();
  return onlyMoves(node) || node.as<SelectOp>() || applies(node, BinaryFn::Add) ||
         applies(node, BinaryFn::Sub) || (reduce && reduce->kind == ReduceKind::Max) ||
         (node.as<CastOp>() && isFloat(node.output()->element()));
}

bool feedsOnlyExponentials(const Value &value, int depth) {
  return depth > 0 && !value.isGraphOutput() && llvm::all_of(value.users(), [&](const Node *user) {
           // Scores that are themselves out of range are no mask.
           if (isExponential(*user))
             return !value.measured ||
                    (std::abs(value.measured->extremes.most) <= kLargestUnscaled);
           return carriesMask(*user) && feedsOnlyExponentials(*user->output(), depth - 1);
         });
}

} // namespace

double halfScaleFor(double magnitude) {
  const bool fits = magnitude >= kSmallestUnscaled && magnitude <= kLargestUnscaled;
  return fits || !std::isnormal(float(magnitude))
             ? 1
             : std::ldexp(1, std::max(std::ilogb(magnitude) - kScaledExponent, -100));
}

bool feedsOnlyExponentials(const Value &value) {
  constexpr int kMostNodesBetween = 8;
  return feedsOnlyExponentials(value, kMostNodesBetween);
}

bool holdsMask(const Value &value) {
  const Measurement *measured = value.measured.get();
  return measured && (measured->heldInfinity || measured->extremes.magnitude() > kHalfMax) &&
         feedsOnlyExponentials(value);
}

} // namespace dlac
