// What the lowerings of the operator families share. Each family keeps its constraints beside the
// code that relies on them.
#pragma once

#include "analysis/ValueRanges.h"
#include "driver/Target.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Window.h"
#include "targets/nvdla/lower/Chain.h"
#include "targets/nvdla/lower/Mover.h"

#include <llvm/ADT/DenseMap.h>

#include <map>

namespace dlac::nvdla::backend {

class Context : public Mover {
public:
  Context(Network &network, const Graph &graph) : Mover(network), ranges(graph) {}

  /// At the precision that the network's machine has now.
  Operand operand(const Value *value);
  Precision precisionOf(const Value *value) const {
    return views_.find(value)->second.feature->precision;
  }
  bool isInt8() const { return network().machine.precision == Precision::Int8; }
  void define(const Value *value, View view) { views_[value] = std::move(view); }

  const ValueRanges ranges;
  CurveCache curves;
  /// The result of each concatenation so far, by its axis and its operands.
  std::map<std::pair<int64_t, std::vector<Value *>>, Value *> concatenations;

private:
  llvm::DenseMap<const Value *, View> views_, convertedViews_;
};

struct Rule {
  const char *op;
  Operand (*lower)(Context &, const Node &);
  std::vector<Constraint> constraints;
};

using Rules = std::vector<Rule>;

Rules convolutionRules();
Rules elementwiseRules(const Machine &machine);
Rules movementRules();
Rules normalizationRules(const Machine &machine);
Rules poolingRules();
Rules resizeRules();
Rules softmaxRules(const Machine &machine);

/// Constraints that several families have.
Constraint computesOnFloats();
Constraint runsInFp16(const Machine &machine);
Constraint hasConstantsInRange();
Constraint hasAtMostTwoSpatialAxes();
/// `what` names the operand in the rule, which holds too if the operand is absent.
Constraint isConstant(size_t index, StringRef what);
/// If the operand is a constant, it is finite and its magnitude is at most `most`.
std::string rangeViolation(const Value *operand, StringRef what, double most);

/// A weight or a factor is stored as an fp16 number times a power of two that is one too.
constexpr double kLargestFactor = 0x1p29;

/// Whether it is 0 or a normal fp16 number.
bool holdsWithAllDigits(double magnitude);

bool fitsCdp(const LrnOp &lrn, int64_t channels, const Machine &machine);

/// [N, C, W] becomes [N, C, 1, W].
Operand asImage(const Operand &x);

/// The window down and across such an image.
std::pair<Slide, Slide> slidesOf(const Window &window, const Value &result);

/// Convolves x: [N, C, H, W]. The filter's lanes are x's channels. `bias` may be empty.
Operand convolve(Context &context, const Operand &x, Filter filter, Slide rows, Slide columns,
                 ArrayRef<float> bias = {});

/// The reduced axes stay, with size 1.
Operand reduced(Context &context, Operand x, const ReduceOp &reduce);

/// `smaller` is broadcast.
Operand minus(Context &context, const Operand &x, const Operand &smaller);

/// Applies steps to one tensor, in as few layers as the SDP allows.
class StepBuilder {
public:
  StepBuilder(Context &context, const Operand &x);

  StepBuilder &relu();
  /// For steps whose constants are single numbers.
  StepBuilder &apply(const Steps &steps);
  StepBuilder &table(std::shared_ptr<const Curve> curve);
  StepBuilder &apply(Step::Kind kind, double operand);
  /// The operand is broadcast.
  StepBuilder &apply(Step::Kind kind, const Operand &operand);
  Operand finish();

private:
  StepBuilder &append(Step::Kind kind, const Operand &operand);

  Context &context_;
  Ints shape_;
  Layout layout_;
  Placed input_;
  Steps steps_;
};

} // namespace dlac::nvdla::backend
