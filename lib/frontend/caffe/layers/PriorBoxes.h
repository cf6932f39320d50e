// SSD's default boxes, which depend only on sizes.
#pragma once

#include "frontend/caffe/graph/LayerImport.h"

namespace dlac::importer::caffe {

/// A constant [1, 2, 4 * boxes]: each box's corners as shares of the image, then their variances.
Tops priorBoxes(LayerImport &n);

} // namespace dlac::importer::caffe
