#include "frontend/common/Ports.h"

namespace dlac {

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

} // namespace dlac
