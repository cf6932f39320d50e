// Rotary position embeddings, whose angles come from tables of [positions, pairs].
#include "frontend/onnx/rules/microsoft/Families.h"
#include "frontend/onnx/rules/nn/Attention.h"

namespace dlac::importer::microsoft {
namespace {

/// `lookUp` gives a table's rows for the tokens, of which there are `length` in each sequence.
Results embedPositions(NodeImport &n,
                       llvm::function_ref<Value *(Value *table, Dim length)> lookUp) {
  // It only lifts a check of the tables' length.
  n.ignoreAttrs({"is_packed_batching"});
  Value *x = n.input();
  expectRank(x, "its input", 3, 4);
  expectRank(n.input(2), "cos_cache", 2);
  expectShape(n, 3, "sin_cache", n.input(2)->shape());
  const int64_t turned = n.intAttr("rotary_embedding_dim", 0), count = n.intAttr("num_heads", 0);
  const Dim pairs = turned > 0 ? turned / 2 : n.input(2)->dim(1);
  if (pairs.least() < 1)
    refuse("it turns no pair of elements");
  Value *heads =
      x->rank() == 4 ? x : splitHeads(n, x, turned > 0 ? count : floorDiv(x->dim(2), pairs * 2));
  const auto angles = [&](size_t index) {
    // The kernel takes a row to be as long as the part that it turns, even in a wider table.
    Value *table = n.flatten(n.input(index));
    const Dim rows = n.input(index)->dim(0);
    return lookUp(n.reshape(n.slice(table, 0, 0, rows * pairs), {rows, pairs}), heads->dim(2));
  };
  heads = rotateHeads(n, heads, {angles(2), angles(3)}, n.flag("interleaved"));
  return x->rank() == 4 ? heads : mergeHeads(n, heads);
}

/// A single position is that of the first token.
Results rotaryEmbedding(NodeImport &n) {
  // No kernel reads it.
  n.ignoreAttrs({"scale"});
  return embedPositions(n, [&](Value *table, Dim length) {
    return n.gather(table, n.input(1)->rank() < 2 ? n.plus(n.iota(length, 1, 2), n.scalarInput(1))
                                                  : n.input(1));
  });
}

/// Each pair takes its position from one of three streams: time, height or width.
Results multimodalRotaryEmbedding(NodeImport &n) {
  const Ints sections = n.intsAttr("mrope_section");
  expectLength("mrope_section", sections.size(), 3);
  expectRank(n.input(1), "position_ids", 3);
  const bool takesTurns = n.flag("mrope_layout");
  return embedPositions(n, [&](Value *table, Dim) {
    if (Dim(sections[0]) + sections[1] + sections[2] != table->dim(1))
      refuse("mrope_section does not add up to its ", table->dim(1), " pairs");
    Value *streams = n.gather(table, n.input(1)), *pair = n.iota(table->dim(1));
    Value *angles = n.pick(streams, 0, 0);
    Dim start = 0;
    for (const int64_t stream : {1, 2}) {
      start = start + sections[stream - 1];
      Value *isOwn = takesTurns
                         ? n.apply(BinaryFn::And, n.equal(n.apply(BinaryFn::Mod, pair, 3), stream),
                                   n.less(pair, Dim(sections[stream]) * 3))
                         : n.atMost(start, pair);
      angles = n.choose(isOwn, n.pick(streams, 0, stream), angles);
    }
    return n.scaled(angles, n.floatAttr("scale", 1));
  });
}

constexpr Rule kRotaryRules[] = {
    {"com.microsoft.MRotaryEmbedding", 1, "binary slice concat gather select transpose",
     multimodalRotaryEmbedding, 1},
    {"com.microsoft.RotaryEmbedding", 1, "binary slice concat gather transpose", rotaryEmbedding,
     1},
};

} // namespace

ArrayRef<Rule> rotaryRules() {
  return kRotaryRules;
}

} // namespace dlac::importer::microsoft
