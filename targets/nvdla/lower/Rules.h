// What the lowerings of the operator families share. Each family keeps its constraints beside the
// code that relies on them.
#pragma once

#include "analysis/ValueRanges.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Window.h"
#include "target/Target.h"
#include "targets/nvdla/ir/Numbers.h"
#include "targets/nvdla/legalize/Chain.h"
#include "targets/nvdla/lower/Mover.h"

#include <llvm/ADT/DenseMap.h>

#include <map>

namespace dlac::nvdla::backend {

class Context : public Mover {
public:
  Context(Network &network, const Graph &graph) : Mover(network), ranges(graph) {}

  /// At the precision that the network's hardware has now.
  Operand operand(const Value *value);
  Precision precisionOf(const Value *value) const {
    return views_.find(value)->second.feature->precision;
  }
  bool isInt8() const { return network().hardware.precision == Precision::Int8; }
  void define(const Value *value, View view) { views_[value] = std::move(view); }

  const ValueRanges ranges;
  LutCache lutFunctions;
  /// The result of each concatenation so far, by its axis and its operands.
  std::map<std::pair<int64_t, std::vector<Value *>>, Value *> concatenations;

  /// Int8 tensors without zero points that add up to a value, with more digits than it has itself.
  llvm::DenseMap<const Value *, std::vector<Operand>> terms;

private:
  llvm::DenseMap<const Value *, View> views_, convertedViews_;
};

struct Rule {
  const char *op;
  Operand (*lower)(Context &, const Node &);
  std::vector<Constraint> constraints;
};

using Rules = std::vector<Rule>;

Rules convolutionRules(const Hardware &hardware);
Rules elementwiseRules(const Hardware &hardware);
Rules movementRules();
Rules normalizationRules();
Rules poolingRules();
Rules resizeRules();
Rules softmaxRules(const Hardware &hardware);

/// Constraints that several families have.
Constraint computesOnFloats();
Constraint runsInFp16(const Hardware &hardware);
Constraint hasConstantsInRange();
/// For a QuantizeOp, a DequantizeOp or a FakeQuantizeOp.
Constraint storesBytes();
Constraint hasAtMostThreeSpatialAxes();
/// `what` names the operand in the rule, which holds too if the operand is absent.
Constraint isConstant(size_t index, StringRef what);

bool fitsCdp(const LrnOp &lrn, int64_t channels, const Hardware &hardware);

/// The value's own, or those with which the model rounds it next.
std::optional<QuantParams> laterQuantParams(const Value &value);

/// Gives its feature these parameters.
Operand quantizedWith(Operand x, const QuantParams &quantParams);

/// Convolves x: [N, C, H, W]. The filter's lanes are x's channels. `bias` may be empty.
Operand convolve(Context &context, const Operand &x, Filter filter, WindowAxis rows,
                 WindowAxis columns, ArrayRef<float> bias = {});

/// The reduced axes stay, with size 1.
Operand reduced(Context &context, Operand x, const ReduceOp &reduce);

/// The maximum or the minimum along the axis that lies in the lanes. It stays, with size 1.
Operand extremeOfChannels(Context &context, Operand x, int64_t axis, SdpStep::Kind kind);

/// `smaller` is broadcast.
Operand minus(Context &context, const Operand &x, const Operand &smaller);

/// Applies steps to one tensor, in as few layers as the SDP allows.
class StepBuilder {
public:
  StepBuilder(Context &context, const Operand &x);

  StepBuilder &relu();
  /// Whether the operand is the same at every pixel.
  bool isPerChannel(const Operand &operand) const;
  /// For steps whose constants are single numbers.
  StepBuilder &apply(const SdpSteps &steps);
  StepBuilder &table(std::shared_ptr<const LutFunction> lutFunction);
  StepBuilder &apply(SdpStep::Kind kind, double operand);
  /// The operand is broadcast.
  StepBuilder &apply(SdpStep::Kind kind, const Operand &operand);
  Operand finish();

private:
  StepBuilder &append(SdpStep::Kind kind, const Operand &operand);

  Context &context_;
  Ints shape_;
  Layout layout_;
  Placed input_;
  SdpSteps steps_;
};

} // namespace dlac::nvdla::backend
