// Caffe's syntax of 2013, V0, in which all of a layer's settings stand in one nested `layer`.
#pragma once

#include "frontend/caffe/format/Prototxt.h"

namespace dlac::importer::caffe {

/// Copies the nested settings to where V1 has them, and returns the layer's type.
std::string upgradeV0Layer(google::protobuf::Message &layer);

/// V0 pads in a layer of its own, which Caffe folds into the window that reads it. `messages` are
/// those of the layers.
void foldPaddingLayers(std::vector<Layer> &layers, ArrayRef<google::protobuf::Message *> messages);

} // namespace dlac::importer::caffe
