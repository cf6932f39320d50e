// The dependency graph of one task.
#pragma once

#include "targets/nvdla/codegen/Commands.h"

namespace dlac::nvdla::backend {

/// The cubes that an operation reads, and then the one that it writes. Some may be unused.
SmallVector<DataCube *, 5> cubesOf(Operation &operation);
bool isInMemory(const DataCube &cube);
/// Whether the operation before it feeds it on the fly.
bool isFused(Operation &operation);

/// Adds the edges that keep the commands' order wherever it matters. With `overlaps`, it matters
/// only where they touch the same memory. All commands are hardware operations.
void linkOperations(MutableArrayRef<Command> commands, bool overlaps);

} // namespace dlac::nvdla::backend
