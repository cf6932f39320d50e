#include "targets/c/ir/Activation.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::tuned {

ArrayRef<StringRef> spellings(ActivationFn) {
  static constexpr StringRef words[] = {
      "none", "relu", "clip", "leaky_relu", "hard_sigmoid", "hard_swish", "sigmoid",
      "silu", "tanh", "gelu", "gelu_tanh",  "elu",          "mish",       "fake_quantize"};
  return words;
}

FusedActivation asActivation(const UnaryOp &op) {
  const ArrayRef<StringRef> words = spellings(ActivationFn{});
  const StringRef *namesake = llvm::find(words, spelling(op.fn));
  if (namesake == words.end())
    return {};
  return {ActivationFn(namesake - words.begin()), op.alpha, op.beta};
}

} // namespace dlac::tuned
