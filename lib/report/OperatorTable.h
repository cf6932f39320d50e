// What `dlac ops` prints.
#pragma once

#include "target/Target.h"

namespace dlac {

/// A Markdown page: ONNX's operators by opset and target, then each target's constraints.
std::string operatorTable(ArrayRef<const Target *> targets, const CompileOptions &options);

} // namespace dlac
