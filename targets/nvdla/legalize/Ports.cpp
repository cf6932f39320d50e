#include "targets/nvdla/legalize/Ports.h"

#include "ir/Builder.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

constexpr char kInputScale[] = "InputScale", kOutputScale[] = "OutputScale";

Value *applied(Builder &builder, BinaryFn fn, Value *x, const Tensor &numbers) {
  return numbers ? builder.binary(fn, x, builder.constant(numbers.convertedTo(x->element()))) : x;
}

bool isMarked(const Node *node, StringRef mark, BinaryFn scales, BinaryFn shifts) {
  const auto *binary = node ? node->as<BinaryOp>() : nullptr;
  return binary && node->origin.opType == mark && (binary->fn == scales || binary->fn == shifts) &&
         node->input(1)->constant();
}

bool scalesInput(const Node *node) {
  return isMarked(node, kInputScale, BinaryFn::Div, BinaryFn::Sub);
}

bool scalesOutput(const Node *node) {
  return isMarked(node, kOutputScale, BinaryFn::Mul, BinaryFn::Add);
}

/// The constant's number for this element of a tensor to whose sizes it is broadcast.
double numberFor(const Tensor &constant, ArrayRef<int64_t> sizes, int64_t element) {
  int64_t index = 0, step = 1;
  for (int64_t axis = constant.rank(); axis-- > 0; element /= sizes[axis]) {
    index += element % constant.size(axis) * step;
    step *= constant.size(axis);
  }
  return constant.numberAt(index);
}

/// The nodes are in order from the outside inwards.
PortScale scaleOf(ArrayRef<const Node *> nodes) {
  if (nodes.empty())
    return {};
  const Ints sizes = nodes.front()->output()->sizes(), strides = rowMajorStrides(sizes);
  int64_t stride = product(sizes), period = 1;
  for (const Node *node : nodes)
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      if (node->input(1)->size(int64_t(axis)) > 1) {
        stride = std::min(stride, strides[axis]);
        period = std::max(period, strides[axis] * sizes[axis]);
      }
  PortScale port{stride};
  for (int64_t element = 0; element < period; element += stride) {
    double &scale = port.scales.emplace_back(1), &offset = port.offsets.emplace_back(0);
    for (const Node *node : nodes) {
      const double number = numberFor(*node->input(1)->constant(), sizes, element);
      if (const BinaryFn fn = node->as<BinaryOp>()->fn; fn == BinaryFn::Add || fn == BinaryFn::Sub)
        offset += scale * number;
      else
        scale *= number;
    }
  }
  return port.shortened();
}

} // namespace

Tensor alongAxis(const Value &value, int64_t axis, ArrayRef<float> numbers) {
  Ints sizes(value.rank(), 1);
  if (numbers.size() > 1)
    sizes[axis] = int64_t(numbers.size());
  return Tensor::ofFloats(sizes, numbers);
}

Value *scaleInput(Graph &graph, Value *input, const Tensor &scales, const Tensor &offsets) {
  const SmallVector<Node *> users(input->users().begin(), input->users().end());
  Value *stored = input;
  Node *const first = graph.nodes().empty() ? nullptr : &graph.nodes().front();
  for (const auto &[fn, numbers] : {std::pair(BinaryFn::Sub, offsets), {BinaryFn::Div, scales}})
    if (numbers) {
      Value *constant = graph.addConstant(numbers.convertedTo(input->element()));
      Node &node = graph.addNode(BinaryOp{fn}, {stored, constant}, {}, first);
      node.origin = {kInputScale, input->name};
      stored = node.output();
    }
  for (Node *user : users)
    graph.setOperand(*user, llvm::find(user->inputs(), input) - user->inputs().begin(), stored);
  for (size_t index = 0; index < graph.outputs().size(); ++index)
    if (graph.outputs()[index].value == input)
      scaleOutput(graph, index, stored, scales, offsets);
  return stored;
}

void scaleOutput(Graph &graph, size_t index, Value *stored, const Tensor &scales,
                 const Tensor &offsets) {
  const GraphOutput &output = graph.outputs()[index];
  Builder builder(graph, {kOutputScale, output.name});
  Value *real =
      applied(builder, BinaryFn::Add, applied(builder, BinaryFn::Mul, stored, scales), offsets);
  if (output.value->producer())
    real->name = std::exchange(output.value->name, {});
  graph.setOutput(index, real);
}

bool isPortScale(const Node &node) {
  return scalesInput(&node) || scalesOutput(&node);
}

PeeledPort peelInput(const Value &input) {
  PeeledPort port{&input};
  while (scalesInput(port.stored->soleUser()))
    port.stored = port.nodes.emplace_back(port.stored->soleUser())->output();
  port.scale = scaleOf(port.nodes);
  return port;
}

PeeledPort peelOutput(const Value &output) {
  PeeledPort port{&output};
  while (scalesOutput(port.stored->producer()) &&
         (port.nodes.empty() ? port.stored->users().empty() : port.stored->soleUser() != nullptr))
    port.stored = port.nodes.emplace_back(port.stored->producer())->input();
  port.scale = scaleOf(port.nodes);
  return port;
}

} // namespace dlac::nvdla::backend
