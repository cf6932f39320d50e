// Activations, with the biases and gates that are fused into them.
#include "frontend/onnx/rules/microsoft/Families.h"

namespace dlac::importer::microsoft {
namespace {

template <UnaryFn fn>
Results biased(NodeImport &n) {
  return n.unary(fn, plusInput(n, n.input(), 1));
}

Results quickGelu(NodeImport &n) {
  Value *x = n.input();
  const double alpha = n.floatAttr("alpha", 1.702F);
  return alpha == 1 ? n.unary(UnaryFn::Silu, x)
                    : n.times(x, n.unary(UnaryFn::Sigmoid, n.times(x, alpha)));
}

Results biasAdd(NodeImport &n) {
  return n.plus(n.plus(n.input(0), n.input(1)), n.input(2));
}

Results biasSplitGelu(NodeImport &n) {
  Value *x = n.plus(n.input(0), n.input(1));
  const int64_t last = normalizeAxis(-1, x->rank());
  const SmallVector<Value *> halves = n.split(x, last, Shape(2, floorDiv(x->dim(last), 2)));
  return n.times(halves[0], n.unary(UnaryFn::Gelu, halves[1]));
}

Results scaledSilu(NodeImport &n) {
  const double alpha = n.floatAttr("alpha", 1);
  return n.unary(UnaryFn::Silu, n.times(n.input(), n.has(1) ? Term(n.scalarInput(1)) : alpha));
}

Results gatedAdd(NodeImport &n) {
  if (n.has(3))
    refuse("gate_weight is defined for CUDA's bfloat16 alone; export the model for the CPU");
  return n.plus(n.input(0), n.times(n.input(1), n.input(2)));
}

constexpr Rule kActivationRules[] = {
    {"com.microsoft.BiasAdd", 1, "binary", biasAdd, 1},
    {"com.microsoft.BiasGelu", 1, "binary unary", biased<UnaryFn::Gelu>, 1},
    {"com.microsoft.BiasSplitGelu", 1, "binary slice unary", biasSplitGelu, 1},
    {"com.microsoft.FastGelu", 1, "binary unary", biased<UnaryFn::GeluTanh>, 1},
    {"com.microsoft.GatedAdd", 1, "binary", gatedAdd, 1},
    {"com.microsoft.Gelu", 1, "unary", biased<UnaryFn::Gelu>, 1},
    {"com.microsoft.QuickGelu", 1, "binary unary", quickGelu, 1},
    {"com.microsoft.ScaledSiLU", 1, "binary unary", scaledSilu, 1},
};

} // namespace

ArrayRef<Rule> activationRules() {
  return kActivationRules;
}

} // namespace dlac::importer::microsoft
