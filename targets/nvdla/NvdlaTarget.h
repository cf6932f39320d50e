// The back end that writes loadables for NVIDIA's NVDLA runtime. docs/nvdla.md describes it.
#pragma once

#include "target/Target.h"

namespace dlac {

std::unique_ptr<Target> createNvdlaTarget();

} // namespace dlac
