// What `dlac inspect` says about an ONNX model.
#pragma once

#include "frontend/Import.h"
#include "frontend/common/Ports.h"

namespace dlac {

struct ModelSummary {
  ModelPorts ports;
  /// Why the model does not import with these options, in which case the rest is empty.
  std::string refusal;
  /// After the common passes.
  std::map<std::string, int64_t> nodesByOperator;
  int64_t weightBytes = 0;
  int64_t multiplyAdds = 0;
};

ModelSummary summarizeModel(StringRef path, const ImportOptions &options);
std::string summaryText(const ModelSummary &summary);
std::string summaryJson(const ModelSummary &summary);

/// Of the constants that its nodes read, in regions too.
int64_t weightBytesOf(const Graph &graph);

} // namespace dlac
