#pragma once

#include "support/Error.h"

namespace dlac {

/// Sixteen hex digits for what a model computes: its nodes, their attributes, its weights and the
/// names of its tensors. Declared shapes, the names of nodes, metadata, the order of lists and the
/// way in which weights are stored make no difference. Tables store it, so it must never change.
std::string modelFingerprint(StringRef path);

} // namespace dlac
