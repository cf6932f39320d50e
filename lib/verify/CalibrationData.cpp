#include "verify/CalibrationData.h"

#include "kernels/Evaluator.h"
#include "quant/calibration/ForeignKeys.h"
#include "verify/OutputParts.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/FileSystem.h>

#include <cmath>

namespace dlac {
namespace {

/// An input that is this many times smaller than the samples is data of another kind.
constexpr double kInputScaleGap = 16;

} // namespace

quant::Range seenRange(const quant::TensorStatistics &tensor) {
  return tensor.measured ? tensor.measured->extremes : tensor.range;
}

CalibrationData::CalibrationData(StringRef tablePath, const Graph &graph) {
  if (llvm::sys::fs::is_regular_file(tablePath))
    for (const quant::TensorStatistics &tensor :
         quant::readTableFor(tablePath, findLayerTensors(graph)).tensors)
      tensors_[tensor.name] = tensor;
}

const quant::TensorStatistics *CalibrationData::find(const Value &value) const {
  const auto seen = tensors_.find(value.name);
  return seen == tensors_.end() ? nullptr : &seen->second;
}

std::optional<double> CalibrationData::rootMeanSquareOf(const Value &value) const {
  const quant::TensorStatistics *seen = find(value);
  return seen && seen->measured ? seen->measured->rms : std::nullopt;
}

double CalibrationData::largestExcess(const Graph &graph, ArrayRef<Tensor> inputs,
                                      int threads) const {
  double largest = 0;
  const auto measure = [&](const Value &value, Tensor &tensor) {
    const quant::TensorStatistics *seen = find(value);
    if (!seen || tensor.element() != ElementType::F32)
      return;
    const quant::Range range = seenRange(*seen);
    double excess = 0, all = 0;
    for (const double number : tensor.data<float>()) {
      excess += std::pow(std::max({range.least - number, number - range.most, 0.0}), 2);
      all += number * number;
    }
    if (all > 0)
      largest = std::max(largest, std::sqrt(excess / all));
  };
  evaluateGraph(graph, inputs, {threads, measure});
  return largest;
}

bool CalibrationData::dwarfs(const Graph &graph, ArrayRef<Tensor> inputs) const {
  for (const auto &[port, tensor] : llvm::zip(graph.inputs(), inputs))
    if (!hasFewElements(tensor) &&
        rootMeanSquareOf(*port).value_or(0) > kInputScaleGap * rootMeanSquare(tensor))
      return true;
  return false;
}

bool CalibrationData::covers(const Graph &graph, ArrayRef<Tensor> inputs, int threads) const {
  return !tensors_.empty() && !dwarfs(graph, inputs) &&
         largestExcess(graph, inputs, threads) <= kNegligibleExcess;
}

} // namespace dlac
