// ONNX Runtime's own operators, in the domain com.microsoft. Each means what its CPU kernel
// computes, or what its schema says if it has none.
#pragma once

#include "frontend/onnx/rules/Rules.h"

namespace dlac::importer::microsoft {

ArrayRef<Rule> activationRules();
ArrayRef<Rule> blockedRules();
ArrayRef<Rule> expertRules();
ArrayRef<Rule> fusedRules();
ArrayRef<Rule> groupQueryRules();
ArrayRef<Rule> multiHeadRules();
ArrayRef<Rule> normRules();
ArrayRef<Rule> packedWeightRules();
ArrayRef<Rule> quantizedRules();
ArrayRef<Rule> rotaryRules();
ArrayRef<Rule> statefulRules();
ArrayRef<Rule> tensorRules();

/// Applies `body`, which takes and gives [N, C, spatial...], to an image in either layout.
Value *withChannelsFirst(Emitter &e, Value *x, bool isChannelsLast,
                         llvm::function_ref<Value *(Value *)> body);

/// Adds input 3 to a convolution's result, and then applies the node's activation.
Value *finishConv(NodeImport &n, Value *x);

/// x plus an input, if the node has that.
Value *plusInput(NodeImport &n, Value *x, size_t index);

/// Scores times the attribute "scale", for which 0 stands for one over the root of the heads' size.
Value *scaledScores(NodeImport &n, Value *scores, Dim headSize);

/// The one number of `length`, as a size. It may be one that only the run knows, up to `most`.
Dim cacheLength(NodeImport &n, Value *length, Dim most);

/// Refuses an input of another shape, if the node has it.
void expectShape(const NodeImport &n, size_t index, StringRef role, const Shape &shape);

/// Refuses an attribute that has another value than its default, which is 0.
void expectUnset(NodeImport &n, StringRef name);

} // namespace dlac::importer::microsoft
