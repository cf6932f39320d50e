#include "targets/nvdla/lower/Rules.h"

#include "ir/ops/Elementwise.h"
#include "support/Half.h"

namespace dlac::nvdla::backend {

Constraint computesOnFloats() {
  return {"It computes on floats.", [](const Node &node) {
            for (const Value *value : {node.input(), node.output()})
              if (!isFloat(value->element()))
                return text("it works on ", value->element(), ", not on floats");
            return std::string();
          }};
}

Constraint runsInFp16(const Hardware &hardware) {
  return {"The network runs in fp16.", [precision = hardware.precision](const Node &) {
            return precision == Precision::Fp16 ? ""
                                                : "it needs fp16, and the network runs in int8";
          }};
}

Constraint hasConstantsInRange() {
  return {"Constants are within fp16's range.", [](const Node &node) {
            std::string violation;
            for (const Value *input : node.inputs())
              if (violation.empty())
                violation = rangeViolation(input, "a constant", kHalfMax);
            return violation;
          }};
}

Constraint storesBytes() {
  return {
      "The integers are int8 or uint8.", [](const Node &node) {
        const auto *rounding = node.as<FakeQuantizeOp>();
        const ElementType storage = rounding ? rounding->params.storage : node.input(2)->element();
        return isInteger(storage) && elementBits(storage) == 8 ? "" : text("it stores ", storage);
      }};
}

Constraint hasAtMostThreeSpatialAxes() {
  return {"It has one to three spatial axes.", [](const Node &node) {
            const int64_t axes = node.input()->rank() - 2;
            return axes > 3 ? text("it has ", axes, " spatial axes, and the limit is 3") : "";
          }};
}

Constraint isConstant(size_t index, StringRef what) {
  return {text("The ", what, " must be constant."), [index, what = what.str()](const Node &node) {
            const Value *operand = node.input(index);
            return operand && !operand->constant() ? text("the ", what, " must be constant") : "";
          }};
}

std::optional<QuantParams> laterQuantParams(const Value &value) {
  const Node *user = value.soleUser();
  const auto &quantization =
      (user && user->as<FakeQuantizeOp>() ? *user->output() : value).quantization;
  return quantization ? std::optional(quantParamsOf(*quantization)) : std::nullopt;
}

Operand quantizedWith(Operand x, const QuantParams &quantParams) {
  x.view.feature->quantParams = quantParams;
  return x;
}

} // namespace dlac::nvdla::backend
