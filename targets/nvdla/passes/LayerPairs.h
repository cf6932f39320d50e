// For passes that replace a layer, and the one that writes what it reads, together.
#pragma once

#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {

/// The box whose writer belongs to the layer, or an empty one.
using PairedBox = llvm::function_ref<Box(const Layer &reader)>;
/// The layers that do the work of both, of which the last has the reader's output. None to keep
/// them.
using PairRewrite = llvm::function_ref<std::vector<Layer>(Layer &writer, Layer &reader)>;

/// Tries each layer in order, if it alone reads its box and one layer writes that.
void rewriteLayerPairs(Network &network, PairedBox boxOf, PairRewrite rewrite);

} // namespace dlac::nvdla::backend
