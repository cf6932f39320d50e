// A prototxt that was cut between two layers still parses. Only its caffemodel shows the loss.
#pragma once

#include "frontend/caffe/Model.h"

namespace dlac::importer::caffe {

/// Refuses a prototxt that ends inside the caffemodel's network. Gives a warning if it lacks only a
/// head with weights, which deploy files also drop on purpose.
std::optional<std::string> checkEnding(const Model &model);

} // namespace dlac::importer::caffe
