#include "loadable/Builder.h"

#include "loadable/Codec.h"

namespace dlac::nvdla {
namespace {

constexpr Version dlaVersion{0, 12, 3}, emuVersion{0, 0, 1};

template <class Entry>
uint16_t append(std::vector<Entry> &list, Entry entry, StringRef what) {
  if (list.size() == maxListEntries)
    refuse("a loadable can hold at most ", maxListEntries, " ", what);
  list.push_back(std::move(entry));
  return list.size() - 1;
}

} // namespace

uint16_t LoadableBuilder::addScratch(uint64_t sizeBytes, MemoryDomain domain) {
  return append(loadable_.memories, {.size = sizeBytes, .domain = domain}, "memories");
}

uint16_t LoadableBuilder::addConstant(SharedBytes data) {
  const uint16_t memory = addScratch(data.size());
  setContents(memory, 0, std::move(data));
  return memory;
}

uint16_t LoadableBuilder::addInput(TensorDescriptor tensor) {
  return addBound(std::move(tensor), Memory::Input, inputCount_++);
}

uint16_t LoadableBuilder::addOutput(TensorDescriptor tensor) {
  return addBound(std::move(tensor), Memory::Output, outputCount_++);
}

uint16_t LoadableBuilder::addBound(TensorDescriptor tensor, Memory::Flag direction, size_t bindId) {
  const uint16_t id = tensor.memory = addScratch(tensor.size);
  Memory &memory = loadable_.memories[id];
  memory.flags |= direction;
  memory.bindId = bindId;
  memory.tensor = append(loadable_.tensors, std::move(tensor), "tensors");
  return id;
}

void LoadableBuilder::setContents(uint16_t memory, uint64_t offset, SharedBytes data) {
  place(memory, offset, {text("data-", loadable_.blobs.size()), std::move(data)});
}

void LoadableBuilder::place(uint16_t memory, uint64_t offset, Blob blob) {
  loadable_.memories[memory].flags |= Memory::Set;
  loadable_.memories[memory].contents.push_back({loadable_.blobs.size(), offset});
  loadable_.blobs.push_back(std::move(blob));
}

uint16_t LoadableBuilder::addAddress(uint16_t memory, uint64_t offset) {
  const uint64_t size = loadable_.memories[memory].size;
  assert(offset <= size);
  return append(loadable_.addresses, {memory, offset, size - offset}, "addresses");
}

uint16_t LoadableBuilder::addList(Processor processor, BlobRole role, const char *suffix,
                                  std::vector<uint8_t> bytes) {
  const uint16_t memory = addScratch(bytes.size());
  place(memory, 0,
        {text("task-", loadable_.tasks.size(), "-", suffix), std::move(bytes), processor, role,
         processor == Processor::Dla ? dlaVersion : emuVersion});
  return addAddress(memory);
}

void LoadableBuilder::submit(Processor processor, uint16_t network, ArrayRef<uint16_t> data,
                             ArrayRef<uint16_t> lists) {
  Task task{.processor = processor, .addresses = {network}};
  task.addresses.insert(task.addresses.end(), data.begin(), data.end());
  task.addresses.insert(task.addresses.end(), lists.begin(), lists.end());
  loadable_.submits.push_back({append(loadable_.tasks, std::move(task), "tasks")});
}

void LoadableBuilder::addDlaTask(std::vector<Operation> operations, std::vector<Lut> luts,
                                 ArrayRef<uint16_t> addresses) {
  if (operations.empty() || operations.size() > maxTaskOperations)
    refuse("a task has ", operations.size(), " operations; it can have 1..", maxTaskOperations);
  NetworkDescriptor network;
  int16_t position = taskAddress(addresses.size());
  network.dependencyGraphIndex = position++;
  network.operationDescIndex = position++;
  network.surfaceDescIndex = position++;
  if (!luts.empty())
    network.lutDataIndex = position++;
  network.numAddresses = position;
  network.numOperations = operations.size();
  network.numLuts = luts.size();
  for (int i = int(operations.size()) - 1; i >= 0; --i)
    network.opHead[size_t(operations[i].engine())] = operations[i].index = int16_t(i);

  EncodedDlaProgram encoded = encode({network, std::move(operations), std::move(luts)}, layout_);
  auto add = [&](BlobRole role, const char *suffix, std::vector<uint8_t> &bytes) {
    return addList(Processor::Dla, role, suffix, std::move(bytes));
  };
  // The runtime restores the dependency counts between runs only in a blob named "dep_graph".
  std::vector<uint16_t> lists{add(BlobRole::Dependencies, "dep_graph", encoded.dependencies),
                              add(BlobRole::Operations, "op_list", encoded.operations),
                              add(BlobRole::Surfaces, "surf_list", encoded.surfaces)};
  if (!encoded.luts.empty())
    lists.push_back(add(BlobRole::Luts, "lut_list", encoded.luts));
  submit(Processor::Dla, add(BlobRole::Network, "addr0", encoded.network), addresses, lists);
}

void LoadableBuilder::addEmuTask(ArrayRef<EmuOp> operations, ArrayRef<uint16_t> addresses) {
  if (operations.size() > UINT16_MAX)
    refuse("a CPU task has ", operations.size(), " operations; it can have at most ", UINT16_MAX);
  const EmuNetworkDescriptor network{taskAddress(addresses.size()),
                                     taskAddress(addresses.size() + 1),
                                     uint16_t(operations.size())};
  EncodedEmuProgram encoded = encode(network, operations.vec(), layout_);
  auto add = [&](BlobRole role, const char *suffix, std::vector<uint8_t> &bytes) {
    return addList(Processor::Emu, role, suffix, std::move(bytes));
  };
  const uint16_t lists[] = {add(BlobRole::Operations, "op_list", encoded.operations),
                            add(BlobRole::Surfaces, "op_buf_list", encoded.buffers)};
  submit(Processor::Emu, add(BlobRole::Network, "addr0", encoded.network), addresses, lists);
}

} // namespace dlac::nvdla
