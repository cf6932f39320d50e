// Dropout, wherever it drops nothing. A compiled model keeps no state, so it cannot draw anew.
#include "frontend/onnx/rules/Rules.h"

namespace dlac::importer {
namespace {

Results dropout(NodeImport &n) {
  n.ignoreAttrs({"is_test", "ratio", "seed"});
  if (n.has(2) && n.numberInput(2) != 0 && (!n.has(1) || n.numberInput(1) != 0))
    refuse("in training mode it draws random numbers, which would be the same in every run; "
           "export the model for inference, as after PyTorch's eval()");
  Value *x = n.input();
  const TensorType maskType{n.opset() < 10 ? x->element() : ElementType::Bool, x->shape()};
  return {x, n.wantsOutput(1) ? n.filled(maskType, 1) : nullptr};
}

constexpr Rule kDropoutRules[] = {{"Dropout", 1, "", dropout}};

} // namespace

ArrayRef<Rule> dropoutRules() {
  return kDropoutRules;
}

} // namespace dlac::importer
