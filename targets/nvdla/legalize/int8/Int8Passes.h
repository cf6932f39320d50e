// The passes that decide which values of the graph int8 holds, and with what scale and zero point.
// A float value that ends without them is never stored in int8: it is on its way to a quantised
// value within one layer, or its nodes need fp16 or the CPU.
#pragma once

#include "ir/Builder.h"
#include "quant/Layers.h"
#include "targets/nvdla/Settings.h"
#include "targets/nvdla/ir/Numbers.h"

#include <llvm/ADT/DenseSet.h>

namespace dlac::nvdla::backend {

/// lib/quant's passes as the NVDLA target runs them, with what each hands on to the later ones.
struct QuantizationPasses {
  CompileOptions options;
  Settings settings;
  /// Whether the model came with a quantisation of its own.
  bool isQuantized = false;
  quant::StatisticsByValue statistics = quant::StatisticsByValue();
  int64_t sampleCount = 0;
  /// By quant::keyOfMeans(), since equalisation replaces the values around a norm.
  std::map<std::string, Interval> rowMeans = {};

  bool absorb(Graph &graph);
  /// Refuses int8 if neither a table nor the model gives ranges.
  bool readCalibration(Graph &graph);
  bool equalize(Graph &graph);
  bool assign(Graph &graph);
  bool settle(Graph &graph);
  bool fitProducts(Graph &graph);
  bool carryRemainders(Graph &graph);
  bool correctBiases(Graph &graph);

  /// A new value at the same address would otherwise get an erased one's statistics.
  void forgetErasedValues(const Graph &graph);
  /// Graph::eraseDeadCode, and rewriteNodes outside regions, with that care.
  bool dropDeadNodes(Graph &graph);
  bool rewrite(Graph &graph, Rewrite rewriteNode);
};

/// Gives each float input, and a rounding of each float output, the table's scale and no zero
/// point.
void makePortsSymmetric(Graph &graph, const quant::CalibrationTable &table,
                        quant::StatisticsByValue &statistics);

/// Whether --fp16-layers names the node, its operator or its result.
bool isChosenForFp16(const Node &node, const Settings &settings);

using ValueSet = llvm::DenseSet<Value *>;

/// Gives a value that has no parameters those for its bounds, if they are about as fine as its
/// operands' scales call for. `hasFloats` says that fp16 or the CPU can compute the others. Returns
/// the values that got some.
ValueSet deriveQuantParams(Graph &graph, bool hasFloats);

/// Gives an input or a layer's result that has no parameters those for the range outside which the
/// model's next roundings saturate, if their steps are then about kept.
void deriveFromLaterRoundings(Graph &graph);

/// Computes the unequal parts of a result apart, if its node could not give them units of their
/// own. Drops the statistics of the values that it erases.
void splitUnequalParts(Graph &graph, quant::StatisticsByValue &statistics);

/// The error in the outputs that one tensor's rounding may be expected to make. Past it the tensor
/// is kept in fp16; without fp16 it is judged by what the next node makes of it.
inline double mostOutputError(const Hardware &hardware) {
  return hardware.config.hasFp16 ? 0.05 : 0.15;
}

/// The values whose rounding makes more than `mostSteps` times the error of a later result's own,
/// or where the statistics have an estimate, too much error in the outputs. With
/// `bearsCoarseLogits`, a last Softmax takes coarser steps from a table that has only ranges.
ValueSet findCoarseScales(const Graph &graph, const quant::StatisticsByValue &statistics,
                          double mostSteps, const Hardware &hardware, bool bearsCoarseLogits);

/// Stores the parts of a tensor that differ much in size each in units of its own, if the tensor is
/// in `coarse` or leads to an output. Returns the values in which such parts had to be joined
/// again. Leaves dead nodes behind.
ValueSet separateScales(Graph &graph, const ValueSet &coarse, int64_t sampleCount,
                        const Settings &settings);

/// Whether the value has quantisation parameters, or meets some before it would have to be stored.
bool hasRange(const Value &value);

/// Whether lowering and fusion will keep a value without parameters out of memory.
bool isNeverStored(const Value &value);

/// Whether only layers that leave its rounding to a later one lie between the value and a quantised
/// one.
bool takesLaterQuantParams(const Value &value);

} // namespace dlac::nvdla::backend
