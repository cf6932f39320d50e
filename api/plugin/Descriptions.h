// Between the plug-in interface's types and the compiler's own.
#pragma once

#include "dlac/Plugin.h"
#include "ir/Graph.h"
#include "ir/ops/Control.h"

namespace dlac::plugin {

/// Refuses a size that is not static.
TensorInfo describe(const TensorType &type);
TensorInfo describe(const Value &value);

using DescribeValue = llvm::function_ref<TensorInfo(const Value &)>;
NodeInfo describe(const Node &node, DescribeValue describeValue);

/// Its function is named after the code, so that equal code is written once.
CustomOp customOpOf(const Code &code, Types results);

} // namespace dlac::plugin
