#include "frontend/common/DimChanges.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace dlac {
namespace {

using Shapes = std::map<std::string, std::vector<DeclaredDim>>;

class DimEditor {
public:
  explicit DimEditor(const DimChanges &changes) : changes_(changes) {}

  void edit(ModelPorts &ports) {
    editPorts(ports.inputs, changes_.inputShapes, "input");
    editPorts(ports.outputs, changes_.outputShapes, "output");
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
    if (given && port.labelling == Labelling::Columns)
      refuse("it is a sequence of maps, and only a tensor's shape can be set");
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

} // namespace

ModelPorts withChangedDims(ModelPorts ports, const DimChanges &changes) {
  DimEditor(changes).edit(ports);
  return ports;
}

} // namespace dlac
