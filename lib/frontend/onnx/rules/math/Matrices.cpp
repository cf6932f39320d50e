// Linear algebra.
#include "frontend/onnx/rules/math/Matrices.h"

#include "frontend/onnx/rules/Rules.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Sequential.h"

#include <cmath>

namespace dlac::importer {
namespace {

Results matMul(NodeImport &n) {
  return n.matmul(n.input(0), n.input(1));
}

/// From opset 29 on, A may be a vector or a batch of matrices.
Results gemmRule(NodeImport &n) {
  n.ignoreAttrs({"broadcast"});
  Value *a = n.input(0), *b = n.input(1), *c = n.optionalInput(2);
  if (a->rank() != 1)
    return gemm(n, a, b, c);
  return n.squeeze(gemm(n, n.unsqueeze(a, n.flag("transA")), b, c), 0);
}

/// Alpha or beta, which take the type of what they scale.
double readFactor(NodeImport &n, StringRef name, ElementType element) {
  const double factor = n.floatAttr(name, 1);
  if (!isFloat(element) && factor != std::floor(factor))
    refuse(name, " is ", factor, ", but must be whole for ", element, "; cast to float first");
  return factor;
}

Results determinant(NodeImport &n) {
  return n.add(DeterminantOp{}, {n.input()});
}

constexpr Rule kMatricesRules[] = {
    {"Det", 11, "determinant", determinant},
    {"Gemm", 1, "matmul binary", gemmRule},
    {"MatMul", 1, "matmul", matMul},
};

} // namespace

Value *gemm(NodeImport &n, Value *a, Value *b, Value *c) {
  expectRank(a, "A", 2, kMaxRank);
  expectRank(b, "B", 2);
  const MatMulOp op{n.flag("transA"), n.flag("transB")};
  a = n.assumeSize(a, a->rank() - 1 - op.transposeA, b->dim(op.transposeB));
  // B is nearly always a constant, into which alpha then folds.
  b = n.scaled(b, readFactor(n, "alpha", b->element()));
  const double beta = readFactor(n, "beta", b->element());
  if (!c || beta == 0)
    return n.add(op, {a, b});
  expectRank(c, "C", 0, a->rank());
  c = n.scaled(c, beta);
  if (c->rank() > 1 && product(ArrayRef<Dim>(c->shape()).drop_back()) != 1)
    return n.plus(n.add(op, {a, b}), c);
  return n.add(op, {a, b, n.expand(n.flatten(c), {b->dim(!op.transposeB)})});
}

ArrayRef<Rule> matrixRules() {
  return kMatricesRules;
}

} // namespace dlac::importer
