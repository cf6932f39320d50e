// What the quantisation steps need to know about a graph's nodes and values.
#pragma once

#include "ir/Graph.h"
#include "ir/ops/Elementwise.h"
#include "quant/Table.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac::quant {

/// The int8 parameters that cover the range and hold 0 exactly.
Quantization quantParamsFor(Range range);
/// The real values of the least and the greatest stored integer.
Range rangeOf(const Quantization &params);

/// Whether each element of the result is an element of the first operand, as with a reshape or a
/// max pooling, so that the result keeps the operand's scale and zero point.
bool onlySelects(const Node &node);
/// The bounds of a Relu, a Clip or a FakeQuantizeOp.
std::optional<Range> clampOf(const Node &node);

/// Whether a node that reads the value is a FakeQuantizeOp.
bool isRoundedNext(const Value &value);

/// For a node that only moves elements: the broadcast numbers that go with its result, given those
/// that go with its first operands.
Tensor moved(const Node &node, ArrayRef<Tensor> numbers);
/// The same for a node whose one operand is a quantised constant.
QuantizedTensor moved(const Node &node, const QuantizedTensor &operand);

/// The float values that depend on the inputs, in order, each with its key in a table: its name, or
/// for a value that a pass made, the model's node that it came from.
std::vector<std::pair<Value *, std::string>> keyedActivations(const Graph &graph);

/// The key of the means that a LayerNormOp takes off its rows. Nodes without names share one.
std::string keyOfMeans(const Node &norm);

using StatisticsByValue = llvm::DenseMap<const Value *, TensorStatistics>;

/// A convolution's or a MatMul's constant f32 weights, as [kernel, channel of its group,
/// tap].
struct WeightShape {
  int64_t kernels = 0, groupChannels = 0, taps = 1, groups = 1;
  int64_t kernelStep = 0, channelStep = 0;
  /// The axis of the first operand that holds the channels.
  int64_t inputAxis = 1;

  int64_t channels() const { return groupChannels * groups; }
  int64_t firstChannel(int64_t kernel) const { return kernel / (kernels / groups) * groupChannels; }

  /// Calls `visit(weight, kernel, channel)` for every weight, in the order of memory.
  template <class Float, class Visit>
  void forEach(Float *weights, Visit visit) const {
    if (kernelStep < channelStep) {
      for (int64_t channel = 0; channel < groupChannels; ++channel)
        for (int64_t kernel = 0; kernel < kernels; ++kernel)
          visit(*weights++, kernel, channel);
      return;
    }
    for (int64_t kernel = 0; kernel < kernels; ++kernel)
      for (int64_t channel = firstChannel(kernel), end = channel + groupChannels; channel < end;
           ++channel)
        for (int64_t tap = 0; tap < taps; ++tap)
          visit(*weights++, kernel, channel);
  }
};

/// Nothing for another node, or one whose weights or bias are not constant.
std::optional<WeightShape> weightShapeOf(const Node &node);

} // namespace dlac::quant
