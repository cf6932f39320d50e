// Operators on complex numbers, whose parts lie along one more axis.
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/signal/Fourier.h"

namespace dlac::importer::tflite {
namespace {

Results realFourier2d(OperatorImport &n) {
  const Shape lengths = n.sizes(1);
  expectLength("its list of lengths", lengths.size(), 2);
  expectRank(n.input(), "its input", 2, kMaxRank);
  const int64_t rank = n.input()->rank();
  Value *rows = n.add(FourierOp{lengths[1], false, true}, {n.unsqueeze(n.input(), rank)});
  // A transform of one dimension has one row.
  if (lengths[0] == 1)
    return n.slice(rows, rank - 2, 0, 1);
  return n.moveAxis(n.add(FourierOp{lengths[0]}, {n.moveAxis(rows, rank - 2, rank - 1)}), rank - 1,
                    rank - 2);
}

template <int64_t part>
Results partOf(OperatorImport &n) {
  if (!n.info().isComplex())
    refuse("its input is ", n.input()->type(), ", but must be complex");
  return n.pick(n.input(), n.input()->rank() - 1, part);
}

Results magnitude(OperatorImport &n) {
  Value *real = partOf<0>(n).values[0], *imaginary = partOf<1>(n).values[0];
  return n.unary(UnaryFn::Sqrt, n.plus(n.times(real, real), n.times(imaginary, imaginary)));
}

constexpr Rule kSignalRules[] = {
    {"COMPLEX_ABS", "slice binary unary", magnitude, RuleKind::Any},
    {"IMAG", "slice", partOf<1>, RuleKind::Any},
    {"REAL", "slice", partOf<0>, RuleKind::Any},
    {"RFFT2D", "fourier transpose", realFourier2d},
};

} // namespace

ArrayRef<Rule> signalRules() {
  return kSignalRules;
}

} // namespace dlac::importer::tflite
