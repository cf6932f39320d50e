// Exporters spell SiLU, HardSwish, Mish and GELU as products, with the factors in any order. A
// product that is `coefficient * x * gate(x)` for a known gate becomes one node.
#include "analysis/Demands.h"
#include "passes/Match.h"
#include "passes/Passes.h"

#include <llvm/ADT/STLExtras.h>

#include <numbers>

namespace dlac {
namespace {

/// No idiom has more products in a row.
constexpr int kMostDepth = 4;

struct Product {
  double coefficient = 1;
  SmallVector<Value *, 4> factors;
};

/// `whole` is a value that is a factor as it is, even if it is a product itself.
void gatherFactors(Value *value, const Value *whole, int depth, Product &product) {
  if (const auto number = uniformValue(value)) {
    product.coefficient *= *number;
    return;
  }
  const bool opens = value != whole && (depth == 0 || (depth < kMostDepth && value->soleUser()));
  const Node *mul = opens ? producerOf(value, BinaryFn::Mul) : nullptr;
  const Node *div = opens ? producerOf(value, BinaryFn::Div) : nullptr;
  const Node *pow = opens ? producerOf(value, BinaryFn::Pow) : nullptr;
  if (mul) {
    for (Value *factor : mul->inputs())
      gatherFactors(factor, whole, depth + 1, product);
  } else if (div && uniformValue(div->input(1))) {
    product.coefficient /= *uniformValue(div->input(1));
    gatherFactors(div->input(), whole, depth + 1, product);
  } else if (pow && uniformValue(pow->input(1)) == 3) {
    product.factors.append(3, pow->input());
  } else {
    product.factors.push_back(value);
  }
}

Product productOf(Value *value, const Value *whole = nullptr) {
  Product product;
  gatherFactors(value, whole, 0, product);
  return product;
}

/// Whether the value is coefficient * x ^ power.
bool isPowerOf(Value *value, const Value *x, double coefficient, size_t power) {
  const Product product = productOf(value, x);
  return isNear(product.coefficient, coefficient) && product.factors.size() == power &&
         size_t(llvm::count(product.factors, x)) == power;
}

Value *operandOf(const Value *value, UnaryFn fn) {
  const Node *node = producerOf(value, fn);
  return node ? node->input() : nullptr;
}

/// x, if the value is min(max(x + 3, 0), 6).
Value *shiftedRelu6Operand(const Value *value) {
  const auto *op = value->producedBy<UnaryOp>();
  if (!op || op->fn != UnaryFn::Clip || op->alpha != 0 || op->beta != 6)
    return nullptr;
  return operandWith(value->producer()->input(), BinaryFn::Add, 3);
}

/// Whether the value is sqrt(2 / pi) * (x + 0.044715 * x^3).
bool isGeluCubic(Value *value, const Value *x) {
  const Product scaled = productOf(value);
  if (scaled.factors.size() != 1 ||
      !isNear(scaled.coefficient, std::numbers::sqrt2 * std::numbers::inv_sqrtpi))
    return false;
  const Node *sum = producerOf(scaled.factors[0], BinaryFn::Add);
  return sum && llvm::is_contained(sum->inputs(), x) &&
         isPowerOf(sum->input(sum->input() == x ? 1 : 0), x, 0.044715, 3);
}

/// The function that coefficient * x * gate is.
std::optional<UnaryFn> gatedFunction(double coefficient, const Value *x, const Value *gate) {
  if (isNear(coefficient, 1)) {
    const auto *op = gate->producedBy<UnaryOp>();
    if (operandOf(gate, UnaryFn::Sigmoid) == x)
      return UnaryFn::Silu;
    if (operandOf(operandOf(gate, UnaryFn::Tanh), UnaryFn::Softplus) == x)
      return UnaryFn::Mish;
    if (operandOf(gate, UnaryFn::HardSigmoid) == x && isNear(op->alpha, 1.0 / 6) && op->beta == 0.5)
      return UnaryFn::HardSwish;
  }
  if (isNear(coefficient, 1.0 / 6) && shiftedRelu6Operand(gate) == x)
    return UnaryFn::HardSwish;
  if (isNear(coefficient, 0.5)) {
    const Value *curve = operandWith(gate, BinaryFn::Add, 1);
    if (Value *z = operandOf(curve, UnaryFn::Erf); z && isPowerOf(z, x, 1 / std::numbers::sqrt2, 1))
      return UnaryFn::Gelu;
    if (Value *z = operandOf(curve, UnaryFn::Tanh); z && isGeluCubic(z, x))
      return UnaryFn::GeluTanh;
  }
  return std::nullopt;
}

/// A spelled-out HardSigmoid or HardSwish can be exact, and the one node rounds otherwise.
Value *fuse(Node &node, bool mustBeExact, Builder &builder) {
  Value *result = node.output();
  if (!node.as<BinaryOp>() || !isFloat(result->element()))
    return nullptr;
  const auto [coefficient, factors] = productOf(result);
  if (!mustBeExact && factors.size() == 1 && isNear(coefficient, 1.0 / 6))
    if (Value *x = shiftedRelu6Operand(factors[0]); x && x->type() == result->type())
      return builder.unary(UnaryFn::HardSigmoid, x, 1.0 / 6, 0.5);
  if (factors.size() != 2)
    return nullptr;
  for (const size_t index : {0, 1}) {
    Value *x = factors[index];
    if (const auto fn = gatedFunction(coefficient, x, factors[1 - index]);
        fn && x->type() == result->type() && !(mustBeExact && fn == UnaryFn::HardSwish))
      return builder.unary(*fn, x);
  }
  return nullptr;
}

} // namespace

bool fuseActivations(Graph &graph) {
  const Demands demands(graph);
  return rewriteNodes(graph, [&](Node &node, Builder &builder) {
    return fuse(node, demands.of(node.output()).exact, builder);
  });
}

} // namespace dlac
