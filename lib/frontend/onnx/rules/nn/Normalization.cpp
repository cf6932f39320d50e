// Operators that centre and scale a tensor.
#include "frontend/onnx/rules/nn/Normalization.h"

#include "frontend/onnx/rules/Rules.h"

#include <cmath>

namespace dlac::importer {
namespace {

double epsilon(NodeImport &n) {
  return n.floatAttr("epsilon", 1e-5F);
}

struct Moments {
  Value *mean;
  Value *variance;
};

Moments momentsOf(Emitter &e, Value *x, const Ints &axes) {
  Value *mean = e.reduce(ReduceKind::Mean, x, axes);
  Value *deviation = e.minus(x, mean);
  return {mean, e.reduce(ReduceKind::Mean, e.times(deviation, deviation), axes)};
}

Value *standardDeviation(NodeImport &n, Value *variance) {
  return n.unary(UnaryFn::Sqrt, n.plus(variance, epsilon(n)));
}

/// An input that has an entry for each channel, ready to be broadcast against the first.
Value *perChannel(NodeImport &n, size_t index) {
  const Value *x = n.input();
  return n.placeAt(n.cast(n.input(index), x->element()), x->rank() > 1 ? 1 : 0, x->rank());
}

/// Whether some channel's stored mean is so far beyond its spread, or may be, that x * scale would
/// round away what is left of x once the mean is off.
bool meanDwarfsSpread(NodeImport &n) {
  constexpr double kMostDeviations = 256;
  const Tensor means = n.fixedInput(3), variances = n.fixedInput(4);
  if (!means || !variances || means.elementCount() != variances.elementCount())
    return true;
  for (int64_t i = 0; i < means.elementCount(); ++i)
    if (std::abs(means.numberAt(i)) >
        kMostDeviations * std::sqrt(variances.numberAt(i) + epsilon(n)))
      return true;
  return false;
}

/// One Mul and one Add, whose second operands fold to constants, after a Sub if `centresFirst`.
Value *normalizeBatch(NodeImport &n, Moments moments, bool centresFirst) {
  Value *scale = n.over(perChannel(n, 1), standardDeviation(n, moments.variance));
  Value *shift = perChannel(n, 2), *x = n.input();
  if (centresFirst)
    x = n.minus(x, moments.mean);
  else
    shift = n.minus(shift, n.times(moments.mean, scale));
  Value *result = n.plus(n.times(x, scale), shift);
  if (result->shape() != n.input()->shape())
    refuse("its parameters do not match the channels of the shape ", n.input()->type());
  return result;
}

Results batchNormalization(NodeImport &n) {
  Value *x = n.input();
  n.ignoreAttrs({"is_test", "spatial"});
  const double momentum = n.floatAttr("momentum", 0.9F);
  if (!n.flag("training_mode") && !n.wantsOutput(1))
    return normalizeBatch(n, {perChannel(n, 3), perChannel(n, 4)}, meanDwarfsSpread(n));
  Ints axes = axesBetween(2, x->rank());
  axes.push_back(0);
  const Moments batch = momentsOf(n, x, axes);
  const auto running = [&](size_t index, Value *current) {
    Value *blend = n.plus(n.times(perChannel(n, index), momentum), n.times(current, 1 - momentum));
    return n.typed(n.flatten(blend), n.modelElement(index));
  };
  return {normalizeBatch(n, batch, true), running(3, batch.mean), running(4, batch.variance),
          n.flatten(batch.mean), n.flatten(batch.variance)};
}

Results instanceNormalization(NodeImport &n) {
  expectRank(n.input(), "its input", 3, kMaxRank);
  Value *normalized = n.add(LayerNormOp{2, epsilon(n)}, {n.input()});
  return n.plus(n.times(normalized, perChannel(n, 1)), perChannel(n, 2));
}

Results groupNormalization(NodeImport &n) {
  Value *x = n.input();
  expectRank(x, "its input", 2, kMaxRank);
  const int64_t groups = n.intAttr("num_groups");
  const Dim groupSize = floorDiv(x->dim(1), groups);
  n.ignoreAttrs({"stash_type"});
  Value *grouped = n.add(LayerNormOp{2, epsilon(n)}, {n.splitAxis(x, 1, {groups, groupSize})});
  // Opset 18 has a scale and a bias for each group, and later ones for each channel.
  const auto parameter = [&](size_t index) {
    Value *given = perChannel(n, index);
    return given->dim(1) == groups ? n.repeatEach(given, 1, groupSize) : given;
  };
  return n.plus(n.times(n.reshape(grouped, x->shape()), parameter(1)), parameter(2));
}

/// Scale and bias go into the operator, unless they vary along the axes before its own.
Value *addLayerNorm(Emitter &e, const LayerNormOp &op, Value *x, Value *scale, Value *bias) {
  const Shape tail(x->shape().begin() + op.axis, x->shape().end());
  scale = e.cast(scale, x->element());
  bias = bias ? e.cast(bias, x->element()) : nullptr;
  if (size_t(std::max(scale->rank(), bias ? bias->rank() : 0)) <= tail.size())
    return e.add(op, {x, e.expand(scale, tail), bias ? e.expand(bias, tail) : nullptr});
  Value *scaled = e.times(e.add(op, {x}), scale);
  return bias ? e.plus(scaled, bias) : scaled;
}

Results layerNormalization(NodeImport &n) {
  const LayerNormOp op{n.axisAttr(n.input()->rank(), -1), epsilon(n)};
  Results results = normalizeLayer(n, op, n.input(), n.input(1), n.optionalInput(2));
  // Before opset 17 it is ONNX Runtime's, whose result has the type of the scale.
  if (n.opset() < 17)
    results[0] = n.typed(results[0].tensor().value, n.modelElement(1));
  return results;
}

/// ONNX Runtime's SimplifiedLayerNormalization also has the inverse deviation as a result.
Results rmsNormalization(NodeImport &n) {
  const LayerNormOp op{n.axisAttr(n.input()->rank(), -1), epsilon(n), /*subtractMean=*/false};
  const Results all = normalizeLayer(n, op, n.input(), n.input(1), nullptr);
  return {n.typed(all[0].tensor().value, n.modelElement(1)), all[2]};
}

Results meanVarianceNormalization(NodeImport &n) {
  const double offset = n.floatAttr("epsilon", 1e-9F);
  Value *x = n.input();
  // The experimental operator before opset 9 has two flags in place of the axes.
  const Ints usual = n.flag("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3};
  const Ints axes = n.intsAttr("axes", n.hasAttr("axes") ? axesBetween(0, x->rank()) : usual);
  const Moments moments = momentsOf(n, x, normalizeAxes(axes, x->rank()));
  Value *centred = n.minus(x, moments.mean);
  if (!n.flag("normalize_variance", true))
    return centred;
  return n.over(centred, n.plus(n.unary(UnaryFn::Sqrt, moments.variance), offset));
}

Results lpNormalization(NodeImport &n) {
  Value *x = n.input();
  const int64_t axis = n.axisAttr(x->rank(), -1), p = n.intAttr("p", 2);
  if (p != 1 && p != 2)
    refuse("p is ", p, ", but must be 1 or 2");
  Value *norm = p == 1 ? n.reduce(ReduceKind::Sum, n.unary(UnaryFn::Abs, x), {axis})
                       : n.unary(UnaryFn::Sqrt, n.reduce(ReduceKind::Sum, n.times(x, x), {axis}));
  return n.over(x, n.choose(n.equal(norm, 0), 1, norm));
}

Results lrn(NodeImport &n) {
  return n.add(LrnOp{n.intAttr("size"), n.floatAttr("alpha", 1e-4F), n.floatAttr("beta", 0.75F),
                     n.floatAttr("bias", 1)},
               {n.input()});
}

constexpr Rule kNormalizationRules[] = {
    {"BatchNormalization", 1, "binary", batchNormalization},
    {"GroupNormalization", 18, "layer_norm binary", groupNormalization},
    {"InstanceNormalization", 1, "layer_norm binary", instanceNormalization},
    {"LRN", 1, "lrn", lrn},
    {"LayerNormalization", 1, "layer_norm", layerNormalization},
    {"LpNormalization", 1, "reduce unary binary select", lpNormalization},
    {"MeanVarianceNormalization", 1, "reduce unary binary", meanVarianceNormalization},
    {"RMSNormalization", 23, "layer_norm", rmsNormalization},
    {"SimplifiedLayerNormalization", 1, "layer_norm", rmsNormalization},
};

} // namespace

Results normalizeLayer(NodeImport &n, const LayerNormOp &op, Value *x, Value *scale, Value *bias) {
  n.ignoreAttrs({"stash_type"});
  Value *result = addLayerNorm(n, op, x, scale, bias);
  if (!n.wantsOutput(1) && !n.wantsOutput(2))
    return {result, Item(), Item()};
  const Ints axes = axesBetween(op.axis, x->rank());
  Moments moments = momentsOf(n, x, axes);
  if (!op.subtractMean)
    moments = {n.filled(moments.mean->type(), 0), n.reduce(ReduceKind::Mean, n.times(x, x), axes)};
  Value *deviation = n.unary(UnaryFn::Sqrt, n.plus(moments.variance, op.epsilon));
  const ElementType stash = n.elementAttr("stash_type", ElementType::F32);
  return {result, n.typed(moments.mean, stash),
          n.typed(n.unary(UnaryFn::Reciprocal, deviation), stash)};
}

ArrayRef<Rule> normalizationRules() {
  return kNormalizationRules;
}

} // namespace dlac::importer
