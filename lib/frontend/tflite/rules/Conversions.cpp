// Operators that change how numbers are stored.
#include "frontend/tflite/integer/Rescaling.h"
#include "frontend/tflite/integer/Weights.h"
#include "frontend/tflite/rules/Rules.h"

#include <cmath>

namespace dlac::importer::tflite {
namespace {

using enum ElementType;

Results quantize(OperatorImport &n) {
  Value *x = n.input();
  const ElementType storage = n.resultElement();
  if (!isInteger(storage))
    refuse("its output is ", storage, ", but must hold integers");
  if (!isFloat(x->element())) {
    RequantizeOp op = toResult(n);
    op.input = n.encoding();
    return rescale(n, op, n.cast(x, unpackedType(x->element())), op.input.scale / op.output.scale);
  }
  if (n.resultInfo().scales.size() == 1 && !isPacked(storage))
    return n.add(QuantizeAwayOp{storage, n.resultEncoding()}, {x});
  const auto [scales, zeroPoints] = parametersOf(n, {x, &n.resultInfo()}, F32);
  Value *steps = n.plus(roundAway(n, n.over(x, scales)), zeroPoints);
  return n.cast(n.unary(UnaryFn::Clip, steps, double(lowestInteger(storage)),
                        double(highestInteger(storage))),
                storage);
}

Results dequantize(OperatorImport &n) {
  return dequantized(n, n.operand(0));
}

/// The range is moved so that 0 is one of its steps.
Results fakeQuant(OperatorImport &n) {
  const auto &o = n.options<schema::FakeQuant>();
  if (o.is_narrow() || o.bits() < 2 || o.bits() > 16 || !(o.least() < o.most()))
    refuse("it needs 2 to 16 bits, a range that is not empty, and no narrow_range");
  const auto steps = float((1 << o.bits()) - 1);
  const float scale = (o.most() - o.least()) / steps;
  const float zero = std::round(std::clamp(-o.least() / scale, 0.F, steps)), least = -zero * scale;
  Value *above = n.minus(n.unary(UnaryFn::Clip, n.input(), least, (steps - zero) * scale), least);
  return n.plus(n.times(roundAway(n, n.times(above, 1 / scale)), scale), least);
}

Results convert(OperatorImport &n) {
  Value *x = n.input();
  if (n.info().isComplex() && !n.resultInfo().isComplex())
    x = n.pick(x, x->rank() - 1, 0);
  x = n.cast(x, n.resultElement());
  return n.resultInfo().isComplex() && !n.info().isComplex()
             ? n.stack({x, n.filled(x->type(), 0)}, x->rank())
             : x;
}

Results bitcast(OperatorImport &n) {
  return n.add(BitCastOp{n.resultElement()}, {n.input()});
}

/// A sparse constant is read as a dense one.
Results densify(OperatorImport &n) {
  return n.input();
}

constexpr Rule kConversionRules[] = {
    {"BITCAST", "bit_cast", bitcast, RuleKind::Any},
    {"CAST", "cast", convert, RuleKind::Any},
    {"DENSIFY", "", densify, RuleKind::Moves},
    {"DEQUANTIZE", "dequantize", dequantize},
    {"FAKE_QUANT", "unary binary", fakeQuant, RuleKind::Pointwise},
    {"QUANTIZE", "quantize_away requantize", quantize},
};

} // namespace

ArrayRef<Rule> conversionRules() {
  return kConversionRules;
}

} // namespace dlac::importer::tflite
