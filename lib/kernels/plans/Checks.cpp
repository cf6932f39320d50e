#include "ir/ops/sizes/Checks.h"

#include "kernels/HostKernel.h"
#include "kernels/plans/Planners.h"

namespace dlac {
namespace {

template <class T>
struct Checks {
#include "kernels/c/checks.inc"
};

using A = Argument;

Plan planReadSize(const ReadSizeOp &op, const Node &) {
  const bool isLimited = !op.limitedBy.empty();
  return {.calls = {{.kernel = DLAC_PLAIN_KERNEL(Checks, is_below),
                     .arguments = {A::operand(0), op.size.least()},
                     .failure = text("a size that the data decides is below ", op.size.least())},
                    {.kernel = DLAC_PLAIN_KERNEL(Checks, read_size),
                     .arguments = {A::foundSize(op.size), A::operand(0), op.size.most()},
                     .failure = text("a size that the data decides is above ", op.size.most(),
                                     isLimited ? ", the bound from " : "", op.limitedBy),
                     .failsForRoom = isLimited}}};
}

Plan planCheck(const CheckOp &op, const Node &node) {
  const TensorType &type = node.input()->type();
  return {.calls = {{.kernel = DLAC_PLAIN_KERNEL(Checks, copy_if_true),
                     .arguments = {A::result(), A::operand(0),
                                   type.elementCount() * elementBytes(type.element), A::operand(1)},
                     .failure = op.message}},
          .overwritable = {0}};
}

} // namespace

std::optional<Plan> planCheckingNode(const Node &node) {
  return planWith(node, planReadSize, planCheck);
}

} // namespace dlac
