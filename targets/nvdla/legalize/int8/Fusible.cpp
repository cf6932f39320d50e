// Which values without quantisation parameters lowering and fusion will keep out of memory.
#include "analysis/NodeKinds.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "targets/nvdla/legalize/Chain.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"
#include "targets/nvdla/legalize/int8/Patterns.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

bool isArithmetic(const Node &node) {
  using enum BinaryFn;
  const auto *binary = node.as<BinaryOp>();
  return binary && llvm::is_contained(ArrayRef{Add, Sub, Mul, Div}, binary->fn);
}

/// What the SDP can do in the pass of a convolution.
bool isOneStep(const Node &user, const Value &operand) {
  const auto *unary = user.as<UnaryOp>();
  const auto *binary = user.as<BinaryOp>();
  return (unary && unary->fn == UnaryFn::LeakyRelu) ||
         (binary && binary->fn == BinaryFn::Add &&
          user.input(user.input() == &operand)->quantization);
}

bool meetsQuantized(const Value &value) {
  return value.quantization || takesLaterQuantParams(value);
}

bool isNormalized(const Value &value) {
  return beforeReshapes(value).producedBy<LayerNormOp>() != nullptr;
}

/// Constant terms and factors only change what the SDP's integer stands for.
bool meetsQuantizedAfterConstants(const Value &value) {
  const Node *user = value.soleUser();
  return meetsQuantized(value) || (user &&
                                   ((isArithmetic(*user) && user->input(1)->constant()) ||
                                    (user->as<ReshapeOp>() && isNormalized(value))) &&
                                   meetsQuantizedAfterConstants(*user->output()));
}

/// Whether one table leads from a quantised value before it to one after it.
bool isInsideChain(const Value &value) {
  constexpr int kLongestChain = 32;
  const Value *last = &value;
  for (int length = 0; length < kLongestChain && !last->users().empty(); ++length) {
    const Node &node = *last->users().front();
    const std::vector<Chain> chains = chainsEndingIn(node);
    last = node.output();
    if (!isElementwise(node))
      return false;
    if (meetsQuantized(*last) && llvm::any_of(chains, [&](const Chain &chain) {
          return chain.root->quantization && llvm::is_contained(chain.nodes, value.producer());
        }))
      return true;
  }
  return false;
}

} // namespace

bool isNeverStored(const Value &value) {
  const Node *node = value.producer(), *user = value.soleUser();
  if (!node)
    return false;
  if (isOnlyNormalized(value))
    return true;
  // The runtime's result is quantised before any layer can take it.
  if (node->as<SoftmaxOp>())
    return user && user->as<FakeQuantizeOp>();
  if (sumsProducts(*node) && user && isOneStep(*user, value) && meetsQuantized(*user->output()))
    return true;
  return (isArithmetic(*node) || isNormalized(value) ? meetsQuantizedAfterConstants(value)
                                                     : meetsQuantized(value)) ||
         isInsideChain(value);
}

bool takesLaterQuantParams(const Value &value) {
  const Node *user = value.soleUser();
  if (!user || user->as<QuantizeOp>())
    return user != nullptr;
  return (quant::clampOf(*user) || quant::onlySelects(*user) || user->as<ConcatOp>() ||
          user->as<PadOp>() || user->as<CastOp>()) &&
         meetsQuantized(*user->output());
}

bool hasRange(const Value &value) {
  constexpr size_t kMostValues = 64;
  // What is computed from a value that int8 cannot hold is not fused with that value's layer.
  SmallVector<const Value *> open{&value};
  for (size_t next = 0; next < std::min(open.size(), kMostValues); ++next) {
    const Value *x = open[next];
    if (!x || x->quantization || x->constant() || !isFloat(x->element()))
      continue;
    if (!isNeverStored(*x))
      return false;
    for (const Value *operand : x->producer()->inputs())
      if (!llvm::is_contained(open, operand))
        open.push_back(operand);
  }
  return true;
}

} // namespace dlac::nvdla::backend
