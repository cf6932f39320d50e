// Convolutions, pools and products that have taken in an activation, a sum or a transpose.
#include "frontend/onnx/rules/math/Matrices.h"
#include "frontend/onnx/rules/microsoft/Families.h"
#include "frontend/onnx/rules/nn/Windows.h"

#include <cfloat>

namespace dlac::importer::microsoft {
namespace {

struct FusedActivation {
  StringRef name;
  UnaryFn fn;
  /// ONNX's defaults.
  float alpha = 0;
  float beta = 0;
  /// It is alpha * fn(beta * x).
  bool isScaled = false;
};

/// Null if the node has none.
const FusedActivation *readActivation(NodeImport &n) {
  using enum UnaryFn;
  static constexpr FusedActivation kKnown[] = {
      {"Celu", Celu, 1},
      {"Clip", Clip, -FLT_MAX, FLT_MAX},
      {"Elu", Elu, 1},
      {"HardSigmoid", HardSigmoid, 0.2F, 0.5F},
      {"HardSwish", HardSwish},
      {"LeakyRelu", LeakyRelu, 0.01F},
      {"ParametricSoftplus", Softplus, 1, 1, true},
      {"Relu", Relu},
      {"ScaledTanh", Tanh, 1, 1, true},
      {"Selu", Selu, 1.67326319F, 1.05070102F},
      {"Sigmoid", Sigmoid},
      {"Softplus", Softplus},
      {"Softsign", Softsign},
      {"Tanh", Tanh},
      {"ThresholdedRelu", ThresholdedRelu, 1},
  };
  if (n.stringAttr("activation", "").empty())
    return nullptr;
  SmallVector<StringRef> names;
  for (const FusedActivation &known : kKnown)
    names.push_back(known.name);
  return &kKnown[n.choiceAttr("activation", names)];
}

/// A parameter that the function does not have means nothing.
Value *activate(Emitter &e, const FusedActivation &activation, Value *x, double alpha,
                double beta) {
  if (activation.isScaled)
    return e.times(e.unary(activation.fn, e.times(x, beta)), alpha);
  return e.unary(activation.fn, x, activation.alpha != 0 ? alpha : 0,
                 activation.beta != 0 ? beta : 0);
}

Results fusedConv(NodeImport &n) {
  return finishConv(n, convolve(n, n.input(), n.input(1), n.optionalInput(2)));
}

/// Its weights have their channels last too.
Results nhwcConv(NodeImport &n) {
  return withChannelsFirst(n, n.input(), true, [&](Value *x) {
    return convolve(n, x, n.moveAxis(n.input(1), x->rank() - 1, 1), n.optionalInput(2));
  });
}

Results nhwcMaxPool(NodeImport &n) {
  return withChannelsFirst(n, n.input(), true,
                           [&](Value *x) { return importAs(n, "MaxPool", {x}); });
}

Results fusedGemm(NodeImport &n) {
  Value *x = gemm(n, n.input(0), n.input(1), n.optionalInput(2));
  n.ignoreAttrs({"activation_alpha", "activation_beta", "activation_gamma"});
  const FusedActivation *activation = readActivation(n);
  if (!activation)
    return x;
  const StringRef second = activation->fn == UnaryFn::Selu ? "activation_gamma" : "activation_beta";
  return activate(n, *activation, x, n.floatAttr("activation_alpha", activation->alpha),
                  n.floatAttr(second, activation->beta));
}

/// With `transBatch` the first axis holds the rows. A vector is never transposed.
Value *factor(NodeImport &n, size_t index, StringRef transBatch, StringRef trans) {
  Value *x = n.input(index);
  if (n.flag(transBatch)) {
    expectRank(x, "a factor whose batch is transposed", 3, kMaxRank);
    x = n.moveAxis(x, 0, x->rank() - 2);
  }
  return n.flag(trans) && x->rank() > 1 ? n.moveAxis(x, x->rank() - 1, x->rank() - 2) : x;
}

Results fusedMatMul(NodeImport &n) {
  Value *a = factor(n, 0, "transBatchA", "transA"), *b = factor(n, 1, "transBatchB", "transB");
  if (n.flag("transA") && a->rank() > 1 && b->rank() == 1)
    refuse("ONNX Runtime drops transA where B is a vector, against its own schema; use the model "
           "as it was before it was optimised");
  return n.scaled(n.matmul(a, b), n.floatAttr("alpha", 1));
}

Results gemmFastGelu(NodeImport &n) {
  return n.unary(UnaryFn::GeluTanh, plusInput(n, n.matmul(n.input(0), n.input(1)), 2));
}

constexpr Rule kFusedRules[] = {
    {"com.microsoft.FusedConv", 1, "conv binary unary", fusedConv, 1},
    {"com.microsoft.FusedGemm", 1, "matmul binary unary", fusedGemm, 1},
    {"com.microsoft.FusedMatMul", 1, "matmul transpose binary", fusedMatMul, 1},
    {"com.microsoft.GemmFastGelu", 1, "matmul binary unary", gemmFastGelu, 1},
    {"com.microsoft.NhwcConv", 1, "conv transpose", nhwcConv, 1},
    {"com.microsoft.NhwcMaxPool", 1, "pool transpose", nhwcMaxPool, 1},
    {"com.microsoft.TransposeMatMul", 1, "matmul transpose binary", fusedMatMul, 1},
};

} // namespace

Value *finishConv(NodeImport &n, Value *x) {
  x = plusInput(n, x, 3);
  std::vector<double> parameters = n.floatsAttr("activation_params");
  const FusedActivation *activation = readActivation(n);
  if (!activation)
    return x;
  if (activation->alpha != 0)
    expectLength("activation_params", parameters.size(), activation->beta != 0 ? 2 : 1);
  parameters.resize(2);
  return activate(n, *activation, x, parameters[0], parameters[1]);
}

ArrayRef<Rule> fusedRules() {
  return kFusedRules;
}

} // namespace dlac::importer::microsoft
