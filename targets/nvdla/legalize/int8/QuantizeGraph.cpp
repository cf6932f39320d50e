#include "ir/ops/Elementwise.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "quant/Quantize.h"
#include "quant/calibration/ForeignKeys.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"
#include "targets/nvdla/legalize/int8/Masks.h"
#include "targets/nvdla/legalize/int8/Patterns.h"
#include "targets/nvdla/legalize/int8/ResidualStream.h"
#include "targets/nvdla/legalize/int8/channels/Equalize.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

bool answersTo(const Node &node, StringRef name) {
  return name == node.origin.name || name == node.origin.opType ||
         llvm::any_of(node.outputs(), [&](const Value *result) { return name == result->name; });
}

void checkChosenLayers(const Graph &graph, const Settings &settings) {
  for (const std::string &name : settings.fp16Layers)
    if (llvm::none_of(graph.nodes(), [&](const Node &node) { return answersTo(node, name); }))
      refuse("--fp16-layers: no node, operator or result is called ", quoted(name),
             " once BatchNorm and the like are folded; dlac verify lists the layers");
}

/// An input that arrives quantised as the model says gets its rounding back as a node. That tells
/// its parameters from a table's, and rounds it for the CPU's nodes too.
void markRoundedInputs(Graph &graph) {
  for (Value *input : graph.inputs()) {
    if (!input->quantization)
      continue;
    const SmallVector<Node *> users(input->users().begin(), input->users().end());
    Node &rounding = graph.addNode(FakeQuantizeOp{*input->quantization}, {input}, {},
                                   graph.nodes().empty() ? nullptr : &graph.nodes().front());
    rounding.origin = {"QuantizeLinear", input->name};
    for (Node *user : users)
      graph.setOperand(*user, llvm::find(user->inputs(), input) - user->inputs().begin(),
                       rounding.output());
    for (size_t index = 0; index < graph.outputs().size(); ++index)
      if (graph.outputs()[index].value == input)
        graph.setOutput(index, rounding.output());
  }
}

/// Gives the values that lack them quantisation parameters, then takes them from those that they
/// would destroy.
void settleQuantParams(Graph &graph, quant::StatisticsByValue &statistics, int64_t sampleCount,
                       bool hasFloats, const Settings &settings) {
  // In steps of a result. An error of one step is about 1% of a tensor that fills its int8 range.
  constexpr double kWorthScaling = 3, kDestroying = 5;
  const auto coarserThan = [&](double steps) {
    // Only another tool's table has no samples, and floats would serve its logits better.
    return findCoarseScales(graph, statistics, steps, settings.hardware,
                            sampleCount == 0 && !hasFloats);
  };
  quant::inheritQuantParams(graph);
  splitUnequalParts(graph, statistics);
  const ValueSet derived = deriveQuantParams(graph, hasFloats);
  const ValueSet rejoined =
      separateScales(graph, coarserThan(kWorthScaling), sampleCount, settings);
  // The bounds of a part on its own are closer.
  for (Value *value : derived)
    value->quantization.reset();
  graph.eraseDeadCode();
  deriveQuantParams(graph, hasFloats);
  for (Node &node : graph.nodes())
    if (rejoined.contains(node.output()))
      node.output()->quantization.reset();
  for (Value *value : coarserThan(kDestroying))
    value->quantization.reset();
}

} // namespace

bool isChosenForFp16(const Node &node, const Settings &settings) {
  return llvm::any_of(settings.fp16Layers, [&](StringRef name) { return answersTo(node, name); });
}

bool QuantizationPasses::absorb(Graph &graph) {
  isQuantized |= quant::isQuantized(graph);
  const bool changed = quant::absorbQuantization(graph);
  markRoundedInputs(graph);
  return changed;
}

bool QuantizationPasses::readCalibration(Graph &graph) {
  const std::string &path = options.calibration;
  if (settings.hardware.precision == Precision::Int8) {
    checkChosenLayers(graph, settings);
    if (path.empty() && !isQuantized)
      refuse("int8 on ", settings.hardware.config.name,
             " needs the range of each tensor; make a calibration table with dlac calibrate and "
             "give it with --calibration, or use a quantised model");
  }
  if (path.empty())
    return false;
  const quant::CalibrationTable table = quant::readTableFor(path, options.layerTensors);
  sampleCount = table.sampleCount;
  statistics =
      withContext(path, [&] { return quant::lookUpStatistics(graph, table, !isQuantized); });
  quant::attachMeasurements(graph, statistics);
  if (settings.hasSymmetricPorts) {
    if (isQuantized || options.hasFallback)
      refuse("--int8-ports symmetric is for a float model without --fallback; leave it out");
    withContext(path, [&] { makePortsSymmetric(graph, table, statistics); });
    markRoundedInputs(graph);
  }
  for (const quant::TensorStatistics &tensor : table.tensors)
    if (StringRef(tensor.name).endswith("#means"))
      rowMeans[tensor.name] = tensor.range;
  return true;
}

// This and correctBiases() leave a quantised model's weights as its maker wants them.
bool QuantizationPasses::equalize(Graph &graph) {
  return !isQuantized && settings.uses(Optimization::Equalize) &&
         equalizeChannels(graph, statistics, sampleCount, settings);
}

bool QuantizationPasses::assign(Graph &graph) {
  quant::assignQuantParams(graph, statistics);
  return true;
}

bool QuantizationPasses::settle(Graph &graph) {
  const bool hasFloats = options.hasFallback || settings.hardware.config.hasFp16;
  if (isQuantized && !hasFloats)
    deriveFromLaterRoundings(graph);
  settleQuantParams(graph, statistics, sampleCount, hasFloats, settings);
  return true;
}

void QuantizationPasses::forgetErasedValues(const Graph &graph) {
  quant::StatisticsByValue kept;
  for (const auto &[value, key] : quant::keyedActivations(graph))
    if (const auto found = statistics.find(value); found != statistics.end())
      kept[value] = std::move(found->second);
  statistics = std::move(kept);
}

bool QuantizationPasses::dropDeadNodes(Graph &graph) {
  const bool changed = graph.eraseDeadCode();
  forgetErasedValues(graph);
  return changed;
}

bool QuantizationPasses::rewrite(Graph &graph, Rewrite rewriteNode) {
  bool hasErased = false;
  const bool changed = rewriteNodes(graph, [&](Node &node, Builder &builder) {
    if (hasErased)
      forgetErasedValues(graph);
    Value *result = &node.graph() == &graph ? rewriteNode(node, builder) : nullptr;
    hasErased = result != nullptr;
    return result;
  });
  return dropDeadNodes(graph) || changed;
}

bool QuantizationPasses::fitProducts(Graph &graph) {
  // A subgraph might end within attention, and hand on its coarse tensors.
  if (!options.hasFallback && integerDivisionViolation(settings.hardware).empty()) {
    rewrite(graph, turnChoiceIntoMask);
    keepAttentionInInt8(graph, [&](const Node &node) { return isChosenForFp16(node, settings); });
  }
  for (const Node &node : graph.nodes())
    if (const auto means = rowMeans.find(quant::keyOfMeans(node));
        node.as<LayerNormOp>() && means != rowMeans.end() && node.output()->measured) {
      Measurement measured = *node.output()->measured;
      measured.meansTakenOff = means->second;
      node.output()->measured = std::make_shared<Measurement>(std::move(measured));
    }
  centreFactors(graph);
  dropDeadNodes(graph);
  return true;
}

bool QuantizationPasses::carryRemainders(Graph &graph) {
  if (!settings.uses(Optimization::CarryRemainders))
    return false;
  const bool changed = backend::carryRemainders(graph);
  return rewrite(graph, addBeforeJoining) || changed;
}

bool QuantizationPasses::correctBiases(Graph &graph) {
  const auto leavesInt8 = [&](const Node &node) {
    return isChosenForFp16(node, settings) || !hasRange(*node.input()) || !hasRange(*node.output());
  };
  return !isQuantized && settings.uses(Optimization::BiasCorrection) &&
         quant::roundAndCorrectBiases(graph, statistics, leavesInt8);
}

} // namespace dlac::nvdla::backend
