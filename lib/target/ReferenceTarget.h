#pragma once

#include "target/Target.h"

namespace dlac {

/// Evaluates the imported graph node by node, with no pass in between.
std::unique_ptr<Target> createReferenceTarget();

} // namespace dlac
