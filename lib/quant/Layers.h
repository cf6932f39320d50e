// What the quantisation steps need to know about a graph's nodes and values.
#pragma once

#include "ir/Graph.h"
#include "quant/Table.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac::quant {

/// The int8 grid that covers the range and holds 0 exactly.
Quantization quantParamsFor(Range range);
/// The real values of the least and the greatest stored integer.
Range rangeOf(const Quantization &grid);

/// Whether each element of the result is an element of the first operand, as with a reshape or a
/// max pooling, so that the result lies on the operand's grid.
bool onlySelects(const Node &node);
/// The bounds of a Relu or a Clip.
std::optional<Range> clampOf(const Node &node);

/// Whether the model itself rounds the value to its grid, so that a target must not skip that.
/// Such a value is the result of a Clip to exactly the grid's range.
bool isRounded(const Value &value);
/// Whether a node that reads the value is such a rounding.
bool isRoundedNext(const Value &value);

/// The float values that depend on the inputs, in order, each with its key in a table: its name, or
/// for a value that a pass made, the model's node that it came from.
std::vector<std::pair<Value *, std::string>> keyedActivations(const Graph &graph);

using StatisticsByValue = llvm::DenseMap<const Value *, TensorStatistics>;

/// A convolution's or a matrix product's constant f32 weights, as [kernel, channel of its group,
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
