// TfIdfVectorizer, on integer tokens.
#include "frontend/common/operators/Indexing.h"
#include "frontend/onnx/rules/Rules.h"

namespace dlac::importer {
namespace {

using enum ElementType;

/// How often each n-gram (grams: [count, n]) occurs in each row of tokens, with `gap` from one of
/// its tokens to the next: f32[count, rows].
Value *countOccurrences(Emitter &e, Value *tokens, Value *grams, int64_t gap) {
  const int64_t length = grams->size(1);
  const Dim places = maxDim(tokens->dim(1) - (length - 1) * gap, 0);
  Value *matches = e.scalar(Bool, 1);
  for (int64_t i = 0; i < length; ++i)
    matches =
        e.apply(BinaryFn::And, matches,
                e.equal(e.slice(tokens, 1, i * gap, places), e.placeAt(e.pick(grams, 1, i), 0, 3)));
  return e.squeeze(e.reduce(ReduceKind::Sum, e.cast(matches, F32), {2}), 2);
}

/// f32[outputs, rows]
Value *countNGrams(NodeImport &n, Value *tokens, const Ints &outputs) {
  const Ints pool = n.intsAttr("pool_int64s");
  Ints starts = n.intsAttr("ngram_counts");
  starts.push_back(int64_t(pool.size()));
  const int64_t shortest = n.intAttr("min_gram_length"), longest = n.intAttr("max_gram_length");
  const int64_t mostSkipped = n.intAttr("max_skip_count");
  Value *allGrams = n.sizeVector(toShape(pool)), *allOutputs = n.sizeVector(toShape(outputs));
  Value *counts = n.filled(
      {F32, {Dim(*std::max_element(outputs.begin(), outputs.end())) + 1, tokens->dim(0)}}, 0);
  Dim first = 0;
  for (int64_t length = 1; length < int64_t(starts.size()); ++length) {
    const Dim count = floorDiv(Dim(starts[length]) - starts[length - 1], length);
    Value *grams =
        n.reshape(n.slice(allGrams, 0, starts[length - 1], count * length), {count, length});
    const bool isWanted = length >= shortest && length <= longest;
    for (int64_t skip = 0; isWanted && skip <= (length == 1 ? 0 : mostSkipped) &&
                           (length - 1) * (skip + 1) < tokens->dim(1).most();
         ++skip) {
      n.scope().session().countNodes(length);
      counts = scatterRows(n, counts, 1, n.slice(allOutputs, 0, first, count),
                           countOccurrences(n, tokens, grams, skip + 1), ScatterReduction::Add);
    }
    first = first + count;
  }
  return counts;
}

Results tfIdfVectorizer(NodeImport &n) {
  expectRank(n.input(), "its input", 1, 2);
  const Ints outputs = n.intsAttr("ngram_indexes");
  if (outputs.empty())
    refuse("it has no n-grams");
  Value *counts = n.moveAxis(countNGrams(n, n.raiseRank(n.cast(n.input(), I64), 2), outputs), 0, 1);
  enum Mode { Tf, Idf, TfIdf };
  const auto mode = Mode(n.choiceAttr("mode", {"TF", "IDF", "TFIDF"}));
  if (mode == Idf)
    counts = n.minimum(counts, 1);
  if (const std::vector<double> weights = n.floatsAttr("weights"); mode != Tf && !weights.empty())
    counts = n.times(counts, n.floatVector(weights));
  return n.input()->rank() == 1 ? n.flatten(counts) : counts;
}

constexpr Rule kNGramsRules[] = {
    {"TfIdfVectorizer", 9, "scatter reduce binary slice transpose", tfIdfVectorizer}};

} // namespace

ArrayRef<Rule> nGramRules() {
  return kNGramsRules;
}

} // namespace dlac::importer
