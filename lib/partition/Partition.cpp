// Three things send a node to the CPU, in this order: a constraint of the device, the cost of
// converting its tensors, and the cost of the trip that its subgraph would make.
#include "partition/Partition.h"

#include "analysis/OperationCounts.h"
#include "partition/MinimumCut.h"
#include "target/Support.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Support/Format.h>

#include <cmath>

namespace dlac {
namespace {

/// Picoseconds, up to a time so long that no choice depends on more.
int64_t weightOf(double seconds) {
  return std::llround(std::min(seconds, 100.0) * 1e12);
}

std::string microseconds(double seconds) {
  return text(llvm::format("%.1f us", seconds * 1e6));
}

bool hasStaticSizes(const Node &node) {
  const auto isStatic = [](const Value *value) { return !value || value->type().isStatic(); };
  bool hasStaticAttributes = true;
  node.op().withDims([&](Dim size) {
    hasStaticAttributes &= size.isStatic();
    return size;
  });
  return hasStaticAttributes && llvm::all_of(node.inputs(), isStatic) &&
         llvm::all_of(node.outputs(), isStatic);
}

void findPorts(Subgraph &subgraph) {
  const llvm::DenseSet<const Node *> members(subgraph.nodes.begin(), subgraph.nodes.end());
  const auto isMember = [&](const Node *node) { return members.contains(node); };
  llvm::SetVector<const Value *> inputs;
  for (const Node *node : subgraph.nodes) {
    for (const Value *input : node->inputs())
      if (input && !isWeight(*input) && !isMember(input->producer()))
        inputs.insert(input);
    for (const Value *result : node->outputs())
      if (result->isGraphOutput() || !llvm::all_of(result->users(), isMember))
        subgraph.outputs.push_back(result);
  }
  subgraph.inputs.assign(inputs.begin(), inputs.end());
}

class Partitioner {
public:
  Partitioner(const Graph &graph, const AcceleratorCosts &costs) : graph_(graph), costs_(costs) {
    for (const Node &node : graph.nodes())
      if (!isWeight(*node.output()))
        nodes_.push_back(&node);
  }

  Partition run(ArrayRef<OperatorSupport> operators) {
    applyConstraints(operators);
    rejectPorts();
    // A model that the device can run whole is left whole, as it is without a fallback.
    const bool isMixed = !result_.reasons.empty();
    if (isMixed) {
      chooseAnchor();
      weighConversions();
    }
    do {
      rejectPorts();
      formStages();
    } while (isMixed && dropWorstSubgraph());
    return std::move(result_);
  }

private:
  bool isOnDevice(const Node *node) const { return node && !result_.reasons.count(node); }

  void applyConstraints(ArrayRef<OperatorSupport> operators) {
    for (const Node *node : nodes_) {
      std::vector<std::string> reasons = {"its sizes are not known until the model runs"};
      if (hasStaticSizes(*node))
        reasons = reasonsAgainst(*node, operators);
      if (!reasons.empty())
        result_.reasons[node] = std::move(reasons);
    }
  }

  /// In order, since a node that moves to the CPU makes an input of its result.
  void rejectInputs() {
    for (const Node *node : nodes_)
      for (const Value *input : node->inputs())
        if (costs_.inputViolation && isOnDevice(node) && input && !isWeight(*input) &&
            !isOnDevice(input->producer()))
          if (std::string violation = costs_.inputViolation(*input, *node); !violation.empty())
            result_.reasons[node] = {std::move(violation)};
  }

  std::string outputViolation(const Value &value) const {
    return costs_.outputViolation && value.producer() ? costs_.outputViolation(value) : "";
  }

  /// In reverse order, since a node that moves to the CPU makes outputs of its operands.
  void rejectOutputs() {
    for (const Node *node : llvm::reverse(nodes_))
      for (const Value *result : node->outputs())
        if (isOnDevice(node) &&
            !llvm::all_of(result->users(), [&](const Node *user) { return isOnDevice(user); }))
          if (std::string violation = outputViolation(*result); !violation.empty())
            result_.reasons[node] = {std::move(violation)};
  }

  void rejectPorts() {
    for (size_t before = SIZE_MAX; before != result_.reasons.size();) {
      before = result_.reasons.size();
      rejectInputs();
      rejectOutputs();
    }
  }

  /// Who names a device wants it used, however small the model. So the most MACs stay.
  void chooseAnchor() {
    double most = 0;
    for (const Node *node : nodes_)
      if (isOnDevice(node) && multiplyAdds(*node) > most) {
        most = multiplyAdds(*node);
        anchor_ = node;
      }
  }

  double conversionSeconds(const Value &value) const {
    return costs_.secondsPerElement * double(value.type().elementCount().most());
  }

  /// The source's side of the cut is the CPU.
  void weighConversions() {
    MinimumCut cut;
    llvm::DenseMap<const Node *, size_t> vertices;
    static_assert(MinimumCut::kSource == 0, "lookup() gives 0 for the nodes that have no vertex");
    for (const Node *node :
         llvm::make_filter_range(nodes_, [&](auto n) { return isOnDevice(n); })) {
      const size_t vertex = vertices[node] = node == anchor_ ? MinimumCut::kSink : cut.addVertex();
      if (const double saved = cpuSeconds(*node) - costs_.nodeSeconds(*node); saved > 0)
        cut.addEdge(vertex, MinimumCut::kSink, weightOf(saved));
      else
        cut.addEdge(MinimumCut::kSource, vertex, weightOf(-saved));
    }
    // A value is converted once if its producer and its users are not all on one side.
    const auto addValue = [&](const Value *value) {
      const size_t in = cut.addVertex(), out = cut.addVertex();
      cut.addEdge(in, out,
                  weightOf(outputViolation(*value).empty() ? conversionSeconds(*value) : INFINITY));
      SmallVector<const Node *> ends(value->users().begin(), value->users().end());
      ends.push_back(value->producer());
      if (value->isGraphOutput())
        ends.push_back(nullptr);
      for (const Node *end : ends) {
        cut.addEdge(vertices.lookup(end), in, MinimumCut::kUncut);
        cut.addEdge(out, vertices.lookup(end), MinimumCut::kUncut);
      }
    };
    llvm::for_each(graph_.inputs(), addValue);
    for (const Node *node : nodes_)
      llvm::for_each(node->outputs(), addValue);

    const std::vector<bool> staysOnDevice = cut.solve();
    for (const auto &[node, vertex] : vertices)
      if (!staysOnDevice[vertex])
        result_.reasons[node] = {
            "the device could run it, but converting its tensors would cost more than it saves"};
  }

  /// Each node runs as early as it can, which takes the fewest trips.
  void formStages() {
    std::vector<Stage> &stages = result_.stages = {Stage()};
    llvm::DenseMap<const Node *, size_t> stageOf;
    size_t stageOfSizes = 0;
    for (const Node *node : nodes_) {
      size_t stage = 0;
      for (const Value *input : node->inputs())
        if (const Node *producer = input && !isWeight(*input) ? input->producer() : nullptr)
          stage = std::max(stage, stageOf[producer] + (isOnDevice(producer) && !isOnDevice(node)));
      // A size that one node finds may be used by a later one that reads none of its results.
      if (!hasStaticSizes(*node) || !node->regions().empty())
        stage = stageOfSizes = std::max(stage, stageOfSizes);
      stageOf[node] = stage;
      stages.resize(std::max(stages.size(), stage + 1 + isOnDevice(node)));
      (isOnDevice(node) ? stages[stage].subgraph.nodes : stages[stage].cpuNodes).push_back(node);
    }
    for (Stage &stage : stages)
      findPorts(stage.subgraph);
  }

  struct Balance {
    double savedSeconds = 0, tripSeconds = 0;

    double lossSeconds() const { return tripSeconds - savedSeconds; }
  };

  Balance balanceOf(const Subgraph &subgraph) const {
    Balance balance{0, costs_.tripSeconds};
    for (const Node *node : subgraph.nodes)
      balance.savedSeconds += cpuSeconds(*node) - costs_.nodeSeconds(*node);
    for (const Value *port : llvm::concat<const Value *const>(subgraph.inputs, subgraph.outputs))
      balance.tripSeconds += conversionSeconds(*port);
    return balance;
  }

  /// One at a time, because the subgraphs that are left may then join.
  bool dropWorstSubgraph() {
    const Subgraph *worst = nullptr;
    Balance worstBalance;
    for (const Stage &stage : ArrayRef<Stage>(result_.stages).drop_back())
      if (const Balance balance = balanceOf(stage.subgraph);
          balance.lossSeconds() > worstBalance.lossSeconds() &&
          !llvm::is_contained(stage.subgraph.nodes, anchor_)) {
        worst = &stage.subgraph;
        worstBalance = balance;
      }
    if (!worst)
      return false;
    for (const Node *node : worst->nodes)
      result_.reasons[node] = {text("the device could run it, but its part would save ",
                                    microseconds(worstBalance.savedSeconds), " for a trip of ",
                                    microseconds(worstBalance.tripSeconds))};
    return true;
  }

  const Graph &graph_;
  const AcceleratorCosts &costs_;
  std::vector<const Node *> nodes_;
  const Node *anchor_ = nullptr;
  Partition result_;
};

} // namespace

bool isWeight(const Value &value) {
  return value.constant() ||
         (value.producedBy<DequantizeOp>() &&
          llvm::all_of(value.producer()->inputs(), std::mem_fn(&Value::constant)));
}

Partition partitionGraph(const Graph &graph, ArrayRef<OperatorSupport> operators,
                         const AcceleratorCosts &costs) {
  return Partitioner(graph, costs).run(operators);
}

} // namespace dlac
