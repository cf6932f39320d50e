// Changes to the dimensions that a model declares for its inputs and outputs.
#pragma once

#include "frontend/common/Ports.h"

#include <map>

namespace dlac {

/// A new dimension has a size, or else a name.
struct DimChanges {
  /// Whole shapes, by the name of the input or the output.
  std::map<std::string, std::vector<DeclaredDim>> inputShapes;
  std::map<std::string, std::vector<DeclaredDim>> outputShapes;
  /// What a dimension becomes. A name covers every input and output, and "PORT:AXIS" one axis.
  std::map<std::string, DeclaredDim> dims;
};

/// Refuses unknown names, wrong ranks and changes that contradict each other.
ModelPorts withChangedDims(ModelPorts ports, const DimChanges &changes);

} // namespace dlac
