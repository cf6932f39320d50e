#include "frontend/tflite/format/Fingerprint.h"

#include "frontend/tflite/format/Model.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/xxhash.h>

#include <map>

namespace dlac::importer::tflite {
namespace {

class Hasher {
public:
  explicit Hasher(const SourceFile &file) : bytes_(file.bytes()), model_(file) {}

  uint64_t hash() {
    for (const Subgraph &graph : model_.subgraphs()) {
      add(text(joined(graph.inputs), ";", joined(graph.outputs)));
      for (const TensorInfo &tensor : graph.tensors)
        addTensor(tensor);
      for (const Operator &op : graph.operators)
        addOperator(op);
    }
    return hash_;
  }

private:
  void add(StringRef part) { hash_ = llvm::xxHash64(text(hash_, " ", llvm::xxHash64(part))); }

  /// Many tables may share one buffer.
  void addShared(StringRef part) {
    const auto [entry, isNew] = shared_.try_emplace({part.data(), part.size()});
    if (isNew)
      entry->second = llvm::xxHash64(part);
    add(text(entry->second));
  }

  void addTensor(const TensorInfo &tensor) {
    add(text(tensor.name, ";", int(tensor.stored->element()), ";", joined(tensor.zeroPoints), ";",
             tensor.bytes.empty() ? "" : joined(tensor.sizes)));
    add({reinterpret_cast<const char *>(tensor.scales.data()),
         tensor.scales.size() * sizeof(float)});
    if (tensor.stored->external_buffer() != 0)
      add(llvm::toStringRef(model_.read(tensor).bytes()));
    addShared(tensor.bytes);
  }

  void addOperator(const Operator &op) {
    add(text(op.type, ";", joined(op.inputs), ";", joined(op.outputs)));
    addShared(op.customOptions);
    // The verifier has seen only the kinds of options that the schema has.
    const schema::Options kind = op.stored->options_type();
    if (!op.stored->options() || kind == schema::Options_NONE || !*schema::EnumNameOptions(kind))
      return;
    // A table starts with the offset of its layout, whose second number is the table's size.
    const auto *table = static_cast<const flatbuffers::Table *>(op.stored->options());
    const StringRef size = bytes_.substr(table->GetVTable() - bytes_.bytes_begin() + 2, 2);
    if (size.size() == 2)
      add(bytes_
              .substr(reinterpret_cast<const char *>(table) - bytes_.data(),
                      llvm::support::endian::read16le(size.data()))
              .substr(sizeof(flatbuffers::soffset_t)));
  }

  StringRef bytes_;
  Model model_;
  std::map<std::pair<const char *, size_t>, uint64_t> shared_;
  uint64_t hash_ = 0;
};

} // namespace

uint64_t fingerprintOf(const SourceFile &file) {
  return Hasher(file).hash();
}

} // namespace dlac::importer::tflite
