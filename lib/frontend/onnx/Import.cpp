#include "frontend/onnx/Import.h"

#include "frontend/onnx/Operators.h"
#include "frontend/onnx/graph/Inputs.h"
#include "ir/Builder.h"

namespace dlac {
namespace {

using namespace importer;

/// The value in the type that the model gives it.
Value *narrow(Builder &builder, const TypedValue &part, const ModelPort &port) {
  const ElementType element = port.element.value_or(*part.element);
  Value *value = part.value;
  if (computedAs(element) != value->element())
    refuse("output ", quoted(port.name), " is declared with the type ", port,
           ", but its node gives ", TensorType{*part.element, value->shape()});
  if (value->element() != element && value->producedBy<CastOp>() &&
      value->producer()->input()->element() == element)
    return value->producer()->input();
  return builder.cast(value, element);
}

/// People edit a model's inputs and leave its outputs, and ONNX Runtime lets them.
void warnIfContradicted(StringRef path, const ModelPort &port, const TensorType &type) {
  if (!mayMatch(port, type.shape) && !port.shape->empty())
    warn(text(path, ": output ", quoted(port.name), " is declared as ", port, ", but is ", type));
}

/// An opset can change what an operator computes and leave its attributes as they were.
void checkOpset(const OnnxModel &model) {
  if (const auto opset = model.opsets.find("");
      opset != model.opsets.end() && opset->second > kNewestOpset)
    refuse("its opset ", opset->second, " is newer than ", kNewestOpset,
           ", the last that dlac knows; export it for that one, or use onnx.version_converter");
}

void addOutputs(const OnnxModel &model, ArrayRef<Item> items, Graph &graph) {
  for (const auto &[port, item] : llvm::zip(model.graph.outputs, items)) {
    Builder builder(graph, {"Cast", port.name});
    if (port.kind == PortKind::Tensor && item.kind != Item::Kind::Sequence) {
      if (item.kind == Item::Kind::Absent)
        refuse("output ", quoted(port.name), " has no value");
      graph.addOutput(port.name, narrow(builder, item.tensor(), port));
      warnIfContradicted(model.file.path(), port, graph.outputs().back().value->type());
      continue;
    }
    for (size_t index = 0; index < item.parts.size(); ++index)
      graph.addOutput(text(port.name, ".", index), narrow(builder, item.parts[index], port));
  }
}

void buildGraph(const OnnxModel &model, const ImportOptions &options, Graph &graph) {
  checkOpset(model);
  if (model.graph.outputs.empty())
    refuse("the model has no outputs");
  addOutputs(model, importBody(model, options, graph), graph);
}

} // namespace

std::unique_ptr<Graph> importModel(StringRef path, const ImportOptions &options) {
  const OnnxModel model = readModel(path);
  auto graph = std::make_unique<Graph>();
  withContext(path, [&] { buildGraph(model, options, *graph); });
  graph->eraseDeadCode();
  return graph;
}

ModelPorts readModelPorts(StringRef path) {
  importer::OnnxModel model = importer::readModel(path);
  return {std::move(model.graph.inputs), std::move(model.graph.outputs)};
}

} // namespace dlac
