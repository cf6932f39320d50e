// A FlatBuffer's offsets point forwards, so the tables are built with empty blobs, and each blob's
// data is then streamed behind them. No weight is copied.
#include "loadable/Loadable.h"
#include "support/Math.h"

#include <Loadable_generated.h>

namespace dlac::nvdla {
namespace {

using flatbuffers::FlatBufferBuilder;

/// Lets a reader that maps the file use weights where they lie.
constexpr int64_t blobAlignment = 64;

template <class Entry, class Write>
auto writeList(FlatBufferBuilder &out, const std::vector<Entry> &list, Write write) {
  std::vector<std::invoke_result_t<Write, const Entry &, uint16_t>> offsets;
  for (size_t id = 0; id < list.size(); ++id)
    offsets.push_back(write(list[id], uint16_t(id)));
  return out.CreateVector(offsets);
}

wire::Version wireVersion(Version version) {
  return {version[0], version[1], version[2]};
}

auto writeTasks(FlatBufferBuilder &out, const Loadable &loadable) {
  return writeList(out, loadable.tasks, [&](const Task &t, uint16_t id) {
    return wire::CreateTaskDirect(out, id, uint32_t(t.processor), t.instance, &t.addresses,
                                  &t.eventsBefore, &t.eventsAfter);
  });
}

auto writeMemories(FlatBufferBuilder &out, const Loadable &loadable) {
  return writeList(out, loadable.memories, [&](const Memory &m, uint16_t id) {
    std::vector<flatbuffers::Offset<flatbuffers::String>> names;
    std::vector<uint64_t> offsets;
    for (const Memory::Content &content : m.contents) {
      names.push_back(out.CreateString(loadable.blobs[content.blob].name));
      offsets.push_back(content.offset);
    }
    return wire::CreateMemoryDirect(out, id, uint8_t(m.domain), m.flags, m.size, m.alignment,
                                    &names, &offsets, m.bindId, m.tensor);
  });
}

auto writeEmptyBlobs(FlatBufferBuilder &out, const Loadable &loadable) {
  const std::vector<uint8_t> noData;
  return writeList(out, loadable.blobs, [&](const Blob &b, uint16_t) {
    const wire::Version version = wireVersion(b.version);
    return wire::CreateBlobDirect(out, b.name.c_str(), b.data.size(), uint32_t(b.processor),
                                  uint32_t(b.role), &version, &noData);
  });
}

auto writeTensors(FlatBufferBuilder &out, const Loadable &loadable) {
  return writeList(out, loadable.tensors, [&](const TensorDescriptor &t, uint16_t id) {
    return wire::CreateTensor(out, out.CreateString(t.name), id, t.memory, t.size, t.offset,
                              uint8_t(t.order), uint8_t(t.type), uint8_t(t.category),
                              uint8_t(t.pixelFormat), t.pixelMapping, t.n, t.c, t.h, t.w,
                              t.elementStride, t.lineStride, t.surfaceStride, t.planeStride);
  });
}

void writeTables(FlatBufferBuilder &out, const Loadable &loadable) {
  const auto tasks = writeTasks(out, loadable);
  const auto memories = writeMemories(out, loadable);
  const auto addresses = writeList(out, loadable.addresses, [&](const Address &a, uint16_t id) {
    return wire::CreateAddress(out, id, a.memory, a.offset, a.size);
  });
  const auto events = writeList(out, loadable.events, [&](const TaskEvent &e, uint16_t id) {
    return wire::CreateEvent(out, id, e.type, e.target, e.value, e.action);
  });
  const auto blobs = writeEmptyBlobs(out, loadable);
  const auto tensors = writeTensors(out, loadable);
  const auto relocations = writeList(out, loadable.relocations, [&](const Relocation &r, uint16_t) {
    return wire::CreateRelocation(out, r.address, r.patchedMemory, r.offset, uint32_t(r.processor),
                                  uint32_t(r.role), r.kind);
  });
  const auto submits = writeList(out, loadable.submits, [&](const auto &taskIds, uint16_t id) {
    return wire::CreateSubmitDirect(out, id, &taskIds);
  });
  const wire::Version version = wireVersion(loadable.version);
  out.Finish(wire::CreateLoadable(out, &version, tasks, memories, addresses, events, blobs, tensors,
                                  relocations, submits));
}

/// Points each blob at its place behind the tables. Returns the position of each length prefix.
std::vector<int64_t> placeBlobs(FlatBufferBuilder &tables) {
  uint8_t *start = tables.GetBufferPointer();
  std::vector<int64_t> positions;
  int64_t end = tables.GetSize();
  for (const wire::Blob *blob : *wire::GetLoadable(start)->blobs()) {
    const int64_t dataStart = roundUp(end + sizeof(uint32_t), blobAlignment);
    positions.push_back(dataStart - sizeof(uint32_t));
    end = dataStart + blob->size();
    const int64_t field =
        reinterpret_cast<const flatbuffers::Table *>(blob)->GetAddressOf(wire::Blob::VT_DATA) -
        start;
    flatbuffers::WriteScalar(start + field, uint32_t(positions.back() - field));
  }
  if (end >= int64_t(FLATBUFFERS_MAX_BUFFER_SIZE))
    refuse("the loadable would have ", end, " bytes, and the format ends at 2 GiB");
  return positions;
}

} // namespace

void writeLoadable(const Loadable &loadable, llvm::raw_ostream &out) {
  verifyContainer(loadable);
  FlatBufferBuilder tables;
  writeTables(tables, loadable);
  const std::vector<int64_t> positions = placeBlobs(tables);

  int64_t written = 0;
  auto write = [&](const void *data, size_t size) {
    out.write(static_cast<const char *>(data), size);
    written += size;
  };
  write(tables.GetBufferPointer(), tables.GetSize());
  for (size_t i = 0; i < positions.size(); ++i) {
    out.write_zeros(positions[i] - written);
    written = positions[i];
    const ArrayRef<uint8_t> data = loadable.blobs[i].data.view();
    const auto length = uint32_t(data.size());
    write(&length, sizeof length);
    write(data.data(), data.size());
  }
}

std::vector<uint8_t> serializeLoadable(const Loadable &loadable) {
  std::string bytes;
  llvm::raw_string_ostream out(bytes);
  writeLoadable(loadable, out);
  return {bytes.begin(), bytes.end()};
}

} // namespace dlac::nvdla
