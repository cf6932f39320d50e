// Turns a network's layers into core operators.
#pragma once

#include "frontend/caffe/Model.h"

namespace dlac::importer::caffe {

/// A blob's last contents have its name. What a layer wrote before another ran in place on it is
/// called BLOB@LAYER.
void importNet(const Model &model, const ImportOptions &options, Graph &graph);

/// What a user should know of a model that imports. Refuses one whose prototxt was cut short.
std::vector<std::string> warningsOf(const Model &model);

} // namespace dlac::importer::caffe
