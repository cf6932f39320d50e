#include "partition/MixedTrace.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace dlac {

MixedTrace::MixedTrace(const Partition &partition, double deviceTolerance)
    : partition_(partition), deviceTolerance_(deviceTolerance) {}

void MixedTrace::recordDevice(LayerResult layer) {
  deviceLayers_.try_emplace(layer.valueName, layer);
}

void MixedTrace::recordHost(LayerResult layer) {
  hostLayers_.try_emplace(layer.valueName, layer);
}

std::optional<LayerResult> MixedTrace::resultFor(const Value &value, bool isRounded) const {
  const auto device = deviceLayers_.find(value.name), host = hostLayers_.find(value.name);
  if (value.name.empty() || (device == deviceLayers_.end() && host == hostLayers_.end()))
    return std::nullopt;
  if (device == deviceLayers_.end()) {
    LayerResult result = host->second;
    result.tolerance = std::max(result.tolerance, isRounded ? deviceTolerance_ : 0);
    return result;
  }
  // Of a part's output, the host's copy is checked, which covers the conversion too.
  LayerResult result = device->second;
  if (host != hostLayers_.end())
    result.tensor = host->second.tensor;
  return result;
}

void MixedTrace::replay(llvm::function_ref<void(LayerResult)> onLayer) const {
  // Values with some of the device's rounding in them that no result has accounted for.
  llvm::DenseSet<const Value *> rounded;
  const auto replayNode = [&](const Node &node, bool isRounded) {
    for (const Value *value : node.outputs())
      if (std::optional<LayerResult> result = resultFor(*value, isRounded))
        onLayer(std::move(*result));
      else if (isRounded)
        rounded.insert(value);
  };
  for (const Stage &stage : partition_.stages) {
    for (const Node *node : stage.cpuNodes)
      replayNode(*node, llvm::any_of(node->inputs(), [&](auto *x) { return rounded.contains(x); }));
    for (const Node *node : stage.subgraph.nodes)
      replayNode(*node, true);
  }
}

} // namespace dlac
