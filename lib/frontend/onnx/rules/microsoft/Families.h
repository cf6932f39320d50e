// ONNX Runtime's own operators, in the domain com.microsoft. Each means what its CPU kernel
// computes, or what its schema says if it has none.
#pragma once

#include "frontend/onnx/rules/Rules.h"

namespace dlac::importer::microsoft {

ArrayRef<Rule> activationRules();
ArrayRef<Rule> fusedRules();
ArrayRef<Rule> normRules();
ArrayRef<Rule> quantizedRules();

/// Applies `body`, which takes and gives [N, C, spatial...], to an image in either layout.
Value *withChannelsFirst(Emitter &e, Value *x, bool isChannelsLast,
                         llvm::function_ref<Value *(Value *)> body);

/// x plus an input, if the node has that.
Value *plusInput(NodeImport &n, Value *x, size_t index);

} // namespace dlac::importer::microsoft
