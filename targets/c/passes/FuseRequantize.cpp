#include "targets/c/passes/FuseRequantize.h"

#include "ir/Builder.h"
#include "kernels/plans/FixedPoint.h"

namespace dlac::c {
namespace {

/// The three operands of the sums, and then the multipliers and exponents of the epilogue.
template <class Sums>
struct Requantized {
  Sums sums;
  RequantizeOp epilogue;

  void fields(FieldVisitor &visit) {
    sums.fields(visit);
    epilogue.resultFields(visit);
  }
  Types infer(const Operands &in) const {
    in.expectCount(5);
    return {{epilogue.storage, sums.infer({in.values.take_front(3)})[0].shape}};
  }
};

struct RequantizedConvOp : Requantized<IntegerConvOp> {
  static constexpr char kName[] = "requantized_conv";
};

struct RequantizedMatMulOp : Requantized<IntegerMatMulOp> {
  static constexpr char kName[] = "requantized_matmul";
};

/// Whether it only multiplies the sums, by one number or by one for each channel.
bool isEpilogue(const Node &node, const RequantizeOp &op) {
  const Value *sums = node.input(), *multipliers = node.input(1);
  return multipliers && sums->soleUser() && sums->rank() > 0 && op.input.zeroPoint == 0 &&
         op.inputShift == 0 && sums->shape() == node.output()->shape() &&
         multipliers->type().elementCount() == multipliers->shape().back();
}

Value *fuseWithSums(Node &node, Builder &builder) {
  const auto *op = node.as<RequantizeOp>();
  if (!op || !isEpilogue(node, *op))
    return nullptr;
  const auto *conv = node.input()->producedBy<IntegerConvOp>();
  const auto *matMul = node.input()->producedBy<IntegerMatMulOp>();
  if (!conv && !matMul)
    return nullptr;
  const Node &sums = *node.input()->producer();
  return builder.add(conv ? Op(RequantizedConvOp{{*conv, *op}})
                          : Op(RequantizedMatMulOp{{*matMul, *op}}),
                     {sums.input(0), sums.input(1), sums.input(2), node.input(1), node.input(2)});
}

} // namespace

bool fuseRequantize(Graph &graph) {
  return rewriteNodes(graph, fuseWithSums);
}

std::optional<Plan> planRequantizedNode(const Node &node) {
  if (const auto *op = node.as<RequantizedConvOp>())
    return planIntegerSums(op->sums, node, &op->epilogue);
  if (const auto *op = node.as<RequantizedMatMulOp>())
    return planIntegerSums(op->sums, node, &op->epilogue);
  return std::nullopt;
}

} // namespace dlac::c
