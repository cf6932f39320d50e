#include "partition/MixedTrace.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace dlac {

std::optional<LayerResult> MixedTrace::resultFor(const Value &value, bool isRounded) const {
  const auto device = deviceLayers.find(value.name), host = hostLayers.find(value.name);
  if (value.name.empty() || (device == deviceLayers.end() && host == hostLayers.end()))
    return std::nullopt;
  if (device == deviceLayers.end()) {
    LayerResult result = host->second;
    result.tolerance = std::max(result.tolerance, isRounded ? deviceTolerance : 0);
    return result;
  }
  // Of a subgraph's output, the host's copy is checked, which covers the conversion too.
  LayerResult result = device->second;
  if (host != hostLayers.end())
    result.tensor = host->second.tensor;
  return result;
}

void MixedTrace::replay(const Partition &partition,
                        llvm::function_ref<void(LayerResult)> onLayer) const {
  // Values with some of the device's rounding in them that no result has accounted for.
  llvm::DenseSet<const Value *> rounded;
  const auto replayNode = [&](const Node &node, bool isRounded) {
    for (const Value *value : node.outputs())
      if (std::optional<LayerResult> result = resultFor(*value, isRounded))
        onLayer(std::move(*result));
      else if (isRounded)
        rounded.insert(value);
  };
  for (const Stage &stage : partition.stages) {
    for (const Node *node : stage.cpuNodes)
      replayNode(*node, llvm::any_of(node->inputs(), [&](auto *x) { return rounded.contains(x); }));
    for (const Node *node : stage.subgraph.nodes)
      replayNode(*node, true);
  }
}

} // namespace dlac
