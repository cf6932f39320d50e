// RNN and SVDF, whose state is a variable tensor.
#include "frontend/tflite/graph/Region.h"
#include "frontend/tflite/integer/Rescaling.h"
#include "frontend/tflite/integer/Weights.h"
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/integer/IntegerLayers.h"

namespace dlac::importer::tflite {
namespace {

/// For x: [steps, batch, features].
Value *recur(OperatorImport &n, Value *x, schema::Activation activation, bool asymmetric) {
  expectRank(n.input(1), "its weights", 2);
  Value *driven = linear(n, x, n.operand(1), n.input(3), asymmetric);
  Value *start = readState(n, 4, {x->dim(1), n.input(1)->dim(0)});
  const Values last =
      scan(n, x->dim(0), start, [&](Region &region, Value *step, ArrayRef<Value *> states) {
        Emitter &e = region.emitter();
        Value *fed =
            linear(e, states[0], {region.capture(n.input(2)), &n.info(2)}, nullptr, asymmetric);
        return Values{
            cellActivated(e, e.plus(e.gather(region.capture(driven), step), fed), activation)};
      });
  writeState(n, 4, last[0]);
  return last[1];
}

Results rnn(OperatorImport &n) {
  const auto &o = n.options<schema::Rnn>();
  expectRank(n.input(), "its input", 2);
  return n.squeeze(recur(n, n.unsqueeze(n.input(), 0), o.activation(), o.asymmetric()), 0);
}

Results sequenceRnn(OperatorImport &n) {
  const auto &o = n.options<schema::SequenceRnn>();
  expectRank(n.input(), "its input", 3);
  const int64_t time = o.time_major() ? 0 : 1;
  return n.moveAxis(recur(n, n.moveAxis(n.input(), time, 0), o.activation(), o.asymmetric()), 0,
                    time);
}

/// Shifts the newest activation of each filter into its memory, and gives all the memories.
Value *remember(OperatorImport &n, Value *activations) {
  const Dim length = n.input(2)->dim(1);
  Value *before = readState(n, 4, {activations->dim(0), activations->dim(1), length});
  Value *after = n.concat({n.slice(before, 2, 1, length - 1), n.unsqueeze(activations, 2)}, 2);
  writeState(n, 4, after);
  return after;
}

/// Each unit sums the weighted memories of `rank` filters.
Value *recall(OperatorImport &n, Value *memories, Value *weights, int64_t rank) {
  Value *filters = n.squeeze(n.reduce(ReduceKind::Sum, n.times(memories, weights), {2}), 2);
  Value *grouped = n.splitAxis(filters, 1, {floorDiv(filters->dim(1), rank), rank});
  Value *units = n.squeeze(n.reduce(ReduceKind::Sum, grouped, {2}), 2);
  return n.has(3) ? n.plus(units, n.input(3)) : units;
}

/// As in LiteRT, only the output's range clamps it. An i8 state is TFLite Micro's.
Value *integerSvdf(OperatorImport &n, int64_t rank) {
  const auto scaleOf = [&](size_t index) { return n.encoding(index).scale; };
  const ElementType memory = n.input(4)->element();
  const Encoding state = n.encoding(4);
  Value *sums = n.add(IntegerMatMulOp{{n.encoding(), {scaleOf(1)}}}, {n.input(), n.input(1)});
  Value *activations = rescale(n, {.storage = memory}, sums, scaleOf(0) * scaleOf(1) / scaleOf(4));
  if (state.zeroPoint != 0)
    activations = n.plus(activations, state.zeroPoint);
  Value *units = recall(n, centred(n, remember(n, activations), state),
                        n.cast(n.input(2), ElementType::I32), rank);
  return rescale(n, toResult(n), units, scaleOf(4) * scaleOf(2) / n.resultEncoding().scale);
}

Results svdf(OperatorImport &n) {
  const auto &o = n.options<schema::Svdf>();
  for (const size_t index : {0, 1, 2})
    expectRank(n.input(index), text("its input ", index), 2);
  if (o.rank() < 1 || n.input(2)->size(1) < 1)
    refuse("its rank and the length of its memory must be positive");
  if (!isFloat(n.input()->element())) {
    if (o.activation() != schema::Activation_RELU && o.activation() != schema::Activation_NONE)
      refuse("on integers its activation must be RELU");
    return integerSvdf(n, o.rank());
  }
  Value *weights = n.input(2);
  if (!isFloat(weights->element())) {
    const IntegerWeights time = hybridWeights(n, n.operand(2), -1);
    weights = n.times(n.cast(time.integers, ElementType::F32), time.scales[0]);
  }
  Value *memories = remember(n, linear(n, n.input(), n.operand(1), nullptr, o.asymmetric()));
  return cellActivated(n, recall(n, memories, weights, o.rank()), o.activation());
}

constexpr Rule kRecurrentRules[] = {
    {"RNN", "loop matmul integer_matmul binary unary", rnn},
    {"SVDF", "matmul integer_matmul requantize reduce binary slice concat", svdf},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", "loop matmul integer_matmul binary unary", sequenceRnn},
};

} // namespace

Value *cellActivated(Emitter &e, Value *x, schema::Activation activation) {
  return activation == schema::Activation_TANH ? e.unary(UnaryFn::Tanh, x)
                                               : activated(e, x, activation);
}

Value *readState(OperatorImport &n, size_t index, const Shape &shape) {
  if (!n.info(index).isVariable())
    refuse("its state ", quoted(n.info(index).name), " is not marked as a variable");
  if (product(shape) != n.input(index)->type().elementCount())
    refuse("its state is ", n.input(index)->type(), ", but must be [", joined(shape, ","),
           "]; run the model with the batch size that it was saved with");
  return n.reshape(n.input(index), shape);
}

void writeState(OperatorImport &n, size_t index, Value *next) {
  n.scope().bind(n.op().inputs[index],
                 n.cast(n.reshape(next, n.input(index)->shape()), n.info(index).element()));
}

ArrayRef<Rule> recurrentRules() {
  return kRecurrentRules;
}

} // namespace dlac::importer::tflite
