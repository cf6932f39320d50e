#include "passes/IoLayout.h"

#include "ir/ops/Movement.h"
#include "ir/ops/Window.h"
#include "ir/ops/integer/IntegerLayers.h"
#include "passes/Match.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

namespace dlac {
namespace {

const Ints kToNhwc{0, 2, 3, 1};
const Ints kToNchw{0, 3, 1, 2};

/// With one channel or one pixel, a change of layout is a reshape.
bool changesLayout(const Node *node, const Ints &permutation) {
  if (const auto *op = node ? node->as<TransposeOp>() : nullptr)
    return op->permutation == permutation;
  return node && node->as<ReshapeOp>() && node->input()->rank() == 4 &&
         keepsElementOrder(permutation, node->input()->shape()) &&
         node->output()->shape() == permuted(node->input()->shape(), permutation);
}

bool takesNhwc(const Node *node) {
  return node->as<IntegerConvOp>() || node->as<IntegerPoolOp>() || node->as<IntegerResizeOp>();
}

enum class Side { Input, Output };

/// The nearest node that shows a layout decides. Float windows take NCHW, so an NHWC port reaches
/// them only through a transpose.
bool isNhwc(const Value *port, Side side) {
  const Ints &fromNhwc = side == Side::Input ? kToNchw : kToNhwc;
  llvm::SetVector<const Node *> nodes;
  const auto visit = [&](const Value *value) {
    if (side == Side::Input)
      nodes.insert(value->users().begin(), value->users().end());
    else if (value && value->producer())
      nodes.insert(value->producer());
  };
  visit(port);
  for (size_t first = 0, end = 0; (end = nodes.size()) > first; first = end) {
    const std::vector<const Node *> level = nodes.getArrayRef().drop_front(first).vec();
    if (llvm::any_of(level, [&](const Node *node) {
          return changesLayout(node, fromNhwc) || takesNhwc(node);
        }))
      return true;
    for (const Node *node : level) {
      if (node->as<ConvOp>() || node->as<ConvTransposeOp>() || node->as<PoolOp>() ||
          changesLayout(node, inverted(fromNhwc)))
        return false;
      for (const Value *value : side == Side::Input ? node->outputs() : node->inputs())
        visit(value);
    }
  }
  return false;
}

Ints neededTranspose(const Value *port, Side side, IoLayout layout) {
  const bool wantsNhwc = layout == IoLayout::Nhwc;
  if (port->rank() != 4 || layout == IoLayout::Model || isNhwc(port, side) == wantsNhwc)
    return {};
  return wantsNhwc ? kToNhwc : kToNchw;
}

void transposeInput(Graph &graph, Value *input, const Ints &permutation) {
  // A stand-in holds the uses while the input changes its type.
  Value *standIn = graph.addInput(input->name, input->type());
  graph.replaceUses(input, standIn);
  graph.setInputType(input, {input->element(), permuted(input->shape(), permutation)});
  Node *first = graph.nodes().empty() ? nullptr : &graph.nodes().front();
  Value *restored = graph.addNode(TransposeOp{inverted(permutation)}, {input}, {}, first).output();
  standIn->name.clear();
  graph.replaceUses(standIn, restored);
  graph.eraseInput(standIn);
}

} // namespace

bool isNhwcInput(const Value &input) {
  return isNhwc(&input, Side::Input);
}

PortTransposes changeIoLayout(Graph &graph, IoLayout layout) {
  PortTransposes transposes;
  for (const Value *input : graph.inputs())
    transposes.inputs.push_back(neededTranspose(input, Side::Input, layout));
  for (const auto &[name, value] : graph.outputs())
    transposes.outputs.push_back(neededTranspose(value, Side::Output, layout));

  for (size_t index = 0; index < transposes.inputs.size(); ++index)
    if (!transposes.inputs[index].empty())
      transposeInput(graph, graph.inputs()[index], transposes.inputs[index]);
  for (size_t index = 0; index < transposes.outputs.size(); ++index)
    if (const Ints &permutation = transposes.outputs[index]; !permutation.empty())
      graph.setOutput(index, Builder(graph).transpose(graph.outputs()[index].value, permutation));
  return transposes;
}

} // namespace dlac
