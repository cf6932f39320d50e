// Assembles a loadable in the form that NVIDIA's runtime expects. It keeps the container's books:
// ids, blob names, flags and the network descriptor. Layouts, tiling and the dependency graph are
// the caller's.
#pragma once

#include "loadable/Loadable.h"

namespace dlac::nvdla {

/// Links between operations are signed 16-bit indices.
inline constexpr size_t maxTaskOperations = 32767;

/// What a cube's `address` must be to name `addresses[i]` of its task.
constexpr int16_t taskAddress(size_t i) {
  return int16_t(i + 1);
}

class LoadableBuilder {
public:
  explicit LoadableBuilder(DescriptorLayout layout = DescriptorLayout::Y2019) : layout_(layout) {}

  /// These return a memory's id. Inputs and outputs are bound in the order of the calls, and take
  /// their size from the tensor.
  uint16_t addScratch(uint64_t sizeBytes, MemoryDomain domain = MemoryDomain::Dram);
  uint16_t addConstant(SharedBytes data);
  uint16_t addInput(TensorDescriptor tensor);
  uint16_t addOutput(TensorDescriptor tensor);

  /// Places `data` in a memory from `addScratch`, so that many blobs can share one memory.
  void setContents(uint16_t memory, uint64_t offset, SharedBytes data);

  /// Returns the id of an address that reaches from `offset` to the memory's end.
  uint16_t addAddress(uint16_t memory, uint64_t offset = 0);

  /// Tasks run in the order of the calls. `addresses` are ids from `addAddress`; see `taskAddress`.
  /// Each engine's queue starts at its first operation in `operations`.
  void addDlaTask(std::vector<Operation> operations, std::vector<Lut> luts,
                  ArrayRef<uint16_t> addresses);
  void addEmuTask(ArrayRef<EmuOp> operations, ArrayRef<uint16_t> addresses);

  Loadable finish() { return std::move(loadable_); }

private:
  uint16_t addBound(TensorDescriptor tensor, Memory::Flag direction, size_t bindId);
  void place(uint16_t memory, uint64_t offset, Blob blob);
  uint16_t addList(Processor processor, BlobRole role, const char *suffix,
                   std::vector<uint8_t> bytes);
  void submit(Processor processor, uint16_t network, ArrayRef<uint16_t> data,
              ArrayRef<uint16_t> lists);

  DescriptorLayout layout_;
  Loadable loadable_;
  size_t inputCount_ = 0, outputCount_ = 0;
};

} // namespace dlac::nvdla
