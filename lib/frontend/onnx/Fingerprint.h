#pragma once

#include "frontend/onnx/format/Model.h"

namespace dlac::importer {

/// Hashes a model's nodes, their attributes, its weights and the names of its tensors. Declared
/// shapes, the names of nodes, metadata, the order of lists and the way in which weights are stored
/// make no difference. Tables store it, so it must never change.
uint64_t hashModel(const OnnxModel &model);

} // namespace dlac::importer
