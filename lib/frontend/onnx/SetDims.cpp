#include "frontend/onnx/SetDims.h"

#include "frontend/common/Inputs.h"
#include "frontend/onnx/Import.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <set>

namespace dlac::importer {
namespace {

using Warnings = std::vector<std::string>;

/// A fixed size that an input had and has no more.
struct LostSize {
  size_t axis;
  int64_t size;
};

std::vector<LostSize> findLostSizes(ArrayRef<ModelPort> before, ArrayRef<ModelPort> after) {
  std::vector<LostSize> lost;
  for (const auto &[old, port] : llvm::zip(before, after))
    for (size_t axis = 0; old.shape && axis < old.shape->size(); ++axis)
      if (const DeclaredDim &dim = (*old.shape)[axis]; dim.size >= 0 && dim != (*port.shape)[axis])
        lost.push_back({axis, dim.size});
  return lost;
}

/// The first size of a Reshape is taken to be the batch. Any other size may have been multiplied
/// into any entry, so only a target that leaves something open is free of it.
bool pins(ArrayRef<int64_t> target, LostSize lost) {
  if (target.empty())
    return false;
  const auto isOpen = [](int64_t size) { return size <= 0; };
  if (lost.axis == 0)
    return target[0] == lost.size || llvm::none_of(target, isOpen);
  return llvm::is_contained(target.drop_front(), lost.size) ||
         llvm::none_of(target.drop_front(), isOpen);
}

void warnOfPinnedSizes(const OnnxModel &model, ArrayRef<LostSize> lostSizes, Warnings &warnings) {
  std::map<StringRef, StoredTensor> constants = model.graph.initializers;
  std::set<StringRef> varying;
  for (const ModelPort &input : model.graph.inputs)
    varying.insert(input.name);
  for (const OnnxNode &node : model.graph.nodes) {
    if (node.opType == "Constant" && node.outputs.size() == 1 && node.attributes.size() == 1 &&
        node.attributes[0].kind == Attribute::Kind::Tensor)
      constants[node.outputs[0]] = node.attributes[0].tensor;
    if (llvm::none_of(node.inputs, [&](StringRef name) { return varying.contains(name); }))
      continue;
    varying.insert(node.outputs.begin(), node.outputs.end());
    if (node.opType != "Reshape" || node.inputs.size() != 2 || !constants.contains(node.inputs[1]))
      continue;
    const Ints target = constants.at(node.inputs[1]).read(model.file).integers();
    const auto *lost = llvm::find_if(lostSizes, [&](LostSize size) { return pins(target, size); });
    if (lost != lostSizes.end())
      warnings.push_back(text(node.describe(), " has the constant shape [", joined(target, ","),
                              "], which pins the old size ", lost->size));
  }
}

/// The ports with every size fixed, from `other` where they leave one open; none if both do.
std::optional<std::vector<ModelPort>> withFixedSizes(std::vector<ModelPort> ports,
                                                     ArrayRef<ModelPort> other) {
  for (auto [port, fallback] : llvm::zip(ports, other)) {
    if (!port.shape || !fallback.shape)
      return {};
    for (auto [dim, known] : llvm::zip(*port.shape, *fallback.shape))
      if (dim.size < 0 && (dim = known).size < 0)
        return {};
  }
  return ports;
}

/// Refuses fixed sizes that the graph does not take or give. It can tell only where the model
/// imports as it was.
void checkAgainstGraph(OnnxModel &model, const ModelPorts &original, const ImportOptions &options) {
  const std::vector<ModelPort> inputs = model.graph.inputs;
  const auto fixedBefore = withFixedSizes(original.inputs, inputs);
  if (!fixedBefore || !withFixedSizes(inputs, inputs))
    return;
  const auto importWith = [&](const std::vector<ModelPort> &ports, Graph &graph) {
    const auto restore = llvm::make_scope_exit([&] { model.graph.inputs = inputs; });
    model.graph.inputs = ports;
    return importBody(model, options, graph);
  };
  try {
    Graph before;
    importWith(*fixedBefore, before);
  } catch (const Error &) {
    return;
  }
  Graph after;
  const Items results =
      withContext("the new shapes contradict the graph", [&] { return importWith(inputs, after); });
  for (const auto &[port, old, result] : llvm::zip(model.graph.outputs, original.outputs, results))
    if (port.shape != old.shape && result.kind == Item::Kind::Tensor &&
        !mayMatch(port, result.tensor().value->shape()))
      refuse("the new shape ", port, " of output ", quoted(port.name),
             " contradicts the graph, which gives ", result.tensor().value->type());
}

void warnOfExternalData(const OnnxModel &model, StringRef outputPath, Warnings &warnings) {
  const auto folderOf = [](StringRef path) {
    return joinPath(llvm::sys::path::parent_path(path), ".");
  };
  if (!llvm::sys::fs::equivalent(folderOf(model.file.path()), folderOf(outputPath)) &&
      llvm::any_of(model.graph.initializers, [](auto &entry) { return entry.second.isExternal(); }))
    warnings.push_back(text("the weights are in external files; copy them beside ", outputPath));
}

} // namespace

Warnings changeDims(OnnxModel &model, const DimChanges &changes, const ImportOptions &options,
                    StringRef outputPath) {
  const ModelPorts original = model.ports();
  ModelPorts changed = withChangedDims(original, changes);
  model.graph.inputs = std::move(changed.inputs);
  model.graph.outputs = std::move(changed.outputs);
  Warnings warnings;
  warnOfPinnedSizes(model, findLostSizes(original.inputs, model.graph.inputs), warnings);
  if (warnings.empty())
    checkAgainstGraph(model, original, options);
  warnOfExternalData(model, outputPath, warnings);
  return warnings;
}

} // namespace dlac::importer
