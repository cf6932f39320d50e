// The layers of language models that carry a state of a fixed size in place of a cache.
#include "frontend/onnx/graph/Body.h"
#include "frontend/onnx/rules/microsoft/Families.h"
#include "frontend/onnx/rules/nn/Attention.h"
#include "ir/ops/Window.h"

#include <cmath>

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

/// The state is [batch, heads, key size, value size]. It decays, and then gains the outer product
/// of each key and its value, or under the delta rule of what it fails to recall of that value.
Results linearAttention(NodeImport &n) {
  enum { kQuery, kKey, kValue, kPastState, kDecay, kRate };
  expectUnset(n, "state_window");
  n.ignoreAttrs({"chunk_size"});
  const StringRef rules[] = {"gated_delta", "linear", "gated", "delta"};
  const StringRef rule = rules[n.choiceAttr("update_rule", rules)];
  const Dim heads = n.countAttr("kv_num_heads");
  // As [length, batch, heads, rows, size]. Fewer heads are shared, and more become rows.
  const auto steps = [&](size_t input, Dim count) {
    Value *x = splitHeads(n, n.input(input), count);
    x = n.moveAxis(n.repeatEach(x, 1, ceilDiv(heads, count)), 2, 0);
    x = n.splitAxis(x, 2, {heads, floorDiv(x->dim(2), heads)});
    return n.assumeSize(n.assumeSize(x, 0, n.input()->dim(1)), 1, n.input()->dim(0));
  };
  const auto width = [&](size_t input) {
    expectRank(n.input(input), "a key or beta", 3);
    return n.input(input)->dim(2);
  };
  Value *queries = steps(kQuery, n.countAttr("q_num_heads")), *values = steps(kValue, heads);
  const Dim keySize = queries->dim(4);
  const TensorType type{queries->element(), {queries->dim(1), heads, keySize, values->dim(4)}};

  CountedLoop loop(
      n, queries->dim(0),
      {n.has(kPastState) ? n.reshape(n.input(kPastState), type.shape) : n.filled(type, 0)});
  Emitter &e = loop.emitter();
  Value *state = loop.states()[0], *update = loop.step(values);
  Value *key = loop.step(steps(kKey, floorDiv(width(kKey), maxDim(keySize, 1))));
  if (rule.contains("gated"))
    state =
        e.times(state, e.moveAxis(loop.step(n.unary(UnaryFn::Exp, steps(kDecay, heads))), 3, 2));
  if (rule.contains("delta"))
    update = e.times(e.minus(update, e.matmul(key, state)), loop.step(steps(kRate, width(kRate))));
  state = e.plus(state, e.times(e.moveAxis(key, 3, 2), update));
  const ArrayRef<Value *> results = loop.close({state}, {e.matmul(loop.step(queries), state)});
  const double scale = n.floatAttr("scale", 0);
  return {n.scaled(n.moveAxis(n.mergeAxes(results[1], 2, 5), 0, 1),
                   scale != 0 ? scale : 1 / std::sqrt(float(keySize.value()))),
          results[0]};
}

Results linearAttentionGate(NodeImport &n) {
  return {n.times(n.unary(UnaryFn::Softplus, n.plus(n.input(0), n.input(1))), n.input(2)),
          n.wantsOutput(1) ? n.unary(UnaryFn::Sigmoid, n.input(3)) : nullptr};
}

constexpr Rule kStatefulRules[] = {
    {"com.microsoft.CausalConvWithState", 1, "concat conv slice unary", causalConvWithState, 1},
    {"com.microsoft.LinearAttention", 1, "loop gather matmul transpose unary binary",
     linearAttention, 1},
    {"com.microsoft.LinearAttentionGate", 1, "unary binary", linearAttentionGate, 1},
};

} // namespace

ArrayRef<Rule> statefulRules() {
  return kStatefulRules;
}

} // namespace dlac::importer::microsoft
