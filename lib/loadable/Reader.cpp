#include "loadable/Loadable.h"
#include "support/system/Files.h"

#include <Loadable_generated.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

namespace dlac::nvdla {
namespace {

using flatbuffers::Verifier;

constexpr size_t maxNameBytes = 4096;

std::string readName(const flatbuffers::String *name) {
  if (name && name->size() > maxNameBytes)
    refuse("a name has ", name->size(), " bytes; the limit is ", maxNameBytes);
  return name ? name->str() : "";
}

std::vector<uint16_t> readIds(const flatbuffers::Vector<uint16_t> *ids) {
  if (!ids)
    return {};
  return {ids->begin(), ids->end()};
}

template <class Entry, class Read>
auto readList(const flatbuffers::Vector<flatbuffers::Offset<Entry>> *list, Read read) {
  std::vector<std::invoke_result_t<Read, const Entry &>> result;
  if (list)
    for (const Entry *entry : *list)
      result.push_back(read(*entry));
  return result;
}

Version readVersion(const wire::Version *version) {
  return version ? Version{version->first(), version->second(), version->third()} : Version{};
}

Blob readBlob(const wire::Blob &blob, const SharedBytes &file) {
  std::string name = readName(blob.name());
  ArrayRef<uint8_t> data;
  if (blob.data())
    data = {blob.data()->data(), blob.data()->size()};
  if (blob.size() > data.size())
    refuse("blob ", quoted(name), " claims ", blob.size(), " bytes but holds ", data.size());
  return {std::move(name), file.share(data.take_front(blob.size())), Processor(blob.processor()),
          BlobRole(blob.role()), readVersion(blob.version())};
}

Memory readMemory(const wire::Memory &memory, const llvm::StringMap<size_t> &blobsByName) {
  Memory result{.size = memory.size(),
                .flags = memory.flags(),
                .alignment = memory.alignment(),
                .domain = MemoryDomain(memory.domain()),
                .bindId = memory.bind_id(),
                .tensor = memory.tensor()};
  // The runtime ignores the contents of other memories, and some files put rubbish there.
  if (!(memory.flags() & Memory::Set))
    return result;
  const size_t count = memory.blob_names() ? memory.blob_names()->size() : 0;
  if (count != (memory.blob_offsets() ? memory.blob_offsets()->size() : 0))
    refuse("memory ", memory.id(), " does not have one offset for each of its contents");
  for (size_t i = 0; i < count; ++i) {
    const std::string name = readName(memory.blob_names()->Get(i));
    const auto blob = blobsByName.find(name);
    if (blob == blobsByName.end())
      refuse("memory ", memory.id(), " holds blob ", quoted(name), ", which is missing");
    // It may be misaligned.
    uint64_t offset = 0;
    std::memcpy(&offset, memory.blob_offsets()->Data() + i * sizeof offset, sizeof offset);
    result.contents.push_back({blob->second, offset});
  }
  return result;
}

Task readTask(const wire::Task &task) {
  return {Processor(task.processor()), task.instance(), readIds(task.addresses()),
          readIds(task.events_before()), readIds(task.events_after())};
}

TensorDescriptor readTensor(const wire::Tensor &t) {
  return {readName(t.name()),
          t.memory(),
          t.size(),
          t.offset(),
          TensorOrder(t.order()),
          TensorType(t.type()),
          TensorCategory(t.category()),
          PixelFormat(t.pixel_format()),
          t.pixel_mapping(),
          t.n(),
          t.c(),
          t.h(),
          t.w(),
          t.element_stride(),
          t.line_stride(),
          t.surface_stride(),
          t.plane_stride()};
}

Loadable readRoot(const wire::Loadable &root, const SharedBytes &file) {
  Loadable loadable;
  loadable.version = readVersion(root.version());
  loadable.blobs = readList(root.blobs(), [&](const wire::Blob &b) { return readBlob(b, file); });
  llvm::StringMap<size_t> blobsByName;
  for (size_t i = 0; i < loadable.blobs.size(); ++i)
    blobsByName[loadable.blobs[i].name] = i;
  loadable.memories =
      readList(root.memories(), [&](const wire::Memory &m) { return readMemory(m, blobsByName); });
  loadable.tasks = readList(root.tasks(), readTask);
  loadable.tensors = readList(root.tensors(), readTensor);
  loadable.addresses = readList(root.addresses(), [](const wire::Address &a) {
    return Address{a.memory(), a.offset(), a.size()};
  });
  loadable.submits =
      readList(root.submits(), [](const wire::Submit &s) { return readIds(s.tasks()); });
  loadable.events = readList(root.events(), [](const wire::Event &e) {
    return TaskEvent{e.type(), e.action(), e.target(), e.value()};
  });
  loadable.relocations = readList(root.relocations(), [](const wire::Relocation &r) {
    return Relocation{r.address(),        r.patched_memory(),
                      r.offset(),         Processor(r.processor()),
                      BlobRole(r.role()), r.kind()};
  });
  return loadable;
}

/// A table's field that holds a vector or a string.
struct VectorField {
  flatbuffers::voffset_t slot;
  size_t elementBytes;
  bool holdsStrings = false;
};

/// Checks what the generated verifier cannot: that every vector is aligned although 64-bit fields
/// need not be, and that entries, which may share their vectors, do not stand for gigabytes.
class VectorVerifier {
public:
  explicit VectorVerifier(ArrayRef<uint8_t> file)
      : file_(file), verifier_(file.data(), file.size(), Verifier::Options()) {}

  /// The root's list in `slot`, whose entries have these fields.
  bool verifyList(flatbuffers::voffset_t slot, ArrayRef<VectorField> fields) {
    if (!verifier_.VerifyOffset(0))
      return false;
    const Table &root = *flatbuffers::GetRoot<Table>(file_.data());
    if (!verifyTable(root, VectorField{slot, sizeof(flatbuffers::uoffset_t)}))
      return false;
    const auto *list = root.GetPointer<const OffsetVector<Table> *>(slot);
    return !list || std::all_of(list->begin(), list->end(),
                                [&](const Table *entry) { return verifyTable(*entry, fields); });
  }

private:
  template <class T>
  using OffsetVector = flatbuffers::Vector<flatbuffers::Offset<T>>;
  using Table = flatbuffers::Table;

  bool verifyTable(const Table &table, ArrayRef<VectorField> fields) {
    return table.VerifyTableStart(verifier_) &&
           llvm::all_of(fields, [&](VectorField field) { return verifyField(table, field); }) &&
           verifier_.EndTable();
  }

  bool verifyField(const Table &table, VectorField field) {
    if (!table.VerifyOffset(verifier_, field.slot))
      return false;
    const auto *vector = table.GetPointer<const uint8_t *>(field.slot);
    if (!vector)
      return true;
    if (!verifier_.VerifyVectorOrString(vector, field.elementBytes))
      return false;
    heldBytes_ += flatbuffers::ReadScalar<flatbuffers::uoffset_t>(vector) * field.elementBytes;
    return heldBytes_ <= mostSharing * file_.size() &&
           (!field.holdsStrings ||
            verifier_.VerifyVectorOfStrings(
                reinterpret_cast<const OffsetVector<flatbuffers::String> *>(vector)));
  }

  static constexpr size_t mostSharing = 4;

  ArrayRef<uint8_t> file_;
  Verifier verifier_;
  size_t heldBytes_ = 0;
};

bool hasSoundVectors(ArrayRef<uint8_t> file) {
  using Root = wire::Loadable;
  VectorVerifier verifier(file);
  return verifier.verifyList(Root::VT_TASKS, {{wire::Task::VT_ADDRESSES, 2},
                                              {wire::Task::VT_EVENTS_BEFORE, 2},
                                              {wire::Task::VT_EVENTS_AFTER, 2}}) &&
         verifier.verifyList(Root::VT_MEMORIES, {{wire::Memory::VT_BLOB_NAMES, 4, true},
                                                 {wire::Memory::VT_BLOB_OFFSETS, 8}}) &&
         verifier.verifyList(Root::VT_BLOBS,
                             {{wire::Blob::VT_NAME, 1}, {wire::Blob::VT_DATA, 1}}) &&
         verifier.verifyList(Root::VT_TENSORS, VectorField{wire::Tensor::VT_NAME, 1}) &&
         verifier.verifyList(Root::VT_SUBMITS, VectorField{wire::Submit::VT_TASKS, 2}) &&
         verifier.verifyList(Root::VT_ADDRESSES, {}) && verifier.verifyList(Root::VT_EVENTS, {}) &&
         verifier.verifyList(Root::VT_RELOCATIONS, {});
}

bool isWellFormed(ArrayRef<uint8_t> file) {
  if (file.size() < 2 * sizeof(uint32_t) || file.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !hasSoundVectors(file))
    return false;
  // The FlatBuffers that wrote NVIDIA's regression files misaligned their 64-bit fields.
  Verifier::Options options;
  options.check_alignment = false;
  Verifier verifier(file.data(), file.size(), options);
  return wire::VerifyLoadableBuffer(verifier);
}

} // namespace

Loadable parseLoadable(const SharedBytes &bytes, StringRef name) {
  return withContext(name, [&] {
    if (!isWellFormed(bytes.view()))
      refuse("not an NVDLA loadable, or a truncated or damaged one");
    Loadable loadable = readRoot(*wire::GetLoadable(bytes.view().data()), bytes);
    verifyContainer(loadable);
    return loadable;
  });
}

Loadable readLoadable(StringRef path) {
  const MappedFile file = mapFile(path);
  return parseLoadable({file.bytes, file.owner}, path);
}

} // namespace dlac::nvdla
