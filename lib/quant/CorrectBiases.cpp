// Bias correction. Rounding a kernel's weights moves the mean of its result by the sum of each
// weight's error times the mean of what it reads, padding too, and the bias can take that back.
#include "analysis/NodeKinds.h"
#include "ir/Builder.h"
#include "quant/KernelRounder.h"
#include "quant/Quantize.h"

#include <llvm/ADT/STLExtras.h>

#include <cfloat>
#include <cmath>

namespace dlac::quant {
namespace {

/// With so few weights in a kernel, some step nearly fits them all.
constexpr int64_t kFewWeights = 32, kStepsToTry = 24;

double biasOf(const Node &layer, int64_t kernel) {
  return layer.input(2) ? layer.input(2)->constant()->numberAt(kernel) : 0;
}

/// Integer hardware has one shift for all of a layer's biases. So a bias of very many of its
/// kernel's steps takes digits from the others, and is not worth a step that gains nothing.
void coarsenFaintKernels(const Node &layer, const WeightShape &shape, std::vector<float> &steps) {
  // Of a kernel with the largest step, a bias is then good to a fiftieth of a step of the result.
  constexpr double kMostBiasSteps = 1500;
  const Value *result = layer.output();
  const Node *user = result->soleUser();
  if (user && clampOf(*user))
    result = user->output();
  const std::optional<Quantization> &in = layer.input()->quantization, &out = result->quantization;
  if (!in || !out)
    return;
  // Its rounding errors, added up over a kernel, are still a small part of a step of the result.
  const double harmless =
      out->scale / (512 * in->scale * std::sqrt(double(shape.groupChannels * shape.taps)));
  // The zero point of a residual sum's other term joins the bias.
  const double zeroPoint = user && applies(*user, BinaryFn::Add) ? -INT8_MIN : 0;
  const double largest = std::ranges::max(steps);
  for (int64_t kernel = 0; kernel < shape.kernels; ++kernel) {
    const double biasSteps = std::abs(biasOf(layer, kernel)) / out->scale + zeroPoint;
    steps[kernel] =
        std::max(steps[kernel],
                 float(std::clamp(largest * biasSteps / kMostBiasSteps, harmless, 4 * harmless)));
  }
}

/// Empty if a weight is not finite.
std::vector<float> stepsOf(const Node &layer, const WeightShape &shape) {
  std::vector<float> steps(shape.kernels);
  bool isFinite = true;
  shape.forEach(layer.input(1)->constant()->data<float>().data(),
                [&](float weight, int64_t kernel, int64_t) {
                  steps[kernel] = std::max(steps[kernel], std::abs(weight));
                  isFinite &= std::isfinite(weight);
                });
  for (float &step : steps)
    step = std::max(step / INT8_MAX, FLT_MIN);
  coarsenFaintKernels(layer, shape, steps);
  return isFinite ? steps : std::vector<float>();
}

float bestStep(KernelRounder &rounder, ArrayRef<float> weights, float finest) {
  std::vector<int8_t> integers(weights.size());
  std::pair<double, float> best{INFINITY, finest};
  for (int64_t most = INT8_MAX; most > INT8_MAX - kStepsToTry; --most) {
    const float step = finest * (float(INT8_MAX) / float(most));
    best = std::min(best, {rounder.round(weights, step, integers), step});
  }
  return best.second;
}

Value *roundLayer(const Node &layer, const WeightShape &shape, const TensorStatistics &operand,
                  Builder &builder) {
  std::vector<float> steps = stepsOf(layer, shape);
  if (steps.empty())
    return nullptr;
  const Tensor &weights = *layer.input(1)->constant();
  Tensor integers(ElementType::I8, weights.sizes()), bias(ElementType::F32, {shape.kernels});
  KernelRounder rounder(layer, shape, operand.spread);
  std::vector<float> exact(shape.groupChannels * shape.taps);
  std::vector<int8_t> rounded(exact.size());
  for (int64_t kernel = 0; kernel < shape.kernels; ++kernel) {
    const float *from = weights.data<float>().data() + kernel * shape.kernelStep;
    // A MatMul's kernel may be a column.
    const int64_t stride = shape.channelStep / shape.taps;
    for (size_t i = 0; i < exact.size(); ++i)
      exact[i] = from[i * stride];
    if (int64_t(exact.size()) <= kFewWeights && !operand.spread.deviations.empty())
      steps[kernel] = bestStep(rounder, exact, steps[kernel]);
    rounder.round(exact, steps[kernel], rounded);
    int8_t *to = integers.mutableData<int8_t>().data() + kernel * shape.kernelStep;
    const float *means = &operand.channelMeans[shape.firstChannel(kernel)];
    double shift = 0;
    for (int64_t channel = 0, i = 0; channel < shape.groupChannels; ++channel)
      for (int64_t tap = 0; tap < shape.taps; ++tap, ++i)
        shift += (float(to[i * stride] = rounded[i]) * steps[kernel] - exact[i]) * means[channel] *
                 rounder.dataShares()[tap];
    bias.setNumber(kernel, biasOf(layer, kernel) - shift);
  }
  Ints sizes(weights.rank(), 1);
  const Tensor zeroPoint(ElementType::I8, sizes);
  sizes[kernelAxisOf(layer)] = shape.kernels;
  return builder.add(layer.op(), {layer.input(),
                                  builder.graph().addQuantized(
                                      {integers, Tensor::ofFloats(sizes, steps), zeroPoint}),
                                  builder.constant(bias)});
}

} // namespace

bool roundAndCorrectBiases(Graph &graph, const StatisticsByValue &statistics,
                           const NodeFilter &staysFloat) {
  // Replacing a layer replaces a value that the statistics know, so all are looked up first.
  llvm::DenseMap<const Node *, const TensorStatistics *> operands;
  for (const Node &node : graph.nodes())
    if (const auto found = statistics.find(node.input()); found != statistics.end())
      operands[&node] = &found->second;

  return rewriteNodes(graph, [&](Node &node, Builder &builder) -> Value * {
    const std::optional<WeightShape> shape = weightShapeOf(node);
    if (!shape || staysFloat(node))
      return nullptr;
    const TensorStatistics *operand = operands.lookup(&node);
    if (operand && int64_t(operand->channelMeans.size()) == shape->channels())
      return roundLayer(node, *shape, *operand, builder);
    return roundLayer(node, *shape, {.channelMeans = std::vector<float>(shape->channels())},
                      builder);
  });
}

} // namespace dlac::quant
