// A short Fourier transform of a fixed size becomes a product with a constant matrix, in f64.
#include "ir/Builder.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/signal/Fourier.h"
#include "passes/Passes.h"

#include <complex>
#include <numbers>

namespace dlac {
namespace {

/// The matrix grows with the square of it.
constexpr int64_t kMostExpandedLength = 4096;

std::complex<double> fourierCoefficient(const FourierOp &op, int64_t from, int64_t to) {
  const int64_t length = op.length.value();
  const double angle = 2 * std::numbers::pi * double(from * to % length) / double(length);
  if (!op.inverse)
    return std::polar(1.0, -angle);
  const bool hasMirror = op.onesided && from != 0 && 2 * from != length;
  return std::polar((hasMirror ? 2 : 1) / double(length), angle);
}

/// [inputs * parts, outputs * parts], where the parts are real and then imaginary.
Tensor fourierMatrix(const FourierOp &op, int64_t inputs, int64_t inputParts) {
  const int64_t outputs = op.outputs().value();
  Tensor matrix(ElementType::F64, {inputs * inputParts, outputs * op.outputParts()});
  double *entry = matrix.mutableData<double>().data();
  for (int64_t row = 0; row < inputs * inputParts; ++row) {
    const std::complex<double> unit = row % inputParts == 0 ? 1 : std::complex<double>(0, 1);
    for (int64_t to = 0; to < outputs; ++to) {
      const std::complex<double> image = unit * fourierCoefficient(op, row / inputParts, to);
      *entry++ = image.real();
      if (op.outputParts() == 2)
        *entry++ = image.imag();
    }
  }
  return matrix;
}

Value *multiplyByFourierMatrix(Node &node, Builder &builder) {
  const auto *op = node.as<FourierOp>();
  Value *x = node.input();
  if (!op || !op->length.isStatic() || op->length.value() > kMostExpandedLength ||
      !x->type().isStatic())
    return nullptr;
  const int64_t axis = x->rank() - 2, parts = x->size(axis + 1);
  const int64_t inputs = std::min(x->size(axis), op->inputs().value());
  Shape shape(x->shape().begin(), x->shape().begin() + axis);
  shape.push_back(inputs * parts);
  Value *rows =
      builder.reshape(builder.cast(builder.slice(x, axis, 0, inputs), ElementType::F64), shape);
  Value *product = builder.add(MatMulOp{}, {builder.raiseRank(rows, std::max<int64_t>(axis + 1, 2)),
                                            builder.constant(fourierMatrix(*op, inputs, parts))});
  return builder.cast(builder.reshape(product, node.output()->shape()), x->element());
}

} // namespace

bool expandFourier(Graph &graph) {
  if (!rewriteNodes(graph, multiplyByFourierMatrix))
    return false;
  PassManager passes;
  simplifyGraph(graph, passes);
  return true;
}

} // namespace dlac
