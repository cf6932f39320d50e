// Prepares a float graph for a target that computes in int8. The graph stays a float graph of core
// operators: what it gains is each value's Value::quantization, and quantised weights.
#pragma once

#include "quant/Layers.h"

#include <functional>

namespace dlac::quant {

/// Whether the model rounds any of its own activations to integers.
bool isQuantized(const Graph &graph);

/// Turns each 8-bit, per-tensor Dequantize(Quantize(x)) into a FakeQuantizeOp, and each Dequantize
/// of constants into a quantised constant. Says whether it changed the graph.
bool absorbQuantization(Graph &graph);

/// Makes the pairs again, for the nodes that end up on a target that matches those.
void restoreRounding(Graph &graph);

/// Leaves only the saturation of each FakeQuantizeOp.
void dropRounding(Graph &graph);

/// Finds the graph's values in the table. With `mustCover`, refuses a table that lacks a range
/// which does not follow from the others, and names the tensors.
StatisticsByValue lookUpStatistics(const Graph &graph, const CalibrationTable &table,
                                   bool mustCover);

/// Sets each value's Value::measured. Where the table has only a range, that stands for the
/// extremes.
void attachMeasurements(Graph &graph, const StatisticsByValue &statistics);

/// Says which layers the target will compute in floating point.
using NodeFilter = std::function<bool(const Node &)>;

/// Gives each value that has statistics, and no parameters of the model's own, those for its range.
void assignQuantParams(Graph &graph, const StatisticsByValue &statistics);

/// Gives a result that only selects elements, and has no parameters, those of its operand.
bool inheritQuantParams(Graph &graph);

/// Rounds each kernel's weights to int8, to the least error on operands like those measured, and
/// takes the mean of that error out of the bias.
bool roundAndCorrectBiases(Graph &graph, const StatisticsByValue &statistics,
                           const NodeFilter &staysFloat);

} // namespace dlac::quant
