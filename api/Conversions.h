// Between the library's public types and the compiler's own.
#pragma once

#include "dlac/Session.h"
#include "run/ModelRunner.h"

namespace dlac {

/// Shares the buffer.
Tensor viewOf(const HostTensor &tensor);
/// One tensor for each port.
PortValues viewsOf(ArrayRef<HostTensor> tensors);

/// Reuses the destination's buffer if the type and the shape are unchanged.
void copyInto(const Tensor &source, HostTensor &destination);

/// These two refuse a value that the command line would not take.
BuildOptions buildOptionsOf(const ModelOptions &options);
RunOptions runOptionsOf(const ModelOptions &options);

/// With the sizes that the options fix.
Port publicPort(const ModelPort &port, const ImportOptions &options);

} // namespace dlac
