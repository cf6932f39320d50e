// The part of a prototxt that inference runs, with its inputs and outputs.
#pragma once

#include "frontend/caffe/format/Prototxt.h"
#include "frontend/common/Ports.h"

namespace dlac::importer::caffe {

struct NetInput {
  /// Each size that the file does not give is an open dimension, "NAME:AXIS".
  ModelPort port;
  /// The Input or data layer that gives it, or null for one of the net's own `input` fields.
  const Layer *source = nullptr;
};

/// It points into the prototxt.
struct Net {
  std::vector<NetInput> inputs;
  /// In order. Each bottom is an input, or the latest top of that name.
  std::vector<Layer> layers;
  /// The blobs that no layer reads, in the order in which they are written.
  std::vector<std::string> outputs;
};

/// Takes the layers of the TEST phase. Data layers become inputs, SoftmaxWithLoss gives its
/// probabilities, and other losses go, with all that only they need.
Net inferenceNet(const Prototxt &file);

} // namespace dlac::importer::caffe
