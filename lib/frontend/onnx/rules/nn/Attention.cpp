// Attention and its position embedding.
#include "frontend/onnx/rules/nn/Attention.h"

#include "frontend/onnx/graph/Body.h"
#include "frontend/onnx/rules/Rules.h"
#include "ir/ops/Movement.h"

#include <cfloat>
#include <cmath>

namespace dlac::importer {
namespace {

enum AttentionInput { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyLengths };
constexpr size_t kScoresOutput = 3;

/// An input of rank 3 has its heads side by side in the last axis.
Value *asHeads(NodeImport &n, Value *x, StringRef countAttribute) {
  expectRank(x, "a query, key or value", 3, 4);
  const int64_t heads = n.intAttr(countAttribute, x->rank() == 4 ? std::optional(0) : std::nullopt);
  return x->rank() == 4 ? x : splitHeads(n, x, heads);
}

Value *likeInput(NodeImport &n, Value *heads) {
  return n.input()->rank() == 4 ? heads : mergeHeads(n, heads);
}

Value *withPast(NodeImport &n, AttentionInput current, AttentionInput past) {
  Value *heads = asHeads(n, n.input(current), "kv_num_heads");
  return n.has(past) ? n.join({n.input(past), heads}, 2) : heads;
}

/// A mask that is shorter than the keys shuts out the rest of them.
Value *givenBias(NodeImport &n, ElementType element, Dim keys) {
  Value *mask = n.raiseRank(n.input(kMask), 4);
  if (mask->element() == ElementType::Bool)
    mask = n.choose(mask, n.scalar(element, 0), -INFINITY);
  mask = n.cast(mask, element);
  const Dim missing = keys - mask->dim(3);
  if (n.opset() < 24 || missing.least() <= 0)
    return mask;
  return n.add(PadOp{Shape(4, 0), {0, 0, 0, missing}}, {mask, n.scalar(element, -INFINITY)});
}

/// How many keys before and after its own place a query sees. A negative count has no bound.
struct Reach {
  int64_t before;
  int64_t after;

  bool isBounded() const { return before >= 0 || after >= 0; }
};

Reach readReach(NodeImport &n) {
  const int64_t after = n.intAttr("right_window_size", -1);
  return {n.intAttr("left_window_size", -1), n.flag("is_causal") ? 0 : after};
}

Value *applyMasks(NodeImport &n, Value *scores) {
  const Dim queries = scores->dim(2), keys = scores->dim(3);
  if (n.has(kMask))
    scores = n.plus(scores, givenBias(n, scores->element(), keys));
  Value *lengths = n.has(kKeyLengths) ? n.placeAt(n.input(kKeyLengths), 0, 4) : nullptr;
  if (lengths)
    scores = n.choose(n.less(n.iota(keys), lengths), scores, -INFINITY);
  const Reach reach = readReach(n);
  if (!reach.isBounded())
    return scores;
  // The first query stands after the keys that were cached.
  const Term cached = lengths ? Term(n.minus(lengths, queries))
                              : Term(n.has(kPastKey) ? n.input(kPastKey)->dim(2) : 0);
  Value *distance = n.minus(n.iota(keys), n.plus(n.iota(queries, 0, 2), cached));
  Value *bias = n.scalar(scores->element(), 0);
  if (reach.after >= 0)
    bias = n.choose(n.atMost(distance, reach.after), bias, -INFINITY);
  if (reach.before >= 0)
    bias = n.choose(n.atMost(-reach.before, distance), bias, -INFINITY);
  return n.plus(scores, bias);
}

/// A query that may see no key gets zeros, where a plain softmax would give NaN.
Value *attentionWeights(NodeImport &n, Value *scores) {
  n.ignoreAttrs({"softmax_precision"});
  Value *weights = n.add(SoftmaxOp{3}, {scores});
  if (!n.has(kMask) && !n.has(kKeyLengths) && readReach(n).before < 0)
    return weights;
  return n.choose(n.equal(n.reduce(ReduceKind::Max, scores, {3}), -INFINITY), 0, weights);
}

/// Where ONNX Runtime shuts a key out itself, it shows the lowest finite number.
Value *withFiniteMask(NodeImport &n, Value *scores) {
  if (n.has(kMask) && isFloat(n.input(kMask)->element()) && !n.flag("is_causal"))
    return scores;
  return n.maximum(scores, n.modelElement(kQuery) == ElementType::F16 ? -65504 : -FLT_MAX);
}

Results attention(NodeImport &n) {
  Value *query = asHeads(n, n.input(kQuery), "q_num_heads");
  Value *key = withPast(n, kKey, kPastKey), *value = withPast(n, kValue, kPastValue);
  const auto forEachQueryHead = [&](Value *x) {
    return n.repeatEach(x, 1, floorDiv(query->dim(1), x->dim(1)));
  };
  const double scale = n.floatAttr("scale", 1 / std::sqrt(float(query->dim(3).value())));
  const double softcap = n.floatAttr("softcap", 0);
  const int64_t shownStage = n.intAttr("qk_matmul_output_mode", 0);
  const bool followsText = n.scope().session().model.followsOnnxText();
  // Before opset 25, ONNX's own files without a softcap may count the mask as the first stage.
  const bool stagesAreSettled = n.opset() >= 25 || !followsText || softcap > 0;
  // ONNX 1.21 writes mode 2 for a softcap that follows the mask, and nothing in a file dates it.
  if (n.opset() < 25 && followsText && softcap > 0 && shownStage == 2 &&
      n.wantsOutput(kScoresOutput) && (n.has(kMask) || n.flag("is_causal")))
    refuse("releases of ONNX disagree on qk_matmul_output_mode 2 where there is both a mask and a "
           "softcap; leave that output out, or export with opset 25");

  Value *product = n.scaled(n.matmul(query, n.moveAxis(forEachQueryHead(key), 2, 3)), scale);
  Value *capped = softlyCapped(n, product, softcap);
  Value *masked = applyMasks(n, capped);
  Value *weights = attentionWeights(n, masked);
  Value *result = n.matmul(n.cast(weights, value->element()), forEachQueryHead(value));
  Value *const stages[] = {product, stagesAreSettled ? capped : masked,
                           followsText ? masked : withFiniteMask(n, masked), weights};
  if (shownStage < 0 || shownStage >= std::ssize(stages))
    refuse("qk_matmul_output_mode is ", shownStage, ", outside 0..", std::size(stages) - 1);
  return {likeInput(n, result), key, value, stages[shownStage]};
}

Results rotaryEmbedding(NodeImport &n) {
  Value *x = asHeads(n, n.input(), "num_heads");
  const int64_t given = n.intAttr("rotary_embedding_dim", 0);
  const Dim pairs = floorDiv(given == 0 ? x->dim(3) : given, 2);
  const auto angles = [&](size_t index) {
    Value *table = n.has(3) ? n.gather(n.input(index), n.input(3)) : n.input(index);
    return n.slice(table, 2, 0, pairs);
  };
  return likeInput(n, rotateHeads(n, x, {angles(1), angles(2)}, n.flag("interleaved")));
}

/// What the graph in an attribute makes of x, if there is one.
Value *modifiedBy(NodeImport &n, StringRef name, Value *x) {
  if (!n.hasAttr(name))
    return x;
  const Items results = runInline(n, n.graphAttr(name), {TypedValue{x, x->element()}});
  expectLength(text("the list of ", name, "'s outputs"), results.size(), 1);
  return n.cast(results[0].tensor().value, x->element());
}

/// Graphs may change the scores and the probabilities.
Results flexAttention(NodeImport &n) {
  for (const Value *x : n.inputs())
    expectRank(x, "a query, key or value", 4);
  Value *query = n.input(kQuery);
  const auto forEachQueryHead = [&](Value *x) {
    return n.repeatEach(x, 1, floorDiv(query->dim(1), maxDim(x->dim(1), 1)));
  };
  const ElementType element = computedAs(n.elementAttr("softmax_precision", query->element()));
  Value *scores = n.scaled(n.matmul(query, n.moveAxis(forEachQueryHead(n.input(kKey)), 2, 3)),
                           n.floatAttr("scale", 1 / std::sqrt(float(query->size(3)))));
  Value *weights = n.add(SoftmaxOp{3}, {modifiedBy(n, "score_mod", n.cast(scores, element))});
  Value *result = n.matmul(modifiedBy(n, "prob_mod", weights),
                           n.cast(forEachQueryHead(n.input(kValue)), element));
  return n.cast(result, query->element());
}

constexpr Rule kAttentionRules[] = {
    {"ai.onnx.preview.FlexAttention", 1, "matmul softmax transpose binary", flexAttention, 1},
    {"Attention", 23, "matmul softmax transpose binary select", attention},
    {"RotaryEmbedding", 23, "binary slice concat gather transpose", rotaryEmbedding},
};

} // namespace

Value *splitHeads(Emitter &e, Value *x, Dim count) {
  expectRank(x, "a query, key or value", 3);
  if (count.least() < 1)
    refuse("it has ", count, " heads, but needs at least one");
  return e.moveAxis(e.splitAxis(x, 2, {count, floorDiv(x->dim(2), count)}), 2, 1);
}

Value *mergeHeads(Emitter &e, Value *heads) {
  return e.mergeAxes(e.moveAxis(heads, 1, 2), 2, 4);
}

Value *rotateHeads(Emitter &e, Value *heads, Angles angles, bool interleaved) {
  expectRank(angles.cosine, "the table of cosines, at the positions,", 3);
  Value *cosine = e.unsqueeze(angles.cosine, 1), *sine = e.unsqueeze(angles.sine, 1);
  const Dim pairs = cosine->dim(3), rest = heads->dim(3) - pairs * 2;
  const SmallVector<Value *> parts = e.split(heads, 3, {pairs * 2, rest});
  const int64_t pairAxis = interleaved ? 4 : 3;
  Value *paired = e.splitAxis(parts[0], 3, interleaved ? Shape{pairs, 2} : Shape{2, pairs});
  Value *a = e.pick(paired, pairAxis, 0), *b = e.pick(paired, pairAxis, 1);
  Value *rotated = e.stack(
      {e.minus(e.times(a, cosine), e.times(b, sine)), e.plus(e.times(a, sine), e.times(b, cosine))},
      pairAxis);
  rotated = e.mergeAxes(rotated, 3, 5);
  return rest == 0 ? rotated : e.join({rotated, parts[1]}, 3);
}

Value *softlyCapped(Emitter &e, Value *scores, double cap) {
  return cap > 0 ? e.times(e.unary(UnaryFn::Tanh, e.over(scores, cap)), cap) : scores;
}

ArrayRef<Rule> attentionRules() {
  return kAttentionRules;
}

} // namespace dlac::importer
