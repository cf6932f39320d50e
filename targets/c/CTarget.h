// The back end that writes self-contained C. docs/c-target.md describes what it writes.
#pragma once

#include "target/Target.h"

namespace dlac {

std::unique_ptr<Target> createCTarget();

} // namespace dlac
