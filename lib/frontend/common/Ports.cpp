#include "frontend/common/Ports.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {

DeclaredDim declaredDim(int64_t size, StringRef name, StringRef port, size_t axis) {
  if (size >= 0)
    return {.size = size};
  // Exporters and hand edits write these for sizes that have nothing to do with each other.
  const bool isAnonymous = llvm::is_contained(ArrayRef<StringRef>{"", "?", "None", "-1"}, name);
  return {.name = isAnonymous ? text(port, ":", axis) : name.str()};
}

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const DeclaredDim &dim) {
  return dim.size >= 0 ? os << dim.size : os << dim.name;
}

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const ModelPort &port) {
  if (port.isOptional())
    os << "optional ";
  if (port.isSequence())
    os << "sequence of ";
  os << (port.element ? text(*port.element) : "?");
  return os << "[" << (port.shape ? joined(*port.shape, ",") : "...") << "]";
}

std::string describeLabels(const ModelPort &port) {
  constexpr size_t kMostShown = 12;
  if (port.labelling == Labelling::None)
    return {};
  const ArrayRef<std::string> shown = ArrayRef<std::string>(port.labels).take_front(kMostShown);
  return text(port.labelling == Labelling::Elements ? "indices of " : "columns for ",
              joined(llvm::map_range(shown, quoted)),
              shown.size() < port.labels.size()
                  ? text(" and ", port.labels.size() - shown.size(), " more")
                  : "");
}

} // namespace dlac
