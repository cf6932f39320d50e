// Descriptors as trees of named values, which both printers walk. Private to lib/loadable.
#pragma once

#include "loadable/Loadable.h"

namespace dlac::nvdla {

struct FieldTree {
  enum class Kind { Number, Word, List, Record };

  StringRef name;
  Kind kind = Kind::Record;
  std::string value; ///< Of a number or a word.
  std::vector<FieldTree> children;

  bool operator==(const FieldTree &) const = default;
};

/// The operation and surface descriptors, without the entry in the dependency graph.
FieldTree fieldTree(Operation operation, DescriptorLayout layout);
FieldTree dependencyTree(Operation operation);
FieldTree fieldTree(EmuOp operation, DescriptorLayout layout);
FieldTree fieldTree(Lut lut);
FieldTree fieldTree(NetworkDescriptor network);

} // namespace dlac::nvdla
