// Attention with a key for each query head, under BERT's kinds of masks.
#include "frontend/onnx/rules/microsoft/Families.h"
#include "frontend/onnx/rules/nn/Attention.h"
#include "frontend/onnx/rules/nn/Quantization.h"

#include <cfloat>

namespace dlac::importer::microsoft {
namespace {

struct Heads {
  Value *query;
  Value *key;
  Value *value;
};

/// Any of these may be null.
struct Context {
  Value *mask;
  Value *bias;
  Value *pastKey = nullptr;
  Value *pastValue = nullptr;
  /// How much of the past is filled, if it is a buffer of a fixed length.
  std::optional<Dim> filled;

  Dim pastLength() const { return filled ? *filled : pastKey ? pastKey->dim(2) : 0; }
};

/// Which keys each query may see: bool[batch, queries or 1, keys].
Value *visibleKeys(NodeImport &n, Value *mask, const Shape &scores, Dim past) {
  const Dim batch = scores[0], queries = scores[2], keys = scores[3];
  expectRank(mask, "the mask", 1, 4);
  if (mask->rank() == 4)
    mask = n.slice(n.slice(n.squeeze(mask, 1), 1, past, queries), 2, 0, keys);
  if (mask->rank() > 1)
    return n.less(0, mask->rank() == 2 ? n.unsqueeze(mask, 1) : mask);
  // Each sequence's end, and then its start, or else offsets that only CUDA needs.
  mask = n.cast(mask, ElementType::I64);
  const Dim count = mask->dim(0);
  if (count.isStatic() && batch.isStatic() &&
      !llvm::is_contained(Shape{batch, batch * 2, batch * 3 + 2}, count))
    refuse("the mask is ", mask->type(), ", but needs one or two entries for each of ", batch,
           " sequences");
  Value *sequence = n.iota(batch, 0, 3),
        *isVisible = n.less(n.iota(keys), n.gather(mask, sequence));
  if (count == batch)
    return isVisible;
  Value *hasStarts = n.equal(n.sizeScalar(count), batch * 2);
  Value *starts = n.gather(mask, n.choose(hasStarts, n.plus(sequence, batch), sequence));
  return n.apply(BinaryFn::And, isVisible, n.atMost(n.choose(hasStarts, starts, 0), n.iota(keys)));
}

/// What is added to the scores, or null.
Value *maskBias(NodeImport &n, Value *mask, const Value *scores, Dim past) {
  const Dim queries = scores->dim(2), keys = scores->dim(3);
  const double filter = n.floatAttr("mask_filter_value", -10000);
  Value *zero = n.scalar(scores->element(), 0), *bias = nullptr;
  // A mask of one column is a placeholder.
  if (mask && !(mask->rank() == 2 && mask->dim(1) == 1))
    bias = n.unsqueeze(n.choose(visibleKeys(n, mask, scores->shape(), past), zero, filter), 1);
  if (!n.flag("unidirectional") || queries == 1)
    return bias;
  // The last query sees every key, even where the new keys outnumber the queries.
  Value *query = n.iota(queries, 0, 2);
  Value *reach = n.choose(n.less(query, queries - 1), n.plus(query, past), keys);
  return n.choose(n.atMost(n.iota(keys), reach), bias ? bias : zero, -FLT_MAX);
}

/// The output, the present keys and values, and the scores before the softmax.
SmallVector<Value *> attend(NodeImport &n, Heads heads, const Context &context) {
  const Dim past = context.pastLength();
  const auto withPast = [&](Value *cache, Value *current) {
    return cache ? n.join({n.slice(cache, 2, 0, past), current}, 2) : current;
  };
  const auto present = [&](Value *cache, Value *all) {
    return context.filled
               ? n.reshape(
                     n.join({all, n.slice(cache, 2, all->dim(2), cache->dim(2) - all->dim(2))}, 2),
                     cache->shape())
               : all;
  };
  Value *key = withPast(context.pastKey, heads.key),
        *value = withPast(context.pastValue, heads.value);
  Value *scores = scaledScores(n, n.matmul(heads.query, n.moveAxis(key, 2, 3)), key->dim(3));
  if (context.bias)
    scores = n.plus(scores, context.bias);
  if (Value *bias = maskBias(n, context.mask, scores, past))
    scores = n.plus(scores, bias);
  return {mergeHeads(n, n.matmul(n.add(SoftmaxOp{3}, {scores}), value)),
          present(context.pastKey, key), present(context.pastValue, value), scores};
}

/// GPT-NeoX's angles.
Angles builtInAngles(Emitter &e, Dim first, Dim length, int64_t pairs) {
  constexpr double kBase = 10000;
  Value *exponents = e.over(e.cast(e.iota(pairs), ElementType::F32), -pairs);
  Value *positions = e.cast(e.plus(e.iota(length, 1, 3), first), ElementType::F32);
  Value *angles = e.times(positions, e.apply(BinaryFn::Pow, kBase, exponents));
  return {e.unary(UnaryFn::Cos, angles), e.unary(UnaryFn::Sin, angles)};
}

/// The rest of Attention and QAttention. `project` gives some columns of the input times the
/// weights, and the past holds the keys and then the values.
Results attendToProjections(NodeImport &n, Context context, Value *past, Value *pastLength,
                            llvm::function_ref<Value *(Dim first, Dim count)> project) {
  expectRank(n.input(0), "its input", 3);
  expectRank(n.input(1), "the weights", 2);
  const int64_t columns = n.input(1)->size(1), count = n.countAttr("num_heads");
  const Shape widths = toShape(n.intsAttr("qkv_hidden_sizes", Ints(3, columns / 3)));
  if (widths.size() != 3 || widths[0] + widths[1] + widths[2] != columns)
    refuse("the ", columns, " columns of its weights are not the widths ", joined(widths),
           " of a query, a key and a value");
  expectShape(n, 2, "the bias", {columns});
  const auto headsAt = [&](Dim first, Dim width) {
    Value *x = project(first, width);
    return splitHeads(n, n.has(2) ? n.plus(x, n.slice(n.input(2), 0, first, width)) : x, count);
  };
  Heads heads{headsAt(0, widths[0]), headsAt(widths[0], widths[1]),
              headsAt(widths[0] + widths[1], widths[2])};

  const bool sharesBuffer = n.flag("past_present_share_buffer");
  if (past) {
    expectRank(past, "the past", 5);
    context.pastKey = n.pick(past, 0, 0);
    context.pastValue = n.pick(past, 0, 1);
    if (sharesBuffer && !pastLength)
      refuse("past_present_share_buffer needs the input past_sequence_length");
    if (sharesBuffer)
      context.filled = cacheLength(n, pastLength, past->dim(3) - heads.key->dim(2));
  }
  const int64_t turned = n.intAttr("rotary_embedding_dim", 0);
  if (n.flag("do_rotary")) {
    const Angles angles = builtInAngles(n, context.pastLength(), heads.key->dim(2),
                                        (turned > 0 ? turned : heads.key->size(3)) / 2);
    heads.query = rotateHeads(n, heads.query, angles, false);
    heads.key = rotateHeads(n, heads.key, angles, false);
  }
  const SmallVector<Value *> results = attend(n, heads, context);
  return {results[0], n.wantsOutput(1) ? n.stack({results[1], results[2]}, 0) : nullptr};
}

Results attention(NodeImport &n) {
  return attendToProjections(n, {n.optionalInput(3), n.optionalInput(5)}, n.optionalInput(4),
                             n.optionalInput(6), [&](Dim first, Dim count) {
                               return n.matmul(n.input(0), n.slice(n.input(1), 1, first, count));
                             });
}

Results qAttention(NodeImport &n) {
  return attendToProjections(n, {n.optionalInput(5), nullptr}, n.optionalInput(8), nullptr,
                             [&](Dim first, Dim count) {
                               const auto ofColumns = [&](Value *parameter) {
                                 return !parameter || parameter->type().elementCount() == 1
                                            ? parameter
                                            : n.slice(parameter, 0, first, count);
                               };
                               Value *sums = integerProduct(n, n.input(0), n.optionalInput(6),
                                                            n.slice(n.input(1), 1, first, count),
                                                            ofColumns(n.optionalInput(7)));
                               return n.times(n.cast(sums, ElementType::F32),
                                              n.times(n.scalarInput(3), ofColumns(n.input(4))));
                             });
}

/// A packed input is [batch, length, heads, parts, size]. Keys and values that come as heads
/// already are an encoder's, and have had their bias.
Heads readHeads(NodeImport &n) {
  const int64_t count = n.countAttr("num_heads");
  SmallVector<Value *> parts;
  for (size_t index = 0; parts.size() < 3; ++index) {
    Value *x = n.input(index);
    expectRank(x, "a query, key or value", 3, 5);
    if (x->rank() < 5)
      parts.push_back(x);
    else if (x->dim(3) != int64_t(3 - index))
      refuse("input ", index, " is ", x->type(), ", but must pack ", 3 - index,
             " parts along axis 3");
    for (int64_t part = 0; x->rank() == 5 && parts.size() < 3; ++part)
      parts.push_back(n.mergeAxes(n.pick(x, 3, part), 2, 4));
  }
  Dim first = 0;
  for (Value *&part : parts) {
    const Dim width = part->rank() == 4 ? part->dim(1) * part->dim(3) : part->dim(2);
    if (part->rank() == 3)
      part = splitHeads(n, n.has(3) ? n.plus(part, n.slice(n.input(3), 0, first, width)) : part,
                        count);
    first = first + width;
  }
  expectShape(n, 3, "the bias", {first});
  return {parts[0], parts[1], parts[2]};
}

Results multiHeadAttention(NodeImport &n) {
  const Heads heads = readHeads(n);
  Context context{n.optionalInput(4), n.optionalInput(5)};
  if (n.has(6) || n.has(7)) {
    context.pastKey = n.input(6);
    context.pastValue = n.input(7);
    expectRank(context.pastKey, "past_key", 4);
    expectRank(context.pastValue, "past_value", 4);
    context.pastValue = n.assumeSize(context.pastValue, 2, context.pastKey->dim(2));
    if (n.has(8))
      context.filled = cacheLength(n, n.input(8), context.pastKey->dim(2) - heads.key->dim(2));
  }
  if (n.has(9) && (n.input(9)->rank() != 3 || n.input(9)->dim(1) != 1))
    refuse("cache_indirection for more than one beam is not supported; export the decoder without "
           "beam search");
  const SmallVector<Value *> results = attend(n, heads, context);
  return Items(results.begin(), results.end());
}

constexpr Rule kMultiHeadRules[] = {
    {"com.microsoft.Attention", 1, "matmul softmax transpose binary select", attention, 1},
    {"com.microsoft.MultiHeadAttention", 1, "matmul softmax transpose binary select",
     multiHeadAttention, 1},
    {"com.microsoft.QAttention", 1, "matmul softmax transpose binary select", qAttention, 1},
};

} // namespace

ArrayRef<Rule> multiHeadRules() {
  return kMultiHeadRules;
}

} // namespace dlac::importer::microsoft
