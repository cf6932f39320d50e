// Softmax as reductions and steps, or where the engines cannot do it as a task of the runtime.
#include "ir/ops/Reduction.h"
#include "quant/Layers.h"
#include "targets/nvdla/legalize/int8/Patterns.h"
#include "targets/nvdla/lower/Functions.h"
#include "targets/nvdla/lower/integer/Integer.h"

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

/// The runtime counts rows and elements in 16 bits.
constexpr int64_t kMostSoftmaxCount = 65535;

/// In int8 the runtime knows no zero points, and truncates to seven bits. So it runs twice, once
/// for the few large scores and once with a finer step for the rest, and the greater result counts.
void addSoftmax(Context &context, const Value &result, Box from, Box to, HostSoftmax softmax) {
  if (!context.isInt8())
    return context.add({.input = from, .output = to, .head = softmax});
  const Node *user = result.soleUser();
  const auto &quantParams =
      (user && user->as<FakeQuantizeOp>() ? *user->output() : result).quantization;
  const double most = quantParams ? std::min(quant::rangeOf(*quantParams).most, 1.0) : 1;
  to.feature->quantParams = quantParamsOf(quantParams.value_or(quant::quantParamsFor({0, 1})));
  // Truncated to half a step and then raised by a quarter, a small score rounds as it should.
  const double step = to.feature->quantParams.scale;
  const Box coarse = context.network().addLike(to), fine = context.network().addLike(to);
  for (const auto &[scores, magnitude] : {std::pair(coarse, most), {fine, INT8_MAX * step / 2}}) {
    scores.feature->quantParams = QuantParams::symmetric(magnitude);
    scores.feature->needsDenseRows = true;
    context.add({.input = from, .output = scores, .head = softmax});
  }
  context.add(
      {.input = coarse,
       .output = to,
       .steps = {SdpStep::perElement(Kind::Max, fine), SdpStep::scalar(Kind::Add, step / 4)}});
}

/// Why the runtime cannot compute it, or empty.
std::string runtimeViolation(const Node &node, const Hardware &hardware) {
  const SoftmaxOp &softmax = *node.as<SoftmaxOp>();
  const int64_t rows = product(node.input()->sizes()) / node.input()->size(softmax.axis);
  if (softmax.logarithm)
    return "the runtime has no LogSoftmax";
  if (hardware.hasRuntimeOf2018 && !hardware.config.hasFp16)
    return "the 2018 runtime has no int8 softmax (--descriptors 2019 has)";
  const int64_t mostRows = hardware.hasRuntimeOf2018 ? 1 : kMostSoftmaxCount;
  return rows > mostRows ? text("the runtime takes at most ", mostRows, " rows") : "";
}

/// Under Linux a task waits up to half a second, so it is the last resort.
bool runsOnEngines(const Node &node, const Hardware &hardware) {
  const bool canRun = hardware.precision == Precision::Int8
                          ? integerDivisionViolation(hardware).empty()
                          : hardware.config.hasSdpLut;
  return !runtimeViolation(node, hardware).empty() ||
         (canRun && (!hardware.prefersCpuSoftmax || weighsProduct(node)));
}

Operand lowerSoftmaxBySteps(Context &context, const Operand &x, const SoftmaxOp &softmax) {
  const auto exp = context.lutFunctions.of("exp(x <= 0)",
                                           [](double v) { return v > 0 ? NAN : std::exp(v); }, {});
  const Operand shifted = minus(context, x, reduced(context, x, {ReduceKind::Max, {softmax.axis}}));
  const Operand terms = StepBuilder(context, shifted).table(exp).finish();
  const Operand sum = reduced(context, terms, {ReduceKind::Sum, {softmax.axis}});
  if (softmax.logarithm)
    return minus(context, shifted, logarithm(context, sum));
  const Operand factor = reciprocal(context, sum);
  return StepBuilder(context, terms).apply(Kind::Mul, factor).finish();
}

/// The runtime wants each row's atoms side by side, where a feature has a surface for each.
Operand lowerSoftmax(Context &context, const Node &node) {
  const Operand x = context.operand(node.input());
  if (runsOnEngines(node, context.network().hardware))
    return context.isInt8() ? lowerIntegerSoftmax(context, node)
                            : lowerSoftmaxBySteps(context, x, *node.as<SoftmaxOp>());
  const int64_t axis = node.as<SoftmaxOp>()->axis, length = x.shape[axis];
  const Layout layout = layoutOf(x.shape, axis);
  const Placed input = context.placeInLanes(x.view, layout, identityLanes(length));
  Network &network = context.network();
  const Box output = network.addLike(input.box);
  const HostSoftmax softmax{input.box.pixels(), length};
  if (softmax.rows == 1) {
    addSoftmax(context, *node.output(), input.box, output, softmax);
    return operandOf({output, input.lanes}, layout, x.shape);
  }

  const int64_t atoms = network.hardware.surfaces(length), lanes = network.hardware.atomLanes();
  const Box from = context.whole(input.box);
  const Box rows = network.addFeature(lanes, softmax.rows, atoms).whole();
  const Box results = network.addLike(rows);
  for (const Box &box : {from, rows, results, output})
    box.feature->needsDenseRows = true;
  Rearrangement moves{.loops = {{softmax.rows, {0, 1}, {0, atoms}}, {atoms, {1, 0}, {0, 1}}}};
  context.add({.input = from, .output = rows, .head = moves});
  addSoftmax(context, *node.output(), rows, results, softmax);
  for (Rearrangement::Loop &loop : moves.loops)
    std::swap(loop.from, loop.to);
  context.add({.input = results, .output = output, .head = moves});
  return operandOf({output, input.lanes}, layout, x.shape);
}

std::string softmaxViolation(const Node &node, const Hardware &hardware) {
  const int64_t length = node.input()->size(node.as<SoftmaxOp>()->axis);
  if (length > kMostSoftmaxCount)
    return text("its rows have ", length, " elements, and the limit is ", kMostSoftmaxCount);
  const std::string violation = weighsProduct(node) ? "the runtime is too coarse for attention"
                                                    : runtimeViolation(node, hardware);
  const std::string ofEngines = hardware.config.hasFp16 ? "" : integerDivisionViolation(hardware);
  return violation.empty() || ofEngines.empty() ? "" : text(violation, ", and ", ofEngines);
}

} // namespace

Rules softmaxRules(const Hardware &hardware) {
  const Constraint softmaxFits{
      text("A row has at most ", kMostSoftmaxCount,
           " elements. Without a lookup table or both of the SDP's stages, the runtime computes up "
           "to as many rows on the CPU, but no logarithm and not with the 2018 descriptors."),
      [hardware](const Node &node) { return softmaxViolation(node, hardware); }};
  return {{SoftmaxOp::kName, lowerSoftmax, {computesOnFloats(), softmaxFits}}};
}

} // namespace dlac::nvdla::backend
