// The table of layer types. Each file of this folder holds one family.
#pragma once

#include "frontend/caffe/graph/LayerImport.h"
#include "frontend/common/FrontEnd.h"

namespace dlac::importer::caffe {

ArrayRef<LayerRule> activationLayers();
ArrayRef<LayerRule> arithmeticLayers();
ArrayRef<LayerRule> detectionLayers();
ArrayRef<LayerRule> movementLayers();
ArrayRef<LayerRule> normalizationLayers();
ArrayRef<LayerRule> recurrentLayers();
ArrayRef<LayerRule> resamplingLayers();
ArrayRef<LayerRule> windowLayers();

/// Null if there is none.
const LayerRule *findRule(const Layer &layer);

std::vector<SourceOperator> listLayers();

} // namespace dlac::importer::caffe
