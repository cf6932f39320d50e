// The loadable's few memories: the activation pool, all constants together, the SRAM, and one for
// each port. Each costs NVIDIA's runtime an open file. Only where its driver could not hold them so
// are the pool and the constants divided among more.
#pragma once

#include "loadable/Builder.h"
#include "targets/nvdla/ir/Numbers.h"
#include "targets/nvdla/schedule/Schedule.h"

#include <llvm/ADT/DenseMap.h>

#include <map>

namespace dlac::nvdla::backend {

/// Until tasks are formed, a cube's `address` is a memory's index here, and its `offset` counts
/// from the start of that memory.
class Memories {
public:
  static constexpr int16_t kPool = 0, kConstants = 1, kStaging = 2, kSram = 3;

  /// A memory's id in the loadable, and an offset in it.
  struct Place {
    uint16_t memory = 0;
    uint32_t offset = 0;
  };

  /// Refuses a number of ports that the driver cannot hold.
  Memories(const Network &network, const Schedule &schedule);

  /// A cube that has only its place and size. Equal constants are stored once.
  DataCube addConstant(Bytes bytes);
  /// Gives it its address.
  DataCube dataCubeOf(const Cube &inOwner);
  DataCube onTheFly(int64_t channels, int64_t height, int64_t width, Precision precision) const;

  int64_t constantBytes() const { return constantBytes_; }
  /// Adds the memories that are used, and leaves the driver room for so many operations.
  void addTo(LoadableBuilder &builder, int64_t operations);
  /// Afterwards, where an offset in the memory with this index has come to lie.
  Place placeOf(int16_t index, uint32_t offset) const;

private:
  /// Bytes of the memory with this index that must stay together.
  struct Block {
    int16_t index = 0;
    Span bytes;
    Place place;
  };

  std::vector<Block> smallestBlocks() const;
  void addInBins(LoadableBuilder &builder);
  DataCube startOf(Feature &owner);
  /// Sets the size from the other fields, and the strides that a single row or surface is free of.
  DataCube completed(DataCube cube, int64_t surfaces) const;

  const Network &network_;
  std::vector<std::pair<int64_t, Bytes>> constants_;
  std::map<uint64_t, size_t> constantsByHash_;
  int64_t constantBytes_ = 0, stagingBytes_ = 0, sramBytes_ = 0;
  /// In the order of their indices and offsets.
  std::vector<Block> blocks_;
  llvm::DenseMap<const Feature *, DataCube> constantFeatures_;
};

} // namespace dlac::nvdla::backend
