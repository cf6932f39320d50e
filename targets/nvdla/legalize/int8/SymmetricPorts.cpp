// NVIDIA's runtime, and programs written for its compiler, know a port only by the scale that the
// table gives it: real = stored * scale. So each port is rounded to exactly that, as if the model
// did.
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// The table's own range, before it is fitted to what computes the value.
double magnitudeInTable(const Value &value, const quant::CalibrationTable &table) {
  for (const quant::TensorStatistics &entry : llvm::reverse(table.tensors))
    if (entry.name == value.name)
      return entry.range.magnitude();
  const Node *node = value.producer();
  if (node && node->as<SoftmaxOp>())
    return 1;
  if (node && (quant::onlySelects(*node) || node->as<PadOp>()))
    return magnitudeInTable(*node->input(), table);
  double largest = 0;
  if (node && node->as<ConcatOp>())
    for (const Value *part : node->inputs())
      largest = std::max(largest, magnitudeInTable(*part, table));
  return largest;
}

Quantization symmetricParams(const Value &port, StringRef name,
                             const quant::CalibrationTable &table) {
  const auto scale = float(magnitudeInTable(port, table) / INT8_MAX);
  if (!std::isnormal(scale))
    refuse("a symmetric port needs a scale above 0, but the calibration table has none for ",
           quoted(name));
  return {ElementType::I8, scale, 0};
}

} // namespace

void makePortsSymmetric(Graph &graph, const quant::CalibrationTable &table,
                        quant::StatisticsByValue &statistics) {
  for (Value *input : graph.inputs())
    if (statistics.count(input))
      input->quantization = symmetricParams(*input, input->name, table);
  for (size_t index = 0; index < graph.outputs().size(); ++index) {
    const GraphOutput output = graph.outputs()[index];
    if (!isFloat(output.value->element()))
      continue;
    Node &rounding = graph.addNode(
        FakeQuantizeOp{symmetricParams(*output.value, output.name, table)}, {output.value});
    rounding.origin = {"output", output.name};
    graph.setOutput(index, rounding.output());
    // Otherwise it would be rounded twice.
    if (output.value->soleUser()) {
      statistics.erase(output.value);
      rounding.output()->name = std::exchange(output.value->name, {});
    }
  }
}

} // namespace dlac::nvdla::backend
