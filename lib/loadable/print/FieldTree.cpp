#include "loadable/print/FieldTree.h"

#include "loadable/Fields.h"

#include <llvm/Support/Format.h>

#include <cmath>

namespace dlac::nvdla {
namespace {

using Kind = FieldTree::Kind;

/// A visitor of fields that appends each to a tree.
struct Collector {
  DescriptorLayout layout = DescriptorLayout::Y2019;
  FieldTree tree;

  template <class T>
  void operator()(const char *key, T &value) {
    if constexpr (std::is_enum_v<T>) {
      const StringRef word = name(value);
      add(key, Kind::Word, word == "?" ? text("invalid_", uint32_t(value)) : word.str());
    } else if constexpr (std::is_floating_point_v<T>) {
      add(key, std::isfinite(value) ? Kind::Number : Kind::Word, text(llvm::format("%.9g", value)));
    } else if constexpr (std::is_integral_v<T>) {
      add(key, Kind::Number, text(value));
    } else {
      Collector inner{layout, {key}};
      inner.visitParts(value);
      tree.children.push_back(std::move(inner.tree));
    }
  }

  void skip(size_t) {}

  void add(StringRef key, Kind kind, std::string value) {
    tree.children.push_back({key, kind, std::move(value)});
  }

  void visitParts(auto &record) { fields(*this, record); }

  template <class T, size_t Size>
  void visitParts(std::array<T, Size> &list) {
    tree.kind = Kind::List;
    for (T &element : list)
      (*this)("", element);
  }
};

FieldTree recordTree(auto &record) {
  Collector collector;
  fields(collector, record);
  return collector.tree;
}

} // namespace

FieldTree fieldTree(Operation operation, DescriptorLayout layout) {
  Collector collector{layout};
  std::visit(
      [&](auto &op) {
        // BDMA's operation descriptor only repeats a field of its surface descriptor.
        if (operation.engine() != Engine::Bdma)
          operationFields(collector, op);
        surfaceFields(collector, op);
      },
      operation.op);
  return collector.tree;
}

FieldTree dependencyTree(Operation operation) {
  Collector collector;
  Engine engine = operation.engine();
  dependencyFields(collector, operation, engine);
  return collector.tree;
}

FieldTree fieldTree(EmuOp operation, DescriptorLayout layout) {
  Collector collector{layout};
  operationFields(collector, operation);
  collector("src_data", operation.src);
  collector("dst_data", operation.dst);
  return collector.tree;
}

FieldTree fieldTree(Lut lut) {
  return recordTree(lut);
}
FieldTree fieldTree(NetworkDescriptor network) {
  return recordTree(network);
}

} // namespace dlac::nvdla
