// Norms, with the sums before them and the gates after them.
#include "frontend/onnx/rules/microsoft/Families.h"
#include "frontend/onnx/rules/nn/Normalization.h"
#include "frontend/onnx/rules/nn/Quantization.h"

namespace dlac::importer::microsoft {
namespace {

/// BERT's.
constexpr float kUsualEpsilon = 1e-12F;

template <bool subtractMean>
Results skipLayerNorm(NodeImport &n) {
  // The bias comes first, so that it folds into the product before it.
  Value *sum = n.plus(plusInput(n, n.input(), subtractMean ? 4 : 3), n.input(1));
  const LayerNormOp op{normalizeAxis(-1, sum->rank()), n.floatAttr("epsilon", kUsualEpsilon),
                       subtractMean};
  Results results =
      normalizeLayer(n, op, sum, n.input(2), subtractMean ? n.optionalInput(3) : nullptr);
  results.push_back(sum);
  return results;
}

enum EmbedInput {
  kTokens,
  kSegments,
  kWordTable,
  kPositionTable,
  kSegmentTable,
  kGamma,
  kBeta,
  kTokenMask,
  kPositions
};

/// `real` gives the numbers that some rows of an input stand for.
Results embed(NodeImport &n, Value *positions,
              llvm::function_ref<Value *(EmbedInput, Value *rows)> real) {
  Value *tokens = n.input(kTokens);
  expectRank(tokens, "input_ids", 2);
  const auto lookUp = [&](EmbedInput table, Value *indices) {
    expectRank(n.input(table), "an embedding", 2);
    return real(table, n.gather(n.input(table), indices));
  };
  Value *sum = lookUp(kWordTable, tokens);
  sum = n.plus(sum, lookUp(kPositionTable, positions ? positions : n.iota(tokens->dim(1))));
  if (n.has(kSegments))
    sum = n.plus(sum, lookUp(kSegmentTable, n.input(kSegments)));
  Value *gamma = real(kGamma, n.input(kGamma)), *beta = real(kBeta, n.input(kBeta));
  Value *result = n.add(LayerNormOp{2, n.floatAttr("epsilon", kUsualEpsilon)}, {sum, gamma, beta});

  // It says only whether the second output is used.
  n.ignoreAttrs({"mask_index_type"});
  if (!n.has(kTokenMask))
    return {result, n.filled({ElementType::I32, {tokens->dim(0)}}, 0), sum};
  Value *isToken = n.cast(n.equal(n.input(kTokenMask), 1), ElementType::I32);
  return {result, n.flatten(n.reduce(ReduceKind::Sum, isToken, {1})), sum};
}

Results embedLayerNorm(NodeImport &n) {
  return embed(n, n.optionalInput(kPositions), [](EmbedInput, Value *rows) { return rows; });
}

/// The scales of the five tables follow the mask, and their zero points follow them.
Results qEmbedLayerNorm(NodeImport &n) {
  return embed(n, nullptr, [&](EmbedInput table, Value *rows) {
    return dequantize(n, rows, n.scalarInput(table + 6), n.scalarInput(table + 11), {});
  });
}

Value *normalizeGroups(NodeImport &n, Value *image, bool isChannelsLast) {
  Value *result = withChannelsFirst(n, image, isChannelsLast, [&](Value *x) {
    const int64_t groups = n.countAttr("groups");
    Value *grouped = n.splitAxis(x, 1, {groups, floorDiv(x->dim(1), groups)});
    grouped = n.add(LayerNormOp{2, n.floatAttr("epsilon", 1e-5F)}, {grouped});
    return n.plus(n.times(n.reshape(grouped, x->shape()), n.placeAt(n.input(1), 1, x->rank())),
                  n.placeAt(n.input(2), 1, x->rank()));
  });
  return n.intAttr("activation") ? n.unary(UnaryFn::Silu, result) : result;
}

Results groupNorm(NodeImport &n) {
  return normalizeGroups(n, n.input(), n.flag("channels_last", true));
}

Results skipGroupNorm(NodeImport &n) {
  Value *x = n.input(), *skip = n.input(3);
  expectRank(x, "its input", 4);
  const bool isChannelsLast = n.flag("channels_last", true);
  const int64_t channelAxis = isChannelsLast ? 3 : 1;
  if (skip->rank() == 2)
    skip = n.moveAxis(n.placeAt(skip, 0, 4), 1, channelAxis);
  Value *sum = n.plus(x, skip);
  if (n.has(4))
    sum = n.plus(sum, n.placeAt(n.input(4), channelAxis, 4));
  return {normalizeGroups(n, sum, isChannelsLast), sum};
}

/// Each run of as many elements as the scale has is normalised alone.
Results gatedRmsNorm(NodeImport &n) {
  Value *x = n.input(), *scale = n.input(1);
  expectRank(scale, "the scale", 1);
  const int64_t last = normalizeAxis(-1, x->rank());
  Value *heads =
      n.splitAxis(x, last, {floorDiv(x->dim(last), maxDim(scale->dim(0), 1)), scale->dim(0)});
  heads = n.add(LayerNormOp{last + 1, n.floatAttr("epsilon", 1e-5F), /*subtractMean=*/false},
                {heads, scale});
  const bool isSigmoid = n.choiceAttr("activation", {"silu", "swish", "sigmoid"}) == 2;
  return n.times(n.reshape(heads, x->shape()),
                 n.unary(isSigmoid ? UnaryFn::Sigmoid : UnaryFn::Silu, n.input(2)));
}

constexpr Rule kNormRules[] = {
    {"com.microsoft.EmbedLayerNormalization", 1, "gather binary layer_norm reduce", embedLayerNorm,
     1},
    {"com.microsoft.GatedRMSNorm", 1, "layer_norm unary binary", gatedRmsNorm, 1},
    {"com.microsoft.GroupNorm", 1, "layer_norm binary unary transpose", groupNorm, 1},
    {"com.microsoft.QEmbedLayerNormalization", 1, "gather dequantize binary layer_norm reduce",
     qEmbedLayerNorm, 1},
    {"com.microsoft.SkipGroupNorm", 1, "layer_norm binary unary transpose", skipGroupNorm, 1},
    {"com.microsoft.SkipLayerNormalization", 1, "binary layer_norm", skipLayerNorm<true>, 1},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, "binary layer_norm", skipLayerNorm<false>,
     1},
};

} // namespace

ArrayRef<Rule> normRules() {
  return kNormRules;
}

} // namespace dlac::importer::microsoft
