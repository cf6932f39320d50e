#include "frontend/onnx/SetDims.h"

#include "frontend/onnx/format/ModelWriter.h"
#include "frontend/onnx/graph/Inputs.h"
#include "support/system/OutputFile.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <set>

namespace dlac {
namespace {

using namespace importer;
using Shapes = std::map<std::string, std::vector<DeclaredDim>>;
using Warnings = std::vector<std::string>;

class DimEditor {
public:
  explicit DimEditor(const DimChanges &changes) : changes_(changes) {}

  void edit(OnnxGraph &graph) {
    editPorts(graph.inputs, changes_.inputShapes, "input");
    editPorts(graph.outputs, changes_.outputShapes, "output");
    for (const auto &[name, dim] : changes_.dims)
      if (!names_.contains(name) && !axes_.contains(name))
        refuse("no input or output has the dimension ", quoted(name), "; the names are ",
               names_.empty() ? "none" : joined(llvm::map_range(names_, quoted)),
               ", and PORT:AXIS names any axis");
  }

private:
  void editPorts(MutableArrayRef<ModelPort> ports, const Shapes &shapes, StringRef kind) {
    const auto names = llvm::map_range(ports, [](const ModelPort &port) { return port.name; });
    for (const auto &[name, shape] : shapes)
      if (!llvm::is_contained(names, name))
        refuse("the model has no ", kind, " ", quoted(name), "; it has ",
               joined(llvm::map_range(names, quoted)));
    for (ModelPort &port : ports) {
      const auto given = shapes.find(port.name);
      withContext(text(kind, " ", quoted(port.name)),
                  [&] { editPort(port, given == shapes.end() ? nullptr : &given->second); });
    }
  }

  void editPort(ModelPort &port, const std::vector<DeclaredDim> *given) {
    if (given && port.kind != PortKind::Tensor)
      refuse("it is ", port, ", and only a tensor's shape can be set");
    if (given && port.shape && given->size() != port.shape->size())
      refuse("it is ", port, ", of rank ", port.shape->size(), ", but the new shape has rank ",
             given->size());
    if (given && !port.shape)
      port.shape = *given;
    for (size_t axis = 0; port.shape && port.kind == PortKind::Tensor && axis < port.shape->size();
         ++axis)
      editDim((*port.shape)[axis], text(port.name, ":", axis), given ? &(*given)[axis] : nullptr);
  }

  void editDim(DeclaredDim &dim, const std::string &place, const DeclaredDim *wanted) {
    const std::string name = dim.size < 0 ? dim.name : place;
    (dim.size < 0 ? names_ : axes_).insert(name);
    axes_.insert(place);
    for (const std::string &key : {name, place})
      if (const auto change = changes_.dims.find(key); change != changes_.dims.end())
        wanted = &agreed(place, wanted, change->second);
    if (!wanted)
      return;
    if (wanted->size >= 0)
      agreed(name, &sizes_.emplace(name, *wanted).first->second, *wanted);
    dim = *wanted;
  }

  static const DeclaredDim &agreed(StringRef name, const DeclaredDim *first,
                                   const DeclaredDim &second) {
    if (first && *first != second)
      refuse("the changes contradict each other: ", quoted(name), " would be both ", *first,
             " and ", second);
    return second;
  }

  const DimChanges &changes_;
  std::set<std::string> names_;
  std::set<std::string> axes_;
  /// The size that each old name has been given.
  std::map<std::string, DeclaredDim> sizes_;
};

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

Warnings setDims(StringRef path, const DimChanges &changes, StringRef outputPath,
                 const ImportOptions &options) {
  OnnxModel model = readModel(path);
  const ModelPorts original{model.graph.inputs, model.graph.outputs};
  Warnings warnings;
  withContext(path, [&] {
    DimEditor(changes).edit(model.graph);
    warnOfPinnedSizes(model, findLostSizes(original.inputs, model.graph.inputs), warnings);
    if (warnings.empty())
      checkAgainstGraph(model, original, options);
  });
  warnOfExternalData(model, outputPath, warnings);
  OutputFiles files;
  writeWithNewShapes(model, original, files.open(outputPath));
  files.commit();
  return warnings;
}

} // namespace dlac
