#include "kernels/Plan.h"

#include "kernels/HostKernel.h"
#include "kernels/plans/FixedPoint.h"
#include "kernels/plans/Planners.h"

namespace dlac {

static Argument ofKind(Argument::Kind kind, size_t index = 0, Dim integer = 0) {
  Argument argument(integer);
  argument.kind = kind;
  argument.index = index;
  return argument;
}

Argument Argument::operand(size_t index, Dim offsetBytes) {
  return ofKind(Kind::Operand, index, offsetBytes);
}

Argument Argument::result(size_t index, Dim offsetBytes) {
  return ofKind(Kind::Result, index, offsetBytes);
}

Argument Argument::scratch(Dim offsetBytes) {
  return ofKind(Kind::Scratch, 0, offsetBytes);
}

Argument Argument::list(ArrayRef<Dim> values) {
  Argument argument = ofKind(Kind::Integers);
  argument.integers.assign(values.begin(), values.end());
  return argument;
}

Argument Argument::records(StringRef structName, ArrayRef<Shape> rows) {
  Argument argument = ofKind(Kind::Integers);
  argument.structName = structName.str();
  for (const Shape &row : rows) {
    argument.integers.append(row);
    argument.fieldCount = row.size();
  }
  return argument;
}

Argument Argument::null() {
  return list({});
}

Argument Argument::task() {
  return ofKind(Kind::Task);
}

Argument Argument::function(StringRef name) {
  Argument argument = ofKind(Kind::Function);
  argument.functionName = name;
  return argument;
}

Argument Argument::foundSize(Dim symbol) {
  return ofKind(Kind::FoundSize, 0, symbol);
}

static bool isEmpty(const Value *value) {
  return value->type().elementCount() == 0;
}

std::optional<Plan> planNode(const Node &node) {
  if (std::optional<Plan> plan = planCheckingNode(node))
    return plan;
  // An empty tensor may have billions of empty rows, and a slice of nothing may start anywhere.
  const bool makesNothing = llvm::all_of(node.outputs(), isEmpty);
  for (auto planFamily : {planGemmNode, planPoolNode, planMovementNode, planReductionNode,
                          planResizeNode, planSamplingNode, planSelectionNode, planSequentialNode,
                          planSignalNode, planClassicalNode, planIntegerNode})
    if (std::optional<Plan> plan = planFamily(node))
      return makesNothing ? Plan() : plan;
  return std::nullopt;
}

Shape broadcastStrides(ArrayRef<Dim> shape) {
  Shape strides;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides.push_back(shape[axis] == 1 ? 0 : product(shape.drop_front(axis + 1)));
  return strides;
}

static bool runsStraightThrough(const Shape &outer, const Shape &inner) {
  for (size_t i = 1; i < outer.size(); ++i)
    if (outer[i] != inner[i] * inner[0])
      return false;
  return true;
}

std::vector<Shape> mergeLoops(ArrayRef<Shape> loops, size_t strideCount) {
  std::vector<Shape> merged;
  for (Shape loop : loops) {
    if (loop[0] == 1)
      continue;
    if (!merged.empty() && runsStraightThrough(merged.back(), loop)) {
      loop[0] = loop[0] * merged.back()[0];
      merged.pop_back();
    }
    merged.push_back(loop);
  }
  if (merged.empty())
    merged.emplace_back(strideCount + 1, Dim(1));
  return merged;
}

AxisSplit::AxisSplit(ArrayRef<Dim> shape, int64_t axis)
    : outer(product(shape.take_front(axis))), size(shape[axis]),
      inner(product(shape.drop_front(axis + 1))) {}

std::string host::typedName(StringRef function, ElementType element) {
  return text(function, "_", element);
}

void host::refuseElement(ElementType element) {
  refuse("there is no kernel for elements of type ", element, "; cast them to another type");
}

} // namespace dlac
