#include "support/Ranges.h"
#include "targets/nvdla/lower/Rules.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

/// The operand at the layout's first pixel, if it is the same at every pixel.
std::optional<View> perChannelView(const View &operand, const Layout &layout) {
  Factors from = operand.factors, to = layout.factors;
  if (!refineTogether(from, to))
    return std::nullopt;
  View view = operand;
  view.factors.clear();
  for (auto [source, target] : llvm::zip(from, to)) {
    if (target.isChannel)
      view.factors.push_back(source);
    else if (!source.isBroadcast())
      return std::nullopt;
  }
  return view;
}

} // namespace

StepBuilder::StepBuilder(Context &context, const Operand &x)
    : context_(context), shape_(x.shape), layout_(x.ownLayout()),
      input_(context.placeCompactly(x.view, layout_)) {}

bool StepBuilder::isPerChannel(const Operand &operand) const {
  return perChannelView(context_.expand(operand, shape_).view, layout_).has_value();
}

StepBuilder &StepBuilder::relu() {
  steps_.push_back({SdpStep::Kind::Relu});
  return *this;
}

StepBuilder &StepBuilder::apply(const SdpSteps &steps) {
  llvm::append_range(steps_, steps);
  return *this;
}

StepBuilder &StepBuilder::table(std::shared_ptr<const LutFunction> lutFunction) {
  steps_.push_back(SdpStep::table(std::move(lutFunction)));
  return *this;
}

StepBuilder &StepBuilder::apply(SdpStep::Kind kind, double operand) {
  return apply(kind, context_.filled(Ints(shape_.size(), 1), operand));
}

StepBuilder &StepBuilder::apply(SdpStep::Kind kind, const Operand &operand) {
  if (kind != SdpStep::Kind::Mul || !operand.isConstant())
    return append(kind, operand);
  std::vector<float> factors = valuesOf(operand.view), powers;
  if (holdsWithAllDigits(measureWeights(factors).largestMagnitude))
    return append(kind, operand);
  // Each has a power of its own, since one for all would wipe out the small beside the large.
  for (float &factor : factors) {
    powers.push_back(factor == 0 ? 1 : std::ldexp(1.0F, std::clamp(std::ilogb(factor), -14, 15)));
    factor /= powers.back();
  }
  append(kind, context_.constant(Tensor::ofFloats(operand.shape, factors)));
  return append(kind, context_.constant(Tensor::ofFloats(operand.shape, powers)));
}

StepBuilder &StepBuilder::append(SdpStep::Kind kind, const Operand &operand) {
  const View view = context_.expand(operand, shape_).view;
  SdpStep &step = steps_.emplace_back(SdpStep{kind});
  const std::optional<View> perChannel = perChannelView(view, layout_);
  if (!perChannel) {
    step.tensor = context_.placeInLanes(view, layout_, input_.lanes).box;
  } else if (!operand.isConstant()) {
    const Layout onePixel = layoutOf({layout_.channels()}, 0);
    step.tensor = context_.placeInLanes(*perChannel, onePixel, input_.lanes).box;
    step.tensorIsPerLane = true;
  } else if (const std::vector<float> values = valuesOf(*perChannel); areAllEqual(values)) {
    step.constants = {values.front()};
  } else {
    step.constants.resize(input_.box.channels.size);
    for (auto [lane, value] : llvm::zip(input_.lanes, values))
      step.constants[lane] = value;
  }
  return *this;
}

Operand StepBuilder::finish() {
  const Box output = context_.network().addLike(input_.box);
  context_.add({.input = input_.box, .output = output, .steps = std::move(steps_)});
  return operandOf({output, input_.lanes}, layout_, shape_);
}

/// Each step takes the first channels against the last, and they may overlap.
Operand extremeOfChannels(Context &context, Operand x, int64_t axis, SdpStep::Kind kind) {
  const int64_t atomLanes = context.network().hardware.atomLanes();
  const QuantParams quantParams = x.view.feature->quantParams;
  for (int64_t size = x.shape[axis]; size > 1; size = x.shape[axis]) {
    const int64_t half = roundUp(ceilDiv(size, 2), size > atomLanes ? atomLanes : 1);
    x = StepBuilder(context, context.slice(x, axis, {0, half}))
            .apply(kind, context.slice(x, axis, {size - half, half}))
            .finish();
    if (quantParams)
      quantizedWith(x, {quantParams.scale, quantParams.zeroPoint, QuantParams::Source::Range});
  }
  return x;
}

Operand minus(Context &context, const Operand &x, const Operand &smaller) {
  const Operand negated = StepBuilder(context, smaller).apply(SdpStep::Kind::Mul, -1).finish();
  return StepBuilder(context, x).apply(SdpStep::Kind::Add, negated).finish();
}

} // namespace dlac::nvdla::backend
