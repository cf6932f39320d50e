// Operators that draw random numbers.
#include "ir/ops/signal/Random.h"

#include "frontend/onnx/rules/Rules.h"
#include "ir/ops/Selection.h"
#include "ir/ops/Sequential.h"

#include <llvm/ADT/APFloat.h>

#include <bit>

namespace dlac::importer {
namespace {

using enum ElementType;

/// Each draw has a stream of its own. As in ONNX Runtime, two nodes with the same `seed` share one.
int64_t streamOf(NodeImport &n) {
  Session &session = n.scope().session();
  if (!n.hasAttr("seed"))
    return session.countDraws(nullptr);
  const uint32_t seed = n.node().opType == "Dropout"
                            ? uint32_t(n.intAttr("seed"))
                            : std::bit_cast<uint32_t>(float(n.floatAttr("seed")));
  return (session.countDraws(&n.node()) + 1) << 32 | seed;
}

Value *draw(NodeImport &n, Distribution distribution, const TensorType &type) {
  return n.add(RandomOp{distribution, computedAs(type.element), type.shape, streamOf(n)},
               {n.add(SeedOp{}, {})});
}

/// The largest number of the type that is below `bound`.
double largestBelow(double bound, ElementType element) {
  using Float = llvm::APFloat;
  Float number(bound);
  bool isRounded = false;
  number.convert(element == F16    ? Float::IEEEhalf()
                 : element == BF16 ? Float::BFloat()
                 : element == F32  ? Float::IEEEsingle()
                                   : Float::IEEEdouble(),
                 Float::rmTowardNegative, &isRounded);
  if (!isRounded)
    number.next(/*nextDown=*/true);
  return number.convertToDouble();
}

Value *scaledAndShifted(Emitter &e, Value *x, double scale, double shift) {
  return shift == 0 ? e.scaled(x, scale) : e.plus(e.scaled(x, scale), shift);
}

Value *normalNumbers(NodeImport &n, const TensorType &type) {
  return scaledAndShifted(n, draw(n, Distribution::Normal, type), n.floatAttr("scale", 1),
                          n.floatAttr("mean", 0));
}

Value *uniformNumbers(NodeImport &n, const TensorType &type) {
  const double low = n.floatAttr("low", 0), high = n.floatAttr("high", 1);
  Value *y = scaledAndShifted(n, draw(n, Distribution::Uniform, type), high - low, low);
  // Rounding could reach the upper bound.
  return low < high ? n.unary(UnaryFn::Clip, y, low, largestBelow(high, type.element)) : y;
}

using Sampler = Value *(*)(NodeImport &n, const TensorType &type);

template <Sampler sample>
Results randomOfShape(NodeImport &n) {
  const ElementType element = n.elementAttr("dtype", F32);
  return n.typed(sample(n, {element, toShape(n.intsAttr("shape"))}), element);
}

template <Sampler sample>
Results randomLike(NodeImport &n) {
  const ElementType element = n.elementAttr("dtype", n.modelElement(0));
  return n.typed(sample(n, {element, n.input()->shape()}), element);
}

Results bernoulli(NodeImport &n) {
  Value *chances = n.input();
  return n.typed(n.less(draw(n, Distribution::Uniform, chances->type()), chances),
                 n.elementAttr("dtype", n.modelElement(0)));
}

/// Each sample is the class at which the running sum of the chances passes a uniform number.
Results multinomial(NodeImport &n) {
  expectRank(n.input(), "its input", 2);
  Value *logits = n.cast(n.input(), F64);
  const Dim classes = logits->dim(1);
  Value *chances = n.unary(UnaryFn::Exp, n.minus(logits, n.reduce(ReduceKind::Max, logits, {1})));
  Value *sums = n.add(CumulativeOp{.axis = 1}, {chances});
  Value *points =
      n.times(draw(n, Distribution::Uniform, {F64, {logits->dim(0), n.intAttr("sample_size", 1)}}),
              n.slice(sums, 1, classes - 1, 1));
  return n.typed(n.add(SearchOp{}, {n.slice(sums, 1, 0, classes - 1), points}),
                 n.elementAttr("dtype", I32));
}

bool isFixedZero(NodeImport &n, size_t index) {
  const Tensor fixed = n.has(index) ? n.fixedInput(index) : Tensor();
  return fixed && fixed.elementCount() == 1 && fixed.numberAt(0) == 0;
}

/// Only the input training_mode makes it drop. Runtimes ignore the first opsets' `is_test`.
Results dropout(NodeImport &n) {
  n.ignoreAttrs({"is_test", "ratio", "seed"});
  Value *x = n.input();
  if (!n.has(2) || isFixedZero(n, 1) || isFixedZero(n, 2)) {
    const TensorType maskType{n.opset() < 10 ? x->element() : Bool, x->shape()};
    return {x, n.wantsOutput(1) ? n.filled(maskType, 1) : nullptr};
  }
  Value *given = n.has(1) ? n.cast(n.scalarInput(1), x->element()) : n.scalar(x->element(), 0.5);
  Value *ratio = n.choose(n.scalarInput(2), given, 0);
  Value *isKept = n.atMost(ratio, draw(n, Distribution::Uniform, x->type()));
  return {n.choose(isKept, n.over(x, n.minus(1, ratio)), 0), isKept};
}

constexpr Rule kRandomRules[] = {
    {"Bernoulli", 15, "random binary", bernoulli},
    {"Dropout", 1, "", dropout},
    {"Multinomial", 7, "random cumulative search", multinomial},
    {"RandomNormal", 1, "random", randomOfShape<normalNumbers>},
    {"RandomNormalLike", 1, "random", randomLike<normalNumbers>},
    {"RandomUniform", 1, "random", randomOfShape<uniformNumbers>},
    {"RandomUniformLike", 1, "random", randomLike<uniformNumbers>},
};

} // namespace

ArrayRef<Rule> randomRules() {
  return kRandomRules;
}

} // namespace dlac::importer
