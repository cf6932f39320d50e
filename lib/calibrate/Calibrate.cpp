#include "calibrate/Calibrate.h"

#include "calibrate/SampleFiles.h"
#include "compile/TableModel.h"
#include "passes/Passes.h"
#include "quant/Quantize.h"
#include "quant/loops/UnrollLoops.h"
#include "support/Progress.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Path.h>

#include <cmath>

namespace dlac {
namespace {

namespace path = llvm::sys::path;

std::vector<SampleFiles> chooseSamples(const CalibrationOptions &options,
                                       ArrayRef<ModelPort> ports) {
  const std::vector<SampleFiles> all = findSampleFiles(options.dataFolder, ports);
  std::vector<SampleFiles> chosen;
  const size_t count =
      options.mostFiles ? std::min<size_t>(options.mostFiles, all.size()) : all.size();
  for (size_t index = 0; index < count; ++index)
    chosen.push_back(all[index * all.size() / count]);
  return chosen;
}

void checkSample(const ModelPort &port, const Tensor &tensor) {
  checkInput(port, tensor);
  // NaN may mark the holes in a sample, and the table then says so.
  int64_t nans = 0;
  for (int64_t index = 0; isFloat(tensor.element()) && index < tensor.elementCount(); ++index)
    if (const double number = tensor.numberAt(index);
        std::isinf(number) || (std::isnan(number) && ++nans == tensor.elementCount()))
      refuse("it holds ", number, " for input ", quoted(port.name), ", which has no range");
}

/// The graph as an int8 target will meet it, so that the values which passes make get ranges too.
std::unique_ptr<Graph> preparedGraph(const ModelRunner &runner, const PortValues &inputs) {
  std::unique_ptr<Graph> graph = runner.import(inputs);
  PassManager passes;
  simplifyGraph(*graph, passes);
  expandFourier(*graph);
  quant::unrollLoops(*graph);
  quant::absorbQuantization(*graph);
  // A tie that flips a whole step would pass for a lack of digits in the rounding trial.
  quant::dropRounding(*graph);
  return graph;
}

bool takes(const Graph &graph, ArrayRef<Tensor> inputs) {
  return std::ranges::equal(graph.inputs(), inputs, {}, &Value::type, &Tensor::type);
}

} // namespace

ModelCalibrator::ModelCalibrator(StringRef modelPath, const CalibrationOptions &options)
    : runner_(modelPath.str(), {.target = "reference", .import = options.import}),
      ranges_(options.ranges), threads_(options.threads) {
  if (runner_.ports().inputs.empty())
    refuse(modelPath, " has no inputs to calibrate on");
  if (!(ranges_.percentile > 50 && ranges_.percentile <= 100))
    refuse("the percentile is ", ranges_.percentile, "; give one above 50 and up to 100");
  if (ranges_.method != quant::RangeMethod::Percentile &&
      ranges_.percentile != quant::RangeOptions().percentile)
    warn("the percentile applies to --method percentile only");
}

void ModelCalibrator::addSample(const PortValues &inputs) {
  const ArrayRef<ModelPort> ports = runner_.ports().inputs;
  if (inputs.size() != ports.size())
    refuse("a sample has ", inputs.size(), " input(s), and the model ", ports.size());
  for (const auto &[port, parts] : llvm::zip(ports, inputs))
    for (const Tensor &part : parts)
      checkSample(port, part);
  const Tensors tensors = flattened(inputs);
  if (!graph_ || !takes(*graph_, tensors)) {
    graph_ = preparedGraph(runner_, inputs);
    calibrator_.useGraph(*graph_);
  }
  calibrator_.addSample(tensors, threads_);
  trial_.addSample(*graph_, tensors);
}

quant::CalibrationTable ModelCalibrator::table() const {
  if (!graph_)
    refuse("there are no samples to calibrate on");
  quant::CalibrationTable table = calibrator_.table(ranges_);
  table.model = recordModel(runner_.path(), runner_.options().import);
  trial_.markTensors(table, threads_);
  return table;
}

quant::CalibrationTable calibrate(StringRef modelPath, const CalibrationOptions &options) {
  ModelCalibrator calibrator(modelPath, options);
  const ModelRunner &runner = calibrator.runner();
  const std::vector<SampleFiles> samples = chooseSamples(options, runner.ports().inputs);
  Progress progress("Calibrating", int64_t(samples.size()));
  for (const SampleFiles &files : samples) {
    progress.step(path::filename(files.front()));
    for (const PortValues &inputs : readSamples(runner, files, options.normalization))
      withContext(files.front(), [&] { calibrator.addSample(inputs); });
  }
  return calibrator.table();
}

} // namespace dlac
