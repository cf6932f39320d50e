// What a test's folder says about how close is close enough. docs/testing.md has the rules.
#pragma once

#include "verify/Compare.h"
#include "verify/NetworkBounds.h"
#include "verify/OutputParts.h"

namespace dlac {

struct OutputBounds {
  Bound whole;
  /// Nothing if the whole is held element by element already.
  std::optional<RelativeBound> part;
};

class CaseBounds {
public:
  /// `isNamedAsInOnnx` says that the folder may be a test of ONNX's own suite.
  CaseBounds(StringRef folder, bool isNamedAsInOnnx);

  /// `given` is a tolerance that takes the place of the case's and the target's.
  OutputBounds forOutput(const CompiledModel &model, const Tensor &expected, NetworkBound network,
                         std::optional<double> given) const;
  /// Those that the model joins, and those that the case splits.
  std::vector<OutputPart> partsOf(const Value &output, const Tensor &expected) const;
  /// The case's own --max-data-dim, or 0.
  int64_t maxDataDim() const { return maxDataDim_; }

private:
  std::string casePath_;
  std::optional<double> tolerance_, fp16Tolerance_, quantStep_;
  std::optional<ElementBound> elementwise_;
  int64_t splitAxis_ = 0, maxDataDim_ = 0;
  std::vector<int64_t> splits_;
};

} // namespace dlac
