// Operators that take indices. They become a Gather or a Scatter on row-major positions.
#include "frontend/common/operators/Indexing.h"

#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/sizes/Choices.h"
#include "frontend/onnx/sizes/DataSizes.h"

namespace dlac::importer {
namespace {

using enum ElementType;

Results gatherElementsRule(NodeImport &n) {
  return gatherElements(n, n.input(), n.input(1), n.axisAttr(n.input()->rank(), 0));
}

Results gatherNd(NodeImport &n) {
  return gatherTuples(n, n.input(), n.input(1),
                      normalizeAxis(n.intAttr("batch_dims", 0), n.input()->rank()));
}

Results scatterElements(NodeImport &n) {
  Value *x = n.input();
  Value *positions = elementPositions(n, x, n.input(1), n.axisAttr(x->rank(), 0));
  return scatterRows(n, x, x->rank(), positions, n.input(2),
                     n.enumAttr<ScatterReduction>("reduction"));
}

Results scatterNd(NodeImport &n) {
  return scatterTuples(n, n.input(), n.input(1), n.input(2),
                       n.enumAttr<ScatterReduction>("reduction"));
}

Results tensorScatter(NodeImport &n) {
  Value *cache = n.input(), *update = n.input(1);
  expectRank(update, "the update", cache->rank());
  const int64_t axis = n.axisAttr(cache->rank(), -2);
  const Dim capacity = cache->dim(axis);
  Value *places = n.iota(update->dim(axis), axis, axis + 1);
  if (n.has(2))
    places = n.plus(places, n.placeAt(n.input(2), 0, axis + 1));
  if (n.choiceAttr("mode", {"linear", "circular"}))
    places = n.apply(BinaryFn::Mod, places, capacity);
  Shape prefix(cache->shape().begin(), cache->shape().begin() + axis);
  prefix.push_back(1);
  Value *starts = n.times(n.reshape(n.iota(product(prefix)), prefix), capacity);
  return scatterRows(n, cache, axis + 1, n.plus(starts, checkedIndices(n, places, capacity)),
                     update);
}

Results reverseSequence(NodeImport &n) {
  Value *x = n.input();
  const Ints axes = normalizeAxes({n.intAttr("time_axis", 0), n.intAttr("batch_axis", 1)}, 2);
  Value *rows = n.mergeAxes(x, 0, 2);
  Value *time = n.iota(x->dim(axes[0]), axes[0], 2), *lengths = n.placeAt(n.input(1), axes[1], 2);
  Value *source = n.choose(n.less(time, lengths), n.minus(n.minus(lengths, 1), time), time);
  source = checkedIndices(n, source, x->dim(axes[0]));
  Value *batch = n.iota(x->dim(axes[1]), axes[1], 2);
  return n.gather(rows, axes[0] == 0 ? n.plus(n.times(source, x->dim(1)), batch)
                                     : n.plus(n.times(batch, x->dim(1)), source));
}

Results oneHot(NodeImport &n) {
  Value *indices = n.cast(n.input(), I64), *values = n.input(2);
  const int64_t rank = indices->rank() + 1, axis = n.axisAttr(rank, -1);
  const Dim depth = readLength(n, n.cast(n.scalarInput(1), I64), {axis});
  indices = n.unsqueeze(n.choose(n.less(indices, 0), n.plus(indices, depth), indices), axis);
  Value *isOn = n.equal(indices, n.iota(depth, axis, rank));
  return TypedValue{n.choose(isOn, n.pick(values, 0, 1), n.pick(values, 0, 0)), n.modelElement(2)};
}

Results trilu(NodeImport &n) {
  Value *x = n.input();
  expectRank(x, "its input", 2, kMaxRank);
  Value *diagonal = n.minus(n.iota(x->shape().back()), n.iota(x->dim(x->rank() - 2), 0, 2));
  const Term k = n.has(1) ? Term(n.scalarInput(1)) : Term(0);
  return n.choose(n.flag("upper", true) ? n.atMost(k, diagonal) : n.atMost(diagonal, k), x, 0);
}

template <bool multiply>
Results cumulative(NodeImport &n) {
  if (!n.isKnown(1))
    return forEachSetOfAxes(n, 1, n.input()->rank(), cumulative<multiply>);
  const int64_t axis = normalizeAxis(n.sizeInput(1).value(), n.input()->rank());
  return n.add(CumulativeOp{axis, multiply, n.flag("exclusive"), n.flag("reverse")}, {n.input()});
}

constexpr Rule kIndexingRules[] = {
    {"CumProd", 26, "cumulative", cumulative<true>},
    {"CumSum", 11, "cumulative", cumulative<false>},
    {"GatherElements", 11, "gather binary", gatherElementsRule},
    {"GatherND", 11, "gather binary slice", gatherNd},
    {"OneHot", 9, "binary select slice", oneHot},
    {"ReverseSequence", 10, "gather binary select", reverseSequence},
    {"Scatter", 9, "scatter gather binary", scatterElements, 10},
    {"ScatterElements", 11, "scatter gather binary", scatterElements},
    {"ScatterND", 11, "scatter gather binary slice", scatterNd},
    {"TensorScatter", 24, "scatter gather binary", tensorScatter},
    {"Trilu", 14, "binary select", trilu},
};

} // namespace

ArrayRef<Rule> indexingRules() {
  return kIndexingRules;
}

} // namespace dlac::importer
