#include "targets/nvdla/legalize/Scaled.h"

#include "ir/Builder.h"
#include "kernels/Evaluator.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {

Scaled Scaled::plain(Value *value) {
  const Ints ones(value->rank(), 1);
  return {value, Tensor::ofFloats(ones, {1}), Tensor::ofFloats(ones, {0})};
}

bool Scaled::hasOffsets() const {
  return llvm::any_of(offsets.data<float>(), [](float offset) { return offset != 0; });
}

bool Scaled::hasPositiveScales() const {
  return std::ranges::min(scales.data<float>()) > 0;
}

double Scaled::spread() const {
  const auto [least, most] = std::ranges::minmax(scales.data<float>(), {}, fabsf);
  return std::abs(double(most) / least);
}

Ints Scaled::varyingAxes() const {
  Ints axes;
  for (int64_t axis = 0; axis < scales.rank(); ++axis)
    if (scales.size(axis) > 1 || offsets.size(axis) > 1)
      axes.push_back(axis);
  return axes;
}

Tensor broadcast(const Tensor &numbers, ArrayRef<int64_t> sizes) {
  Graph graph;
  const Value *whole = Builder(graph).expand(graph.addInput("x", numbers.type()), toShape(sizes));
  return whole->producer() ? evaluateNode(*whole->producer(), {numbers}, 1).front() : numbers;
}

Tensor compacted(const Tensor &numbers) {
  Ints sizes = numbers.sizes();
  std::vector<float> kept = numbers.data<float>().vec();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t run = rowMajorStrides(sizes)[axis], block = run * sizes[axis];
    std::vector<float> firsts;
    bool varies = false;
    for (auto start = kept.begin(); start != kept.end() && !varies; start += block) {
      varies = !std::equal(start + run, start + block, start);
      firsts.insert(firsts.end(), start, start + run);
    }
    if (!varies) {
      sizes[axis] = 1;
      kept = std::move(firsts);
    }
  }
  return Tensor::ofFloats(sizes, kept);
}

Tensor combined(const Tensor &a, const Tensor &b,
                llvm::function_ref<double(double, double)> function) {
  Ints sizes;
  for (int64_t axis = 0; axis < a.rank(); ++axis)
    sizes.push_back(std::max(a.size(axis), b.size(axis)));
  Tensor result = broadcast(a, sizes).clone();
  const Tensor second = broadcast(b, sizes);
  for (auto [x, y] : llvm::zip(result.mutableData<float>(), second.data<float>()))
    x = float(function(x, y));
  return compacted(result);
}

Tensor moved(const Node &node, ArrayRef<Tensor> numbers) {
  if (numbers.size() == 1 && numbers.front().elementCount() == 1)
    return numbers.front().reshaped(Ints(node.output()->rank(), 1));
  Tensors operands;
  for (const Value *operand : node.inputs())
    operands.push_back(operands.size() < numbers.size()
                           ? broadcast(numbers[operands.size()], operand->sizes())
                           : *operand->constant());
  return compacted(evaluateNode(node, operands, 1).front());
}

} // namespace dlac::nvdla::backend
