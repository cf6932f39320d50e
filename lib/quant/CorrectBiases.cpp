// Bias correction. Rounding a kernel's weights moves the mean of its result by the sum of each
// weight's error times the mean of the channel that it reads, and the bias can take that back.
#include "analysis/NodeKinds.h"
#include "ir/Builder.h"
#include "quant/Quantize.h"

#include <cfloat>
#include <cmath>

namespace dlac::quant {
namespace {

/// A step whose rounding errors, added up over a kernel, are still a small part of a step of the
/// result. A finer one would gain nothing, and make the bias too many steps for integer hardware.
double finestUsefulStep(const Node &layer, const WeightShape &shape) {
  const Value *result = layer.output();
  if (const Node *user = result->soleUser(); user && clampOf(*user))
    result = user->output();
  const std::optional<Quantization> &in = layer.input()->quantization, &out = result->quantization;
  if (!in || !out)
    return 0;
  return out->scale / (512 * in->scale * std::sqrt(double(shape.groupChannels * shape.taps)));
}

std::vector<float> stepsOf(const Node &layer, const WeightShape &shape) {
  std::vector<float> steps(shape.kernels);
  shape.forEach(layer.input(1)->constant()->data<float>().data(),
                [&](float weight, int64_t kernel, int64_t) {
                  steps[kernel] = std::max(steps[kernel], std::abs(weight));
                });
  const float finest = std::max(float(finestUsefulStep(layer, shape)), FLT_MIN);
  for (float &step : steps)
    step = std::max(step / INT8_MAX, finest);
  return steps;
}

Value *roundLayer(const Node &layer, const WeightShape &shape, ArrayRef<float> means,
                  Builder &builder) {
  const std::vector<float> steps = stepsOf(layer, shape);
  std::vector<double> shifts(shape.kernels);
  const Tensor &weights = *layer.input(1)->constant();
  Tensor integers(ElementType::I8, weights.sizes());
  int8_t *next = integers.mutableData<int8_t>().data();
  bool isFinite = true;
  shape.forEach(weights.data<float>().data(), [&](float weight, int64_t kernel, int64_t channel) {
    const float integer = std::rint(weight / steps[kernel]);
    shifts[kernel] += (integer * steps[kernel] - weight) * means[channel];
    isFinite &= std::isfinite(integer);
    *next++ = isFinite ? int8_t(integer) : int8_t(0);
  });
  if (!isFinite)
    return nullptr;
  Ints sizes(weights.rank(), 1);
  const Tensor zeroPoint(ElementType::I8, sizes);
  sizes[kernelAxisOf(layer)] = shape.kernels;
  Tensor bias(ElementType::F32, {shape.kernels});
  for (int64_t kernel = 0; kernel < shape.kernels; ++kernel)
    bias.setNumber(kernel, (layer.input(2) ? layer.input(2)->constant()->numberAt(kernel) : 0) -
                               shifts[kernel]);
  return builder.add(layer.op(), {layer.input(),
                                  builder.graph().addQuantized(
                                      {integers, Tensor::ofFloats(sizes, steps), zeroPoint}),
                                  builder.constant(bias)});
}

} // namespace

bool roundAndCorrectBiases(Graph &graph, const StatisticsByValue &statistics,
                           const NodeFilter &staysFloat) {
  // Replacing a layer replaces a value that the statistics know, so all are looked up first.
  llvm::DenseMap<const Node *, ArrayRef<float>> meansByLayer;
  for (const Node &node : graph.nodes())
    if (const auto found = statistics.find(node.input()); found != statistics.end())
      meansByLayer[&node] = found->second.channelMeans;

  return rewriteNodes(graph, [&](Node &node, Builder &builder) -> Value * {
    const std::optional<WeightShape> shape = weightShapeOf(node);
    if (!shape || staysFloat(node))
      return nullptr;
    std::vector<float> means = meansByLayer.lookup(&node).vec();
    if (int64_t(means.size()) != shape->channels())
      means.assign(shape->channels(), 0);
    return roundLayer(node, *shape, means, builder);
  });
}

} // namespace dlac::quant
