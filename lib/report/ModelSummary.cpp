#include "report/ModelSummary.h"

#include "analysis/OperationCounts.h"
#include "compile/Compile.h"
#include "passes/Passes.h"
#include "support/Json.h"
#include "support/Math.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/Support/Format.h>
#include <llvm/Support/FormatVariadic.h>

#include <cmath>

namespace dlac {
namespace {

/// The body of a loop counts once.
void countNodes(const Graph &graph, ModelSummary &summary) {
  for (const Node &node : graph.nodes()) {
    ++summary.nodesByOperator[node.op().name().str()];
    if (node.regions().empty())
      summary.multiplyAdds = checkedAdd(summary.multiplyAdds, std::llround(multiplyAdds(node)));
    for (const auto &region : node.regions())
      countNodes(*region, summary);
  }
}

llvm::json::Array portsJson(ArrayRef<ModelPort> ports) {
  llvm::json::Array list;
  for (const ModelPort &port : ports) {
    llvm::json::Object entry{{"name", jsonString(port.name)}, {"type", jsonString(text(port))}};
    if (!port.labels.empty())
      entry["labels"] = llvm::json::Array(llvm::map_range(port.labels, jsonString));
    if (port.quantization) {
      entry["scale"] = port.quantization->scale;
      entry["zero_point"] = port.quantization->zeroPoint;
    }
    list.push_back(std::move(entry));
  }
  return list;
}

std::string portLine(StringRef role, const ModelPort &port) {
  std::string line = text(role, quoted(port.name), " ", port);
  if (const std::optional<Quantization> &params = port.quantization)
    line +=
        text(", scale ", llvm::format("%.9g", params->scale), ", zero point ", params->zeroPoint);
  return text(line, port.labels.empty() ? "" : ": ", describeLabels(port), "\n");
}

} // namespace

int64_t weightBytesOf(const Graph &graph) {
  llvm::DenseSet<const Value *> seen;
  int64_t bytes = 0;
  for (const Node &node : graph.nodes()) {
    for (const Value *operand : node.inputs())
      if (operand && operand->constant() && seen.insert(operand).second)
        bytes += operand->type().mostBytes();
    for (const auto &region : node.regions())
      bytes += weightBytesOf(*region);
  }
  return bytes;
}

ModelSummary summarizeModel(StringRef path, const ImportOptions &options) {
  ModelSummary summary{readModelPorts(path, options)};
  try {
    const std::unique_ptr<Graph> graph = importGraph(path, options);
    PassManager passes;
    simplifyGraph(*graph, passes);
    countNodes(*graph, summary);
    summary.weightBytes = weightBytesOf(*graph);
  } catch (const Error &error) {
    summary.refusal = error.what();
  }
  return summary;
}

std::string summaryText(const ModelSummary &summary) {
  std::string result;
  for (const ModelPort &port : summary.ports.inputs)
    result += portLine("input   ", port);
  for (const ModelPort &port : summary.ports.outputs)
    result += portLine("output  ", port);
  if (!summary.refusal.empty())
    return result + text("It does not compile as it is: ", summary.refusal, "\n");
  result += text(llvm::formatv("{0:N} bytes of weights, {1:N} multiply-adds\n", summary.weightBytes,
                               summary.multiplyAdds),
                 "Nodes after the common passes:\n");
  for (const auto &[name, count] : summary.nodesByOperator)
    result += llvm::formatv("{0,8}  {1}\n", count, name);
  return result;
}

std::string summaryJson(const ModelSummary &summary) {
  llvm::json::Object nodes;
  for (const auto &[name, count] : summary.nodesByOperator)
    nodes[name] = count;
  llvm::json::Object object{
      {"inputs", portsJson(summary.ports.inputs)}, {"outputs", portsJson(summary.ports.outputs)},
      {"refusal", jsonString(summary.refusal)},    {"nodes", std::move(nodes)},
      {"weight_bytes", summary.weightBytes},       {"multiply_adds", summary.multiplyAdds}};
  return llvm::formatv("{0:2}\n", llvm::json::Value(std::move(object)));
}

} // namespace dlac
