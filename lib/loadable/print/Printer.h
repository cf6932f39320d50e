// Any loadable, whichever compiler wrote it, for people and for programs.
#pragma once

#include "loadable/Loadable.h"

#include <optional>

namespace dlac::nvdla {

/// Without a layout, these take the one that the file evidently uses, else 2019. They refuse a
/// task that cannot be decoded before they print anything.

/// Tensors, memories and operations. Fields that hold their neutral value are left out.
void printLoadable(const Loadable &loadable, llvm::raw_ostream &out,
                   std::optional<DescriptorLayout> layout = std::nullopt);

/// Every field, under the names of NVIDIA's firmware interface.
void printLoadableJson(const Loadable &loadable, llvm::raw_ostream &out,
                       std::optional<DescriptorLayout> layout = std::nullopt);

} // namespace dlac::nvdla
