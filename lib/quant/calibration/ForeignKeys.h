// Other tools' tables do not call every tensor by its name in the graph.
#pragma once

#include "analysis/LayerTensors.h"
#include "quant/Table.h"

namespace dlac::quant {

/// readTable, with each entry under the name of the tensor that it is about.
///  - NVIDIA's compiler keys by layers. Where layers run in place, a layer has the name of a tensor
///    that a later one writes.
///  - TensorRT calls what a layer wrote before that "(Unnamed Layer* 7) [Scale]_output".
CalibrationTable readTableFor(StringRef path, const LayerTensors &layers);

} // namespace dlac::quant
