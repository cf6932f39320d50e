#include "quant/Quantize.h"
#include "targets/nvdla/int8/Int8.h"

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

/// Without floats, an input that the model rounds for some nodes arrives so for the others too.
void roundInputsForAllUsers(Graph &graph) {
  for (Value *input : graph.inputs())
    for (const Node *user : input->users())
      if (!input->quantization && quant::isRounded(*user->output()))
        input->quantization = user->output()->quantization;
}

void applyTable(Graph &graph, StringRef path, bool isQuantized, const Settings &settings,
                PassManager &passes) {
  const quant::CalibrationTable table = quant::readTable(path);
  quant::StatisticsByValue statistics =
      withContext(path, [&] { return quant::lookUpStatistics(graph, table, !isQuantized); });
  quant::attachMeasurements(graph, statistics);
  const quant::NodeFilter staysFloat = [&](const Node &node) {
    return isChosenForFp16(node, settings);
  };
  // A quantised model's weights are as its maker wants them.
  const bool equalizes = !isQuantized && settings.uses(Optimization::Equalize);
  const bool corrects = !isQuantized && settings.uses(Optimization::BiasCorrection);
  const Pass steps[] = {
      {"equalize-channels", "Evens out the channels around depthwise layers",
       [&](Graph &g) { return equalizes && quant::equalizeChannels(g, statistics, staysFloat); }},
      {"assign-grids", "Gives values the grids for their ranges",
       [&](Graph &g) {
         quant::assignGrids(g, statistics);
         return true;
       }},
      {"correct-biases", "Rounds weights, and takes their mean error out of the bias",
       [&](Graph &g) {
         return corrects && quant::roundAndCorrectBiases(g, statistics, staysFloat);
       }},
  };
  passes.run(steps, graph);
}

} // namespace

bool isChosenForFp16(const Node &node, const Settings &settings) {
  return llvm::any_of(settings.fp16Layers, [&](StringRef name) { return answersTo(node, name); });
}

Grid gridOf(const Quantization &quantization) {
  const int32_t shift = quantization.storage == ElementType::I8 ? 0 : INT8_MIN;
  return {quantization.scale, quantization.zeroPoint + shift, Grid::Source::Range};
}

void quantizeGraph(Graph &graph, const CompileOptions &options, PassManager &passes) {
  const Settings settings = readSettings(options);
  const bool isQuantized = quant::isQuantized(graph);
  const Pass absorb{"absorb-quantization", "Turns Quantize and Dequantize pairs into grids",
                    quant::absorbQuantization};
  passes.run({absorb}, graph);
  if (settings.machine.precision != Precision::Int8) {
    if (!options.calibration.empty())
      warn("the calibration table is not used in fp16; add --precision int8");
    return;
  }
  checkChosenLayers(graph, settings);
  if (!options.calibration.empty())
    applyTable(graph, options.calibration, isQuantized, settings, passes);
  else if (!isQuantized)
    refuse("int8 on ", settings.machine.config.name,
           " needs the range of each tensor; make a calibration table with dlac calibrate and "
           "give it with --calibration, or use a quantised model");
  if (!settings.machine.config.hasFp16)
    roundInputsForAllUsers(graph);
  const Pass inherit{"inherit-grids", "Carries grids through reshapes and the like",
                     quant::inheritGrids};
  passes.run({inherit}, graph);
}

} // namespace dlac::nvdla::backend
