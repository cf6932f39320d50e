// RNN and LSTM. Their bottoms are x: [T, N, ...], cont: [T, N], an optional input that is the same
// in each step, and with expose_hidden the first states, [1, N, D] each.
#include "frontend/caffe/layers/Rules.h"
#include "ir/ops/Control.h"
#include "ir/ops/MatMul.h"

namespace dlac::importer::caffe {
namespace {

using Values = SmallVector<Value *>;
/// The next states, of which h is the first, from the sum of the products, cont and the last
/// states.
using Cell =
    llvm::function_ref<Values(Emitter &e, Value *sum, Value *cont, ArrayRef<Value *> states)>;

/// With the gates i, f, o and g along the last axis, it gives h and c.
Values lstmCell(Emitter &e, Value *gates, Value *cont, Value *cell) {
  const int64_t axis = gates->rank() - 1;
  const Values parts = e.split(gates, axis, Shape(4, cell->dim(axis)));
  const auto gate = [&](int index) { return e.unary(UnaryFn::Sigmoid, parts[index]); };
  Value *next = e.plus(e.times(e.times(gate(1), cont), cell),
                       e.times(gate(0), e.unary(UnaryFn::Tanh, parts[3])));
  return {e.times(gate(2), e.unary(UnaryFn::Tanh, next)), next};
}

Value *projected(LayerImport &n, Value *x, int64_t axis, int64_t width, bool hasBias) {
  Value *rows = n.mergeAxes(x, axis, std::max(axis, x->rank()));
  Values operands{rows, n.learned({width, rows->dim(axis)}, "weight_filler")};
  if (hasBias)
    operands.push_back(n.learned(Dim(width), "bias_filler"));
  return n.add(MatMulOp{.transposeB = true}, operands);
}

/// Gives each step's h, and then the last states.
Tops runSteps(LayerImport &n, Value *sums, Value *cont, ArrayRef<Value *> firstStates, Cell cell) {
  const Tensor weights = n.takeBlob({sums->dim(2), firstStates[0]->dim(1)}, "weight_filler");
  Values operands{n.sizeScalar(sums->dim(0)), n.scalar(ElementType::Bool, 1)};
  llvm::append_range(operands, firstStates);
  operands.append({sums, cont});
  Regions regions;
  Graph &body = *regions.emplace_back(std::make_unique<Graph>());
  for (const Value *operand : operands)
    body.addInput("", operand->type());
  const ArrayRef<Value *> in = body.inputs(), states = in.slice(2, firstStates.size());
  Emitter e(body, sums->producer()->origin);
  Value *goesOn = e.gather(in.back(), in[0]);
  Value *fromState =
      e.add(MatMulOp{.transposeB = true}, {e.times(states[0], goesOn), e.constant(weights)});
  const Values next =
      cell(e, e.plus(e.gather(in.drop_back().back(), in[0]), fromState), goesOn, states);
  body.addOutput("", in[1]);
  for (Value *state : next)
    body.addOutput("", state);
  body.addOutput("", next[0]);
  const Node &loop =
      n.addNode(LoopOp{int64_t(next.size()), sums->dim(0)}, operands, std::move(regions));
  Tops tops = loop.outputs().back();
  for (Value *state : loop.outputs().drop_back())
    if (n.flag("expose_hidden"))
      tops.push_back(n.unsqueeze(state, 0));
  return tops;
}

Tops recur(LayerImport &n, size_t stateCount, int64_t gateCount, Cell cell) {
  Value *x = n.bottom();
  expectRank(x, "its first bottom", 2, kMaxRank);
  const int64_t width = n.positive("num_output");
  const size_t exposed = n.flag("expose_hidden") ? stateCount : 0, count = n.bottoms().size();
  if (count < 2 + exposed || count > 3 + exposed)
    refuse("it has ", count, " bottoms, but needs ", 2 + exposed,
           ", or one more for a static input");
  const Dim streams = x->dim(1);
  Value *cont = n.unsqueeze(n.withShape(n.bottom(1), {x->dim(0), streams}, "its second bottom"), 2);
  Value *sums = projected(n, x, 2, gateCount * width, true);
  if (count > 2 + exposed)
    sums = n.plus(sums, n.withShape(projected(n, n.bottom(2), 1, gateCount * width, false),
                                    {streams, gateCount * width}, "its static input's product"));
  Values states;
  for (Value *given : n.bottoms().take_back(exposed))
    states.push_back(n.squeeze(n.withShape(given, {1, streams, width}, "a first state"), 0));
  while (states.size() < stateCount)
    states.push_back(n.filled({ElementType::F32, {streams, width}}, 0));
  return runSteps(n, sums, cont, states, cell);
}

Tops lstm(LayerImport &n) {
  return recur(n, 2, 4, [](Emitter &e, Value *gates, Value *cont, ArrayRef<Value *> states) {
    return lstmCell(e, gates, cont, states[1]);
  });
}

Tops rnn(LayerImport &n) {
  Tops tops = recur(n, 1, 1, [](Emitter &e, Value *sum, Value *, ArrayRef<Value *>) {
    return Values{e.unary(UnaryFn::Tanh, sum)};
  });
  tops[0] = n.unary(UnaryFn::Tanh, projected(n, tops[0], 2, n.positive("num_output"), true));
  return tops;
}

/// (c, gates, cont) gives c and h.
Tops lstmUnit(LayerImport &n) {
  Value *cell = n.bottom();
  expectRank(cell, "its first bottom", 3);
  Value *gates = n.withShape(n.bottom(1), {1, cell->dim(1), 4 * cell->dim(2)}, "its second bottom");
  Value *cont = n.unsqueeze(n.withShape(n.bottom(2), {1, cell->dim(1)}, "its third bottom"), 2);
  const Values next = lstmCell(n, gates, cont, cell);
  return ArrayRef<Value *>{next[1], next[0]};
}

constexpr LayerRule kRecurrentLayers[] = {
    {"LSTM", "recurrent_param", "loop matmul gather slice unary binary", lstm, 2, 5},
    {"LSTMUnit", "", "slice unary binary", lstmUnit, 3, 3},
    {"RNN", "recurrent_param", "loop matmul gather unary binary", rnn, 2, 4},
};

} // namespace

ArrayRef<LayerRule> recurrentLayers() {
  return kRecurrentLayers;
}

} // namespace dlac::importer::caffe
