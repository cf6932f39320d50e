#include "compat/onnc/onni/Statistics.h"

#include "passes/MemoryPlanner.h"
#include "report/ModelSummary.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Format.h>

#include <map>

namespace dlac {
namespace {

constexpr int64_t kAlignmentBytes = 64;

using LiveResults =
    llvm::MapVector<const Value *, LiveBuffer, llvm::DenseMap<const Value *, unsigned>>;

LiveResults liveResults(const Graph &graph) {
  LiveResults live;
  const Liveness liveness(graph);
  for (const Node &node : graph.nodes())
    for (const Value *result : node.outputs())
      live[result] = {result->type().mostBytes(), liveness.of(*result)};
  return live;
}

void printOperators(const Graph &graph, llvm::raw_ostream &os) {
  for (const Node &node : graph.nodes())
    os << "[v2] " << node.describe() << ": " << node.op().name() << " -> "
       << joined(llvm::map_range(node.outputs(), [](const Value *value) { return value->type(); }))
       << "\n";
}

void printCounts(const Graph &graph, llvm::raw_ostream &os) {
  std::map<StringRef, int64_t> counts;
  for (const Node &node : graph.nodes())
    ++counts[node.op().name()];
  for (const auto &[name, count] : counts)
    os << "[v3] " << name << ": " << count << "\n";
}

void printMemoryMap(const LiveResults &live, const MemoryPlan &plan, llvm::raw_ostream &os) {
  os << "[v4]       offset        bytes  value\n";
  for (const auto &[entry, offsetBytes] : llvm::zip(live, plan.offsetBytes))
    os << "[v4] " << llvm::format_decimal(offsetBytes, 12) << " "
       << llvm::format_decimal(entry.second.sizeBytes, 12) << "  "
       << (entry.first->name.empty() ? "within " + entry.first->producer()->describe()
                                     : quoted(entry.first->name))
       << "\n";
}

} // namespace

void printStatistics(const Graph &graph, int64_t level, llvm::raw_ostream &os) {
  if (level < 1)
    return;
  const LiveResults live = liveResults(graph);
  const MemoryPlan plan =
      planMemory(llvm::to_vector<0>(llvm::make_second_range(live)), kAlignmentBytes);
  os << "[v1] weight memory: " << weightBytesOf(graph) << "\n";
  os << "[v1] internal memory: " << plan.arenaBytes << "\n";
  if (level >= 2)
    printOperators(graph, os);
  if (level >= 3)
    printCounts(graph, os);
  if (level >= 4)
    printMemoryMap(live, plan, os);
}

} // namespace dlac
