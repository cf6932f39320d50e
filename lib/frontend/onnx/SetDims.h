// Changes the dimensions that a model declares for its inputs and outputs.
#pragma once

#include "frontend/common/Ports.h"
#include "frontend/onnx/Import.h"

namespace dlac {

/// A new dimension has a size, or else a name.
struct DimChanges {
  /// Whole shapes, by the name of the input or the output.
  std::map<std::string, std::vector<DeclaredDim>> inputShapes;
  std::map<std::string, std::vector<DeclaredDim>> outputShapes;
  /// What a dimension becomes. A name covers every input and output, and "PORT:AXIS" one axis.
  std::map<std::string, DeclaredDim> dims;
};

/// Writes a copy of the model that differs only in those dimensions, and returns warnings.
/// Refuses unknown names, wrong ranks and changes that contradict each other or the graph. Of the
/// options only `evaluate` is needed, to try the new sizes.
std::vector<std::string> setDims(StringRef path, const DimChanges &changes, StringRef outputPath,
                                 const ImportOptions &options);

} // namespace dlac
