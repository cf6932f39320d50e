#include "targets/nvdla/legalize/int8/Patterns.h"

#include "analysis/NodeKinds.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "passes/Match.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

/// What the model's next rounding tells apart of the value, with only constant steps between them.
std::optional<Interval> roundedRangeOf(const Value &value) {
  const Node *user = value.soleUser();
  if (!user)
    return std::nullopt;
  if (const auto *rounding = user->as<FakeQuantizeOp>())
    return quant::rangeOf(rounding->params);
  if (user->as<ReshapeOp>() || quant::clampOf(*user))
    return roundedRangeOf(*user->output());
  const bool adds = applies(*user, BinaryFn::Add);
  if ((!adds && !applies(*user, BinaryFn::Mul)) || !user->input(1)->constant())
    return std::nullopt;
  const std::optional<Interval> after = roundedRangeOf(*user->output());
  if (!after)
    return std::nullopt;
  Interval range;
  for (const Tensor all = user->input(1)->constant()->asFloats();
       const float number : all.data<float>())
    for (const double end : {after->least, after->most}) {
      const double before = adds ? end - number : number == 0 ? 0 : end / number;
      range = hull(range, {before, before});
    }
  return range;
}

} // namespace

std::string integerDivisionViolation(const Hardware &hardware) {
  const HardwareConfig &config = hardware.config;
  return config.hasSdpX1 && config.hasSdpX2 && (config.hasCdp || config.hasSdpLut)
             ? ""
             : "in int8 it needs a lookup table, and both of the SDP's stages BS and BN (sdp_x1 "
               "and sdp_x2)";
}

StoredOperand storedOperandOf(const Node &norm) {
  const Value &x = *norm.input();
  const Node *scaling = x.producer();
  if (!scaling || !applies(*scaling, BinaryFn::Mul) || !scaling->input()->quantization ||
      norm.as<LayerNormOp>()->axis != x.rank() - 1 || scaling->input()->shape() != x.shape())
    return {&x};
  const Tensor *units = scaling->input(1)->constant();
  if (!units || units->element() != ElementType::F32 || units->elementCount() != x.sizes().back() ||
      units->sizes().back() != x.sizes().back())
    return {&x};
  // The weights for their squares have 21 bits.
  constexpr float kWidestRatio = 256;
  const auto [least, most] = std::ranges::minmax(units->data<float>());
  return least > 0 && most <= kWidestRatio * least
             ? StoredOperand{scaling->input(), scaling->input(1)}
             : StoredOperand{&x};
}

bool isOnlyNormalized(const Value &value) {
  return !value.isGraphOutput() && !value.users().empty() &&
         llvm::all_of(value.users(), [&](const Node *user) {
           return user->as<LayerNormOp>() && user->input() == &value &&
                  storedOperandOf(*user).units;
         });
}

std::optional<double> uniformFactorOf(const Node *node) {
  const bool divides = node && applies(*node, BinaryFn::Div);
  if (!node || (!divides && !applies(*node, BinaryFn::Mul)) ||
      node->input()->shape() != node->output()->shape())
    return std::nullopt;
  const std::optional<double> factor = uniformValue(node->input(1));
  if (!factor || !std::isnormal(*factor))
    return std::nullopt;
  return divides ? 1 / *factor : *factor;
}

Quantization symmetricFor(double magnitude) {
  return {ElementType::I8, float(magnitude / INT8_MAX), 0};
}

std::optional<Quantization> quantizationOfNormalized(const Node &norm) {
  // Its root mean square is 1, of which rounding then takes under 2.5%.
  constexpr float kCoarsestStep = 0.085F;
  const std::optional<Interval> range = roundedRangeOf(*norm.output());
  if (!range || norm.input(1) || norm.input(2))
    return std::nullopt;
  const double bound = std::sqrt(
      product(ArrayRef<int64_t>(norm.input()->sizes()).drop_front(norm.as<LayerNormOp>()->axis)));
  const Quantization quantization = quant::quantParamsFor(clamped(*range, {-bound, bound}));
  return quantization.scale <= kCoarsestStep ? std::optional(quantization) : std::nullopt;
}

const Value &beforeReshapes(const Value &value) {
  return value.producedBy<ReshapeOp>() ? beforeReshapes(*value.producer()->input()) : value;
}

} // namespace dlac::nvdla::backend
