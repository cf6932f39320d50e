// The LSTM, with peepholes, layer norms, a projection and coupled gates. What each step's input
// gives to the gates is computed before the loop.
#include "frontend/tflite/graph/Region.h"
#include "frontend/tflite/integer/Rescaling.h"
#include "frontend/tflite/integer/Weights.h"
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/integer/IntegerLayers.h"

#include <cmath>

namespace dlac::importer::tflite {
namespace {

using enum ElementType;

enum Gate : size_t { kInputGate, kForgetGate, kCellGate, kOutputGate };

/// Places among the operands. The first four are those of the input gate, which the others follow.
constexpr size_t kWeights = 1, kRecurrence = 5, kBias = 12, kNorm = 20;
constexpr size_t kPeepholes[] = {9, 10, SIZE_MAX, 11};
constexpr size_t kProjection = 16, kProjectionBias = 17, kOutputState = 18, kCellState = 19;

struct LstmOptions {
  schema::Activation activation;
  float cellClip, projectionClip;
  bool asymmetric;
};

/// What the two kinds of arithmetic share.
class Lstm {
public:
  Lstm(OperatorImport &n, const LstmOptions &options) : n_(n), options_(options) {}
  virtual ~Lstm() = default;

  /// For x: [steps, batch, features].
  Value *run(Value *x) {
    expectRank(n_.input(kWeights + kOutputGate), "its weights", 2);
    const Value *recurrence = n_.input(kRecurrence + kOutputGate);
    expectRank(recurrence, "its recurrent weights", 1, 2);
    const Values start{readState(n_, kOutputState, {x->dim(1), recurrence->shape().back()}),
                       readState(n_, kCellState, {x->dim(1), recurrence->dim(0)})};
    Values driven;
    for (const Gate gate : {kInputGate, kForgetGate, kCellGate, kOutputGate})
      driven.push_back(gate != kInputGate || n_.has(kWeights) ? drive(x, gate) : nullptr);
    const Values last =
        scan(n_, x->dim(0), start, [&](Region &region, Value *step, ArrayRef<Value *> states) {
          region_ = &region;
          const auto open = [&](Gate gate, Value *cell) {
            return gateOf(gate, e().gather(region.capture(driven[gate]), step), states[0], cell);
          };
          Value *input = driven[kInputGate] ? open(kInputGate, states[1]) : nullptr;
          Value *forget = open(kForgetGate, states[1]);
          Value *cell = nextCell(states[1], input, forget, open(kCellGate, states[1]));
          return Values{nextOutput(cell, open(kOutputGate, cell)), cell};
        });
    writeState(n_, kOutputState, last[0]);
    writeState(n_, kCellState, last[1]);
    return last[2];
  }

protected:
  /// What the input of every step gives to a gate.
  virtual Value *drive(Value *x, Gate gate) = 0;
  virtual Value *gateOf(Gate gate, Value *driven, Value *output, Value *cell) = 0;
  /// Without an input gate, it is the complement of the forget gate.
  virtual Value *nextCell(Value *cell, Value *input, Value *forget, Value *candidate) = 0;
  virtual Value *nextOutput(Value *cell, Value *gate) = 0;

  /// These three are for use within a step.
  Emitter &e() { return region_->emitter(); }
  Operand inner(size_t index) { return {region_->capture(n_.input(index)), &n_.info(index)}; }
  Value *innerOrNull(size_t index) { return n_.has(index) ? inner(index).value : nullptr; }

  bool hasNorms() const { return n_.has(kNorm + kForgetGate); }
  /// A layer norm comes before the bias.
  Value *earlyBias(Gate gate) const { return hasNorms() ? nullptr : n_.input(kBias + gate); }

  OperatorImport &n_;
  LstmOptions options_;

private:
  Region *region_ = nullptr;
};

/// The weights may be integers, as in a dynamic-range model.
class FloatLstm final : public Lstm {
public:
  using Lstm::Lstm;

private:
  Value *clipped(Value *x, float bound) {
    return bound > 0 ? e().unary(UnaryFn::Clip, x, -bound, bound) : x;
  }

  Value *timesVector(Value *x, size_t index) {
    const Operand vector = inner(index);
    if (isFloat(vector.value->element()))
      return e().times(x, vector.value);
    const IntegerWeights weights = hybridWeights(e(), vector, -1);
    return e().times(x, e().times(e().cast(weights.integers, F32), weights.scales[0]));
  }

  Value *drive(Value *x, Gate gate) override {
    return linear(n_, x, n_.operand(kWeights + gate), earlyBias(gate), options_.asymmetric);
  }

  Value *gateOf(Gate gate, Value *driven, Value *output, Value *cell) override {
    const bool isDiagonal = n_.input(kRecurrence + gate)->rank() == 1;
    Value *sum = e().plus(driven, isDiagonal ? timesVector(output, kRecurrence + gate)
                                             : linear(e(), output, inner(kRecurrence + gate),
                                                      nullptr, options_.asymmetric));
    if (n_.has(kPeepholes[gate]))
      sum = e().plus(sum, timesVector(cell, kPeepholes[gate]));
    if (hasNorms())
      sum = e().add(LayerNormOp{1, 1e-8},
                    {sum, inner(kNorm + gate).value, inner(kBias + gate).value});
    return gate == kCellGate ? cellActivated(e(), sum, options_.activation)
                             : e().unary(UnaryFn::Sigmoid, sum);
  }

  Value *nextCell(Value *cell, Value *input, Value *forget, Value *candidate) override {
    Value *added = e().times(input ? input : e().minus(1, forget), candidate);
    return clipped(e().plus(e().times(forget, cell), added), options_.cellClip);
  }

  Value *nextOutput(Value *cell, Value *gate) override {
    Value *hidden = e().times(gate, cellActivated(e(), cell, options_.activation));
    if (!n_.has(kProjection))
      return hidden;
    return clipped(
        linear(e(), hidden, inner(kProjection), innerOrNull(kProjectionBias), options_.asymmetric),
        options_.projectionClip);
  }
};

/// Inputs, outputs and weights are i8. The cell is i16, and so are the gates: with 12 bits behind
/// the point before their functions, and 15 after.
class IntegerLstm final : public Lstm {
public:
  IntegerLstm(OperatorImport &n, const LstmOptions &options) : Lstm(n, options) {
    if (n.input()->element() != I8 || n.input(kCellState)->element() != I16 ||
        n.op().intermediates.size() != 5)
      refuse("of the integer LSTMs only that with an i8 input, an i16 cell and five intermediate "
             "tensors is supported, as the converter writes it for int8");
    const std::optional<int64_t> exponent = exponentOf(n.encoding(kCellState).scale);
    if (!exponent || *exponent < -15 || *exponent > -9)
      refuse("the scale of its cell must be a power of two from 2^-15 to 2^-9");
    cellExponent_ = *exponent;
  }

private:
  float scaleOf(size_t index) const { return float(n_.encoding(index).scale); }

  /// The file has them for the gates before their norms, and for the output before its projection.
  Encoding intermediate(size_t index) const {
    const int64_t tensor = n_.op().intermediates[index];
    if (tensor < 0)
      refuse("its intermediate tensor ", index, " is missing");
    const TensorInfo &info = n_.scope().subgraph().tensors[tensor];
    const Encoding encoding{info.scales.empty() ? 0 : info.scales[0],
                            info.scales.empty() ? 0 : info.zeroPoints[0]};
    withContext("tensor " + quoted(info.name), [&] { encoding.check(I16); });
    return encoding;
  }
  float gateScale(Gate gate) const {
    return hasNorms() ? float(intermediate(gate).scale) : 0x1p-12F;
  }

  Value *sumOf(Value *a, Value *b) {
    return saturated(e(), e().plus(e().cast(a, I32), e().cast(b, I32)), I16);
  }
  Value *productOf(Value *a, Value *b) { return e().times(e().cast(a, I32), e().cast(b, I32)); }

  Value *clipped(Value *x, float bound, double scale) {
    // As in LiteRT, a bound that is no number clips nothing.
    if (!(bound > 0))
      return x;
    const auto most =
        int64_t(std::clamp(bound / float(scale), 0.F, float(highestInteger(x->element()))));
    return most > 0
               ? e().add(RequantizeOp{.storage = x->element(), .least = -most, .most = most}, {x})
               : x;
  }

  Value *drive(Value *x, Gate gate) override {
    Value *sums =
        n_.add(IntegerMatMulOp{{n_.encoding()}}, {x, n_.input(kWeights + gate), earlyBias(gate)});
    return rescale(n_, {.storage = I16}, sums,
                   scaleOf(kWeights + gate) * scaleOf(0) / gateScale(gate));
  }

  /// Moments have 10 bits behind the point, and their products 20.
  Value *normalized(Value *x, Gate gate) {
    const int64_t count = std::max<int64_t>(x->size(1), 1);
    const float scale = scaleOf(kNorm + gate);
    Value *wide = e().cast(x, I64);
    Value *mean = e().over(e().times(e().reduce(ReduceKind::Sum, wide, {1}), 1024), count);
    Value *squares =
        e().times(e().reduce(ReduceKind::Sum, e().times(wide, wide), {1}), (1 << 20) / count);
    Value *variance = e().cast(e().over(e().minus(squares, e().times(mean, mean)), 1 << 20), I32);
    variance =
        e().choose(e().less(variance, 1), std::max(1.F, std::trunc(10000 * scale)), variance);
    Value *y = rescaleBy(e(), {}, e().minus(e().times(wide, 1024), mean),
                         e().add(FixedPointOp{FixedPointFn::InverseSqrt}, {variance}),
                         e().add(FixedPointOp{FixedPointFn::InverseSqrtExponent}, {variance}));
    y = e().cast(e().plus(productOf(y, inner(kNorm + gate).value), inner(kBias + gate).value), I64);
    y = e().over(e().plus(y, e().times(e().unary(UnaryFn::Sign, y), 512)), 1024);
    FixedFactor factor = toFixedPoint(scale);
    factor.exponent += 12;
    return rescaleBy(e(), {.storage = I16}, y, factor);
  }

  Value *gateOf(Gate gate, Value *driven, Value *output, Value *cell) override {
    Value *fed = e().add(IntegerMatMulOp{{n_.encoding(kOutputState)}},
                         {output, inner(kRecurrence + gate).value});
    Value *sum = sumOf(
        driven, rescale(e(), {}, fed,
                        scaleOf(kRecurrence + gate) * scaleOf(kOutputState) / gateScale(gate)));
    if (const size_t peephole = kPeepholes[gate]; n_.has(peephole))
      sum =
          sumOf(sum, rescale(e(), {}, productOf(cell, inner(peephole).value),
                             std::ldexp(scaleOf(peephole), int(cellExponent_)) / gateScale(gate)));
    if (hasNorms())
      sum = normalized(sum, gate);
    return e().add(FixedPointOp{gate == kCellGate ? FixedPointFn::Tanh : FixedPointFn::Logistic, 3},
                   {sum});
  }

  Value *nextCell(Value *cell, Value *input, Value *forget, Value *candidate) override {
    Value *kept = roundingShift(e(), productOf(forget, cell), 15);
    Value *added =
        roundingShift(e(), productOf(input ? input : e().minus(INT16_MAX, forget), candidate),
                      30 + cellExponent_);
    return clipped(sumOf(kept, added), options_.cellClip, scaleOf(kCellState));
  }

  Value *nextOutput(Value *cell, Value *gate) override {
    Encoding hidden = intermediate(4);
    // LiteRT turns this zero point round where a projection follows.
    if (n_.has(kProjection))
      hidden.zeroPoint = -hidden.zeroPoint;
    Value *squashed = e().add(FixedPointOp{FixedPointFn::Tanh, 15 + cellExponent_}, {cell});
    Value *y = rescale(e(), {.storage = I8, .output = hidden}, productOf(gate, squashed),
                       float(0x1p-30 / hidden.scale));
    if (!n_.has(kProjection))
      return y;
    Value *sums = e().add(IntegerMatMulOp{{hidden}},
                          {y, inner(kProjection).value, innerOrNull(kProjectionBias)});
    y = rescale(e(), {.storage = I8, .output = n_.encoding(kOutputState)}, sums,
                scaleOf(kProjection) * float(hidden.scale) / scaleOf(kOutputState));
    return clipped(y, options_.projectionClip, n_.resultEncoding().scale);
  }

  int64_t cellExponent_ = 0;
};

template <class Options>
Value *runLstm(OperatorImport &n, Value *x, const Options &o) {
  const LstmOptions options{o.activation(), o.cell_clip(), o.projection_clip(), o.asymmetric()};
  return isFloat(x->element()) ? FloatLstm(n, options).run(x) : IntegerLstm(n, options).run(x);
}

Results lstm(OperatorImport &n) {
  const auto &o = n.options<schema::Lstm>();
  if (o.is_basic())
    refuse("the BASIC kernel of the old converter is not supported; convert the model again");
  expectRank(n.input(), "its input", 2);
  return n.squeeze(runLstm(n, n.unsqueeze(n.input(), 0), o), 0);
}

Results sequenceLstm(OperatorImport &n) {
  const auto &o = n.options<schema::SequenceLstm>();
  expectRank(n.input(), "its input", 3);
  const int64_t time = o.time_major() ? 0 : 1;
  return n.moveAxis(runLstm(n, n.moveAxis(n.input(), time, 0), o), 0, time);
}

constexpr char kLstmOps[] = "loop matmul integer_matmul requantize fixed_point binary unary";

constexpr Rule kLstmRules[] = {
    {"LSTM", kLstmOps, lstm},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", kLstmOps, sequenceLstm},
};

} // namespace

ArrayRef<Rule> lstmRules() {
  return kLstmRules;
}

} // namespace dlac::importer::tflite
