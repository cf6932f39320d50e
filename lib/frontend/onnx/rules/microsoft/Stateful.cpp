// The layers of language models that carry a state of a fixed size in place of a cache.
#include "frontend/onnx/graph/Body.h"
#include "frontend/onnx/rules/microsoft/Families.h"
#include "frontend/onnx/rules/nn/Attention.h"
#include "ir/ops/Window.h"

namespace dlac::importer::microsoft {
namespace {

/// A depthwise convolution whose left padding is the end of the input before.
Results causalConvWithState(NodeImport &n) {
  for (const StringRef name : {"state_window", "state_update_capacity", "state_length",
                               "input_channels", "input_channel_offset"})
    expectUnset(n, name);
  const bool isChannelsLast = n.flag("channels_last");
  if (n.intAttr("ndim", 1) != 1 ||
      !llvm::is_contained(Ints{-1, isChannelsLast}, n.intAttr("state_channels_last", -1)))
    refuse("it must have one spatial axis, and a state in its input's layout; export the model for "
           "the CPU");
  const auto channelsFirst = [&](Value *x) {
    expectRank(x, "its input or state", 3, isChannelsLast ? kMaxRank : 3);
    return isChannelsLast ? n.moveAxis(n.mergeAxes(x, 2, x->rank()), 2, 1) : x;
  };
  const auto likeInput = [&](Value *x) {
    return isChannelsLast ? n.splitAxis(n.moveAxis(x, 1, 2), 2,
                                        ArrayRef<Dim>(n.input()->shape()).drop_front(2))
                          : x;
  };
  Value *x = channelsFirst(n.input()), *weights = n.input(1);
  expectRank(weights, "the weights", 3);
  ConvOp op{Window::dense({weights->size(2)}), x->size(1)};
  op.window.dilations = {n.countAttr("dilation", 1)};
  const TensorType state{x->element(), {x->dim(0), x->dim(1), op.window.extent(0) - 1}};
  Value *past = n.has(3) ? n.reshape(channelsFirst(n.input(3)), state.shape) : n.filled(state, 0);
  Value *all = n.join({past, x}, 2), *result = n.add(op, {all, weights, n.optionalInput(2)});
  if (n.choiceAttr("activation", {"none", "silu", "swish"}))
    result = n.unary(UnaryFn::Silu, result);
  return {likeInput(result), likeInput(n.slice(all, 2, x->dim(2), state.shape[2]))};
}

/// Each is [batch, length, heads, size]. The heads of the values are those of the state, and fewer
/// heads are shared.
struct Tokens {
  Value *query;
  Value *key;
  Value *value;
  /// The logarithm of what is kept of the state, and the delta rule's rate. Either may be null.
  Value *decay = nullptr;
  Value *rate = nullptr;
};

struct UpdateRule {
  bool decays;
  bool isDelta;
};

UpdateRule readUpdateRule(NodeImport &n) {
  constexpr UpdateRule kRules[] = {{true, true}, {false, false}, {true, false}, {false, true}};
  return kRules[n.choiceAttr("update_rule", {"gated_delta", "linear", "gated", "delta"})];
}

/// The state is [batch, heads, key size, value size], or null for zeros. It decays, and then gains
/// the outer product of each key and its value, or under the delta rule of what it fails to recall
/// of that value. Gives what the queries recall, in the layout of the tokens, and the last state.
std::pair<Value *, Value *> recall(NodeImport &n, const Tokens &tokens, Value *initial) {
  n.ignoreAttrs({"chunk_size"});
  const Dim batch = tokens.query->dim(0), length = tokens.query->dim(1),
            heads = tokens.value->dim(2);
  const TensorType type{tokens.query->element(),
                        {batch, heads, tokens.query->dim(3), tokens.value->dim(3)}};
  CountedLoop loop(n, length, {initial ? n.reshape(initial, type.shape) : n.filled(type, 0)});
  // As [batch, heads, rows, size], where more heads than the state's become rows.
  const auto step = [&](Value *x) {
    x = n.repeatEach(n.assumeSize(n.assumeSize(x, 0, batch), 1, length), 2,
                     ceilDiv(heads, maxDim(x->dim(2), 1)));
    return loop.step(
        n.splitAxis(n.moveAxis(x, 1, 0), 2, {heads, floorDiv(x->dim(2), maxDim(heads, 1))}));
  };
  Emitter &e = loop.emitter();
  Value *state = loop.states()[0], *key = step(tokens.key), *update = step(tokens.value);
  if (tokens.decay)
    state = e.times(state, e.moveAxis(step(n.unary(UnaryFn::Exp, tokens.decay)), 3, 2));
  if (tokens.rate)
    update = e.times(e.minus(update, e.matmul(key, state)), step(tokens.rate));
  state = e.plus(state, e.times(e.moveAxis(key, 3, 2), update));
  const ArrayRef<Value *> results = loop.close({state}, {e.matmul(step(tokens.query), state)});
  return {scaledScores(n, n.moveAxis(n.mergeAxes(results[1], 2, 4), 0, 1), type.shape[2]),
          results[0]};
}

Results linearAttention(NodeImport &n) {
  enum { kQuery, kKey, kValue, kPastState, kDecay, kRate };
  expectUnset(n, "state_window");
  const auto width = [&](size_t input) {
    expectRank(n.input(input), "a key or beta", 3);
    return n.input(input)->dim(2);
  };
  const auto inHeads = [&](size_t input, Dim count) {
    return n.moveAxis(splitHeads(n, n.input(input), count), 1, 2);
  };
  const UpdateRule rule = readUpdateRule(n);
  const Dim heads = n.countAttr("kv_num_heads");
  Value *query = inHeads(kQuery, n.countAttr("q_num_heads"));
  const Tokens tokens{query, inHeads(kKey, floorDiv(width(kKey), maxDim(query->dim(3), 1))),
                      inHeads(kValue, heads), rule.decays ? inHeads(kDecay, heads) : nullptr,
                      rule.isDelta ? inHeads(kRate, width(kRate)) : nullptr};
  const auto [result, state] = recall(n, tokens, n.optionalInput(kPastState));
  return {n.mergeAxes(result, 2, 4), state};
}

enum DeltaNetInput {
  kDeltaQuery,
  kDeltaKey,
  kDeltaValue,
  kDeltaOffsets,
  kDeltaDecay,
  kDeltaRate,
  kDeltaState,
  kDeltaLogRate,
  kDeltaStepBias
};

/// The decay, from its projection as [batch, length, heads, size].
Value *activateDecay(NodeImport &n, Value *x) {
  const size_t kind =
      n.choiceAttr("gate_activation", {"none", "softplus", "qwen", "sigmoid", "kda"});
  if (kind == 0)
    return x;
  const Dim heads = x->dim(2);
  const auto perHead = [&](size_t input) {
    return n.reshape(n.input(input),
                     {heads, floorDiv(n.input(input)->type().elementCount(), heads)});
  };
  Value *rate = n.unary(UnaryFn::Exp, perHead(kDeltaLogRate));
  x = n.plus(x, perHead(kDeltaStepBias));
  if (kind <= 2)
    return n.times(n.unary(UnaryFn::Softplus, x), n.unary(UnaryFn::Neg, rate));
  return n.times(n.unary(UnaryFn::Sigmoid, n.times(x, rate)), n.floatAttr("gate_lower_bound", -5));
}

/// Its state has the value's axis before the key's. The tokens are on one axis or two, and the
/// three parts of each may come in one input.
Results gatedDeltaNet(NodeImport &n) {
  expectUnset(n, "state_update_capacity");
  n.ignoreAttrs({"gate_activation", "beta_activation", "gate_lower_bound"});
  if (n.has(kDeltaOffsets))
    refuse("cu_seqlens is not supported; export the model without paged attention");
  Value *initial = n.input(kDeltaState), *first = n.input(kDeltaQuery);
  expectRank(initial, "initial_state", 4);
  const int64_t ownAxes = n.has(kDeltaKey) ? 2 : 1, tokenAxes = first->rank() - ownAxes;
  expectRank(first, "the query", ownAxes + 1, ownAxes + 2);
  const Ints sizes = toInts(ArrayRef<Dim>(initial->shape()).drop_front());
  if (product(sizes) == 0)
    refuse("initial_state is ", initial->type(), ", which holds nothing");
  const Dim heads = sizes[0], valueSize = sizes[1], keySize = sizes[2];
  const Dim batch = tokenAxes == 2 ? first->dim(0) : initial->dim(0);
  const auto rows = [&](size_t input) {
    Value *x = n.mergeAxes(n.input(input), tokenAxes, std::max(n.input(input)->rank(), tokenAxes));
    return tokenAxes == 2 ? x : n.splitAxis(x, 0, {batch, floorDiv(x->dim(0), maxDim(batch, 1))});
  };
  const auto inHeads = [&](Value *x, Dim size) {
    return n.splitAxis(x, 2, {floorDiv(x->dim(2), maxDim(size, 1)), size});
  };
  const auto normalized = [&](Value *x) {
    if (!n.flag("qk_l2_norm"))
      return x;
    return n.over(
        x, n.unary(UnaryFn::Sqrt, n.plus(n.reduce(ReduceKind::Sum, n.times(x, x), {3}), 1e-12)));
  };
  SmallVector<Value *> parts{rows(kDeltaQuery)};
  const Dim keyWidth = floorDiv(parts[0]->dim(2) - heads * valueSize, 2);
  parts = n.has(kDeltaKey) ? SmallVector<Value *>{parts[0], rows(kDeltaKey), rows(kDeltaValue)}
                           : n.split(parts[0], 2, {keyWidth, keyWidth, heads * valueSize});
  Tokens tokens{normalized(inHeads(parts[0], keySize)), normalized(inHeads(parts[1], keySize)),
                inHeads(parts[2], valueSize)};
  const UpdateRule rule = readUpdateRule(n);
  if (rule.decays) {
    Value *decay = rows(kDeltaDecay);
    tokens.decay = activateDecay(n, inHeads(decay, floorDiv(decay->dim(2), heads)));
  }
  if (rule.isDelta) {
    tokens.rate = inHeads(rows(kDeltaRate), 1);
    if (n.choiceAttr("beta_activation", {"none", "sigmoid"}))
      tokens.rate = n.unary(UnaryFn::Sigmoid, tokens.rate);
  }
  const auto [result, state] = recall(n, tokens, n.moveAxis(initial, 2, 3));
  return {tokenAxes == 2 ? result : n.mergeAxes(result, 0, 2),
          n.typed(n.moveAxis(state, 2, 3), ElementType::F32)};
}

Results linearAttentionGate(NodeImport &n) {
  return {n.times(n.unary(UnaryFn::Softplus, n.plus(n.input(0), n.input(1))), n.input(2)),
          n.wantsOutput(1) ? n.unary(UnaryFn::Sigmoid, n.input(3)) : nullptr};
}

/// ONNX has taken two of them over.
constexpr Rule kStatefulRules[] = {
    {"CausalConvWithState", 27, "concat conv slice unary", causalConvWithState},
    {"LinearAttention", 27, "loop gather matmul transpose unary binary", linearAttention},
    {"com.microsoft.CausalConvWithState", 1, "concat conv slice unary", causalConvWithState, 1},
    {"com.microsoft.GatedDeltaNet", 1, "loop gather matmul transpose reduce unary binary",
     gatedDeltaNet, 1},
    {"com.microsoft.LinearAttention", 1, "loop gather matmul transpose unary binary",
     linearAttention, 1},
    {"com.microsoft.LinearAttentionGate", 1, "unary binary", linearAttentionGate, 1},
};

} // namespace

ArrayRef<Rule> statefulRules() {
  return kStatefulRules;
}

} // namespace dlac::importer::microsoft
