// The ONNX operators that the importer has rules for.
#pragma once

#include "support/Error.h"

#include <vector>

namespace dlac {

/// The newest opset of the default domain that the rules were written for.
constexpr int64_t kNewestOpset = 29;

struct OnnxOperator {
  /// Empty for ONNX's default domain.
  StringRef domain;
  StringRef name;
  int64_t firstOpset = 1;
  int64_t lastOpset = kNewestOpset;
  /// The kName of each core operator that it may become, besides reshapes and casts. There is
  /// none for an operator that import resolves.
  SmallVector<StringRef> coreOps;
};

/// Sorted by domain and name.
std::vector<OnnxOperator> supportedOnnxOperators();

} // namespace dlac
