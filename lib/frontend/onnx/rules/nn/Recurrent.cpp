// RNN, GRU and LSTM. Each direction is one product over all steps' inputs, and a loop over the
// steps.
#include "frontend/onnx/graph/Body.h"
#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/rules/nn/Quantization.h"
#include "ir/ops/MatMul.h"

namespace dlac::importer {
namespace {

enum RecurrentInput {
  kX,
  kWeights,
  kRecurrence,
  kBias,
  kLengths,
  kInitialHidden,
  kInitialCell,
  kPeepholes,
  // DynamicQuantizeLSTM's. A zero point follows each.
  kWeightScale,
  kRecurrenceScale = kWeightScale + 2
};

/// Its matrices are integers, with the gates along their last axis.
bool isQuantizedRnn(const NodeImport &n) {
  return n.node().opType == "DynamicQuantizeLSTM";
}

/// outerScale * fn(x * innerScale + innerShift), where there may be no fn.
struct Activation {
  std::optional<UnaryOp> fn;
  double innerScale = 1;
  double innerShift = 0;
  double outerScale = 1;
};

/// Hands out a list's numbers in order, and defaults when they have run out.
struct Parameters {
  std::vector<double> numbers;
  size_t taken = 0;

  double next(double fallback) { return taken < numbers.size() ? numbers[taken++] : fallback; }
};

Activation parseActivation(StringRef word, Parameters &alphas, Parameters &betas) {
  using enum UnaryFn;
  const std::string name = word.lower();
  static const std::map<std::string, UnaryFn> kPlain = {{"relu", Relu},
                                                        {"tanh", Tanh},
                                                        {"sigmoid", Sigmoid},
                                                        {"softsign", Softsign},
                                                        {"softplus", Softplus}};
  if (kPlain.contains(name))
    return {UnaryOp{kPlain.at(name)}};
  if (name == "leakyrelu")
    return {UnaryOp{LeakyRelu, alphas.next(0.01)}};
  if (name == "thresholdedrelu")
    return {UnaryOp{ThresholdedRelu, alphas.next(1)}};
  if (name == "elu")
    return {UnaryOp{Elu, alphas.next(1)}};
  if (name == "hardsigmoid")
    return {UnaryOp{HardSigmoid, alphas.next(0.2), betas.next(0.5)}};
  if (name == "affine")
    return {.innerScale = alphas.next(1), .innerShift = betas.next(0)};
  if (name == "scaledtanh")
    return {.fn = UnaryOp{Tanh}, .innerScale = betas.next(1), .outerScale = alphas.next(1)};
  refuse("the activation ", quoted(word), " is not one that ONNX defines");
}

/// What a cell works with in one step of one direction.
struct Step {
  NodeImport &n;
  CountedLoop &loop;
  int64_t direction;
  Dim hiddenSize;
  ArrayRef<Activation> activations;
  /// This step's input times the weights, with their bias: [batch, gates * hidden].
  Value *projected;

  Emitter &e() const { return loop.emitter(); }
  Value *gate(Value *all, int64_t index) const {
    return e().slice(all, 1, hiddenSize * index, hiddenSize);
  }

  /// The entries of this direction's parameters that belong to some gates.
  Value *parameters(RecurrentInput input, int64_t firstGate, int64_t gates) const {
    return loop.capture(n.slice(n.pick(n.input(input), 0, direction), 0, hiddenSize * firstGate,
                                hiddenSize * gates));
  }

  /// The state times the recurrence weights of some gates, with their bias.
  Value *recur(Value *state, int64_t firstGate, int64_t gates) const {
    const int64_t allGates = floorDiv(projected->dim(1), hiddenSize).value();
    Value *bias = n.has(kBias) ? parameters(kBias, allGates + firstGate, gates) : nullptr;
    if (!isQuantizedRnn(n))
      return e().add(MatMulOp{.transposeB = true},
                     {state, parameters(kRecurrence, firstGate, gates), bias});
    const auto own = [&](size_t input) {
      return loop.capture(n.pick(n.input(input), 0, direction));
    };
    Value *product = dynamicProduct(e(), state, own(kRecurrence), own(kRecurrenceScale),
                                    own(kRecurrenceScale + 1));
    return bias ? e().plus(product, bias) : product;
  }

  Value *activate(size_t index, Value *x) const {
    const Activation &activation = activations[index];
    x = e().scaled(x, activation.innerScale);
    if (activation.innerShift != 0)
      x = e().plus(x, activation.innerShift);
    return e().scaled(activation.fn ? e().add(*activation.fn, {x}) : x, activation.outerScale);
  }

  Value *activateGate(size_t index, Value *x) const {
    if (n.hasAttr("clip"))
      x = e().unary(UnaryFn::Clip, x, -n.floatAttr("clip"), n.floatAttr("clip"));
    return activate(index, x);
  }
};

/// The hidden state comes first.
using States = SmallVector<Value *, 2>;

States rnnStep(const Step &s, ArrayRef<Value *> states) {
  return {s.activateGate(0, s.e().plus(s.projected, s.recur(states[0], 0, 1)))};
}

/// The gates are update, reset and candidate.
States gruStep(const Step &s, ArrayRef<Value *> states) {
  Emitter &e = s.e();
  Value *hidden = states[0];
  const bool resetsProduct = s.n.flag("linear_before_reset");
  Value *recurred = s.recur(hidden, 0, resetsProduct ? 3 : 2);
  const auto gate = [&](int64_t index) {
    return s.activateGate(0, e.plus(s.gate(s.projected, index), s.gate(recurred, index)));
  };
  Value *update = gate(0), *reset = gate(1);
  Value *recalled =
      resetsProduct ? e.times(reset, s.gate(recurred, 2)) : s.recur(e.times(reset, hidden), 2, 1);
  Value *candidate = s.activateGate(1, e.plus(s.gate(s.projected, 2), recalled));
  return {e.plus(e.times(e.minus(1, update), candidate), e.times(update, hidden))};
}

/// The gates are input, output, forget and candidate.
States lstmStep(const Step &s, ArrayRef<Value *> states) {
  Emitter &e = s.e();
  Value *sums = e.plus(s.projected, s.recur(states[0], 0, 4));
  const auto gate = [&](int64_t index, Value *cell) {
    Value *sum = s.gate(sums, index);
    if (s.n.has(kPeepholes))
      sum = e.plus(sum, e.times(cell, s.parameters(kPeepholes, index, 1)));
    return s.activateGate(0, sum);
  };
  Value *input = gate(0, states[1]);
  Value *forget = s.n.flag("input_forget") ? e.minus(1, input) : gate(2, states[1]);
  Value *candidate = s.activateGate(1, s.gate(sums, 3));
  Value *cell = e.plus(e.times(forget, states[1]), e.times(input, candidate));
  return {e.times(gate(1, cell), s.activate(2, cell)), cell};
}

struct Cell {
  int64_t gates;
  size_t stateCount;
  std::vector<std::string> usualActivations;
  States (*step)(const Step &, ArrayRef<Value *> states);
};

class Rnn {
public:
  Rnn(NodeImport &n, Cell cell)
      : n_(n), cell_(std::move(cell)), batchFirst_(n.flag("layout")),
        order_(Order(n.choiceAttr("direction", {"forward", "reverse", "bidirectional"}))) {
    n.ignoreAttrs({"output_sequence"});
    expectRank(n.input(kX), "its input", 3);
    expectRank(n.input(kRecurrence), "the recurrence weights", 3);
    x_ = swapIfBatchFirst(n.input(kX));
    hiddenSize_ = n.intAttr("hidden_size", n.input(kRecurrence)->size(isQuantizedRnn(n) ? 1 : 2));
    const Dim rows = hiddenSize_ * cell_.gates;
    const auto matrices = [&](Dim width) {
      return isQuantizedRnn(n) ? Shape{directions(), width, rows}
                               : Shape{directions(), rows, width};
    };
    expectShape(kWeights, matrices(x_->dim(2)));
    expectShape(kRecurrence, matrices(hiddenSize_));
    expectShape(kBias, {directions(), rows * 2});
    readActivations();
  }

  Results run() {
    std::vector<SmallVector<Value *, 2>> byOutput(1 + cell_.stateCount);
    for (int64_t direction = 0; direction < directions(); ++direction)
      for (auto [list, value] : llvm::zip(byOutput, runDirection(direction)))
        list.push_back(value);
    Value *sequence = n_.stack(byOutput[0], 1);
    Results results = batchFirst_ ? n_.moveAxis(sequence, 2, 0) : sequence;
    for (const auto &states : llvm::drop_begin(byOutput))
      results.push_back(swapIfBatchFirst(n_.stack(states, 0)));
    return results;
  }

private:
  enum class Order { Forward, Reverse, Bidirectional };

  int64_t directions() const { return order_ == Order::Bidirectional ? 2 : 1; }
  Value *swapIfBatchFirst(Value *x) { return batchFirst_ ? n_.moveAxis(x, 0, 1) : x; }

  void expectShape(RecurrentInput input, const Shape &shape) const {
    if (n_.has(input) && n_.input(input)->shape() != shape)
      refuse("input ", int(input), " is ", n_.input(input)->type(), ", but needs the shape [",
             joined(shape, ","), "]");
  }

  void readActivations() {
    const size_t count = cell_.usualActivations.size() * directions();
    std::vector<std::string> names = n_.stringsAttr("activations");
    if (names.empty())
      names = cell_.usualActivations;
    Parameters alphas{n_.floatsAttr("activation_alpha")}, betas{n_.floatsAttr("activation_beta")};
    for (size_t i = 0; i < count; ++i)
      activations_.push_back(parseActivation(names[i % names.size()], alphas, betas));
  }

  States initialStates(int64_t direction) {
    const TensorType type{x_->element(), {x_->dim(1), hiddenSize_}};
    States states;
    for (size_t input = kInitialHidden; states.size() < cell_.stateCount; ++input)
      states.push_back(
          n_.has(input) ? n_.reshape(n_.pick(n_.input(input), batchFirst_, direction), type.shape)
                        : n_.filled(type, 0));
    return states;
  }

  Value *project(int64_t direction) {
    const auto own = [&](size_t input) { return n_.pick(n_.input(input), 0, direction); };
    Value *bias = n_.has(kBias) ? n_.slice(own(kBias), 0, 0, hiddenSize_ * cell_.gates) : nullptr;
    if (!isQuantizedRnn(n_))
      return n_.add(MatMulOp{.transposeB = true}, {x_, own(kWeights), bias});
    // Steps past the longest sequence have no say in the range.
    Value *x = mayEndEarly()
                   ? n_.choose(n_.less(times(), n_.reduce(ReduceKind::Max, lengths(), {1})), x_, 0)
                   : x_;
    Value *product = dynamicProduct(n_, x, own(kWeights), own(kWeightScale), own(kWeightScale + 1));
    return bias ? n_.plus(product, bias) : product;
  }

  /// These two are broadcast against [steps, batch, any].
  Value *times() { return n_.iota(x_->dim(0), 0, 3); }
  Value *lengths() { return n_.placeAt(n_.cast(n_.input(kLengths), ElementType::I64), 1, 3); }

  /// Quantised states share one range, so there the sequences of a batch must start together.
  Value *reversed(Value *steps) {
    return isQuantizedRnn(n_) && mayEndEarly()
               ? importAs(n_, "ReverseSequence", {steps, n_.flatten(lengths())})
               : n_.reverse(steps, 0);
  }

  bool mayEndEarly() const {
    const Tensor lengths = n_.has(kLengths) ? n_.fixedInput(kLengths) : Tensor();
    if (!lengths || x_->dim(1) != lengths.elementCount())
      return n_.has(kLengths);
    return llvm::any_of(lengths.integers(), [&](int64_t length) { return x_->dim(0) != length; });
  }

  /// Every step's hidden state, then the last states.
  SmallVector<Value *> runDirection(int64_t direction) {
    const bool backwards = order_ == Order::Reverse || direction == 1;
    const auto ordered = [&](Value *steps) { return backwards ? reversed(steps) : steps; };
    const size_t activationCount = cell_.usualActivations.size();
    CountedLoop loop(n_, x_->dim(0), initialStates(direction));
    const Step step{
        n_,
        loop,
        direction,
        hiddenSize_,
        ArrayRef<Activation>(activations_).slice(direction * activationCount, activationCount),
        loop.step(ordered(project(direction)))};
    States before(loop.states().begin(), loop.states().end());
    // ONNX Runtime takes the range from the first output, where a sequence that has ended is 0.
    if (isQuantizedRnn(n_) && mayEndEarly() && n_.wantsOutput(0))
      before[0] = loop.emitter().choose(loop.step(n_.atMost(times(), lengths())), before[0], 0);
    States next = cell_.step(step, before);
    Value *row = next[0];
    if (mayEndEarly()) {
      // Past the end of its sequence, an entry of the batch keeps its states and gives zeros.
      Value *isLive = loop.step(ordered(n_.less(times(), lengths())));
      row = loop.emitter().choose(isLive, row, 0);
      for (auto [state, previous] : llvm::zip(next, loop.states()))
        state = loop.emitter().choose(isLive, state, previous);
    }
    const ArrayRef<Value *> results = loop.close(next, {row});
    SmallVector<Value *> outputs{ordered(results.back())};
    // ONNX Runtime gives zeros for an entry that has no steps, whatever its initial states.
    Value *hasSteps = mayEndEarly() ? n_.less(0, n_.squeeze(lengths(), 0)) : nullptr;
    for (Value *last : results.drop_back())
      outputs.push_back(hasSteps ? n_.choose(hasSteps, last, 0) : last);
    return outputs;
  }

  NodeImport &n_;
  Cell cell_;
  bool batchFirst_;
  Order order_;
  /// [steps, batch, inputs]
  Value *x_ = nullptr;
  Dim hiddenSize_;
  std::vector<Activation> activations_;
};

Results rnn(NodeImport &n) {
  return Rnn(n, {1, 1, {"Tanh"}, rnnStep}).run();
}

Results gru(NodeImport &n) {
  return Rnn(n, {3, 1, {"Sigmoid", "Tanh"}, gruStep}).run();
}

Results lstm(NodeImport &n) {
  return Rnn(n, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmStep}).run();
}

constexpr Rule kRecurrentRules[] = {
    {"GRU", 1, "loop matmul gather slice unary binary", gru},
    {"LSTM", 1, "loop matmul gather slice unary binary", lstm},
    {"RNN", 1, "loop matmul gather unary binary", rnn},
    {"com.microsoft.DynamicQuantizeLSTM", 1,
     "loop quantize reduce matmul gather slice unary binary select", lstm, 1},
};

} // namespace

ArrayRef<Rule> recurrentRules() {
  return kRecurrentRules;
}

} // namespace dlac::importer
