// One layer often computes attention's queries, keys and values, and the keys may be ten times as
// large as the values. So each slice's kernels are magnified to fill the layer's range, and a
// factor behind the slice takes that back.
#include "ir/Builder.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Window.h"
#include "targets/nvdla/legalize/int8/Patterns.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace dlac::nvdla::backend {
namespace {

bool reorders(const Node *node) {
  return node && (node->as<ReshapeOp>() || node->as<TransposeOp>());
}

/// Numbers for each kernel, in the shape that broadcasts along this axis of the value.
Tensor alongAxis(ArrayRef<float> numbers, const Value &value, int64_t axis) {
  Ints sizes(value.rank(), 1);
  sizes[axis] = int64_t(numbers.size());
  return Tensor::ofFloats(sizes, numbers);
}

void magnifyKernels(Node &layer, const quant::WeightShape &shape, ArrayRef<float> gains) {
  Tensor weights = layer.input(1)->constant()->clone();
  shape.forEach(weights.mutableData<float>().data(),
                [&](float &weight, int64_t kernel, int64_t) { weight *= gains[kernel]; });
  Graph &graph = layer.graph();
  graph.setOperand(layer, 1, graph.addConstant(std::move(weights)));
  if (!layer.input(2))
    return;
  Tensor bias = layer.input(2)->constant()->clone();
  for (auto [number, gain] : llvm::zip(bias.mutableData<float>(), gains))
    number *= gain;
  graph.setOperand(layer, 2, graph.addConstant(std::move(bias)));
}

/// The value now holds other numbers than the model's tensor of its name.
void disown(Value &value, const Quantization &quantization) {
  value.name.clear();
  value.measured.reset();
  value.quantization = quantization;
}

void shrinkBehind(Node &slice, float gain, const Quantization &magnified) {
  Value *part = slice.output();
  Builder builder(slice);
  Value *copy = builder.add(slice.op(), slice.inputs());
  copy->quantization = magnified;
  slice.graph().replaceUses(
      part, builder.binary(BinaryFn::Mul, copy, builder.scalar(part->element(), 1 / gain)));
}

} // namespace

void evenOutSlices(Node &layer) {
  constexpr float kLeastGain = 1.5F;
  const std::optional<quant::WeightShape> shape = quant::weightShapeOf(layer);
  SmallVector<Value *> wholes{layer.output()};
  while (reorders(wholes.back()->soleUser()))
    wholes.push_back(wholes.back()->soleUser()->output());
  const SmallVector<Node *> slices(wholes.back()->users().begin(), wholes.back()->users().end());
  const auto isMeasuredSlice = [](const Node *user) {
    return user->as<SliceOp>() && user->output()->measured && user->output()->quantization;
  };
  if (!shape || !wholes[0]->measured || !wholes[0]->quantization || layer.input(1)->quantized() ||
      wholes.back()->isGraphOutput() || slices.size() < 2 || !llvm::all_of(slices, isMeasuredSlice))
    return;

  // Each kernel's number goes through the same moves as its results.
  std::vector<float> gains(shape->kernels);
  std::iota(gains.begin(), gains.end(), 0);
  Tensor kernels =
      alongAxis(gains, *wholes[0], layer.as<dlac::ConvOp>() ? 1 : wholes[0]->rank() - 1);
  for (const Value *whole : llvm::drop_begin(wholes))
    kernels = quant::moved(*whole->producer(), kernels);
  const auto magnitudeOf = [](const Node *slice) {
    return quant::rangeOf(*slice->output()->quantization).magnitude();
  };
  const double largest = magnitudeOf(std::ranges::max(slices, {}, magnitudeOf));
  const auto gainOf = [&](const Node *slice) { return float(largest / magnitudeOf(slice)); };
  std::ranges::fill(gains, 0);
  for (const Node *slice : slices)
    for (const Tensor some = quant::moved(*slice, kernels);
         const float kernel : some.data<float>()) {
      float &gain = gains[size_t(kernel)];
      if (gain != 0 && gain != gainOf(slice))
        return;
      gain = gainOf(slice);
    }
  if (std::ranges::max(gains) < kLeastGain)
    return;

  magnifyKernels(layer, *shape, gains);
  const Quantization magnified{ElementType::I8, float(largest / INT8_MAX), 0};
  for (Value *whole : wholes)
    disown(*whole, magnified);
  for (Node *slice : slices)
    shrinkBehind(*slice, gainOf(slice), magnified);
}

} // namespace dlac::nvdla::backend
