#include "frontend/onnx/Import.h"

#include "frontend/common/Inputs.h"
#include "frontend/common/LoopSeeds.h"
#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/sizes/DataSizes.h"
#include "frontend/onnx/sizes/Stacks.h"

namespace dlac::importer {
namespace {

/// Constants that replace an initializer are bound in the scope.
Items bindInputs(Scope &scope) {
  const OnnxGraph &declared = scope.session().model.graph;
  const ImportOptions &options = scope.session().options;
  Builder builder(scope.resolver().graph());
  SmallVector<StringRef> replaced;
  for (const auto &[name, tensor] : options.constants) {
    if (declared.initializers.contains(name)) {
      scope.bind(name, widenPart(builder, builder.graph().addConstant(tensor, name)));
      replaced.push_back(name);
    }
  }
  const auto inputs = addInputs(declared.inputs, options, builder.graph(), replaced);
  Items items;
  for (const auto &[port, parts] : llvm::zip(declared.inputs, inputs)) {
    Item &item = items.emplace_back();
    if (parts.empty() && port.isOptional())
      continue;
    item.kind = port.isSequence() ? Item::Kind::Sequence : Item::Kind::Tensor;
    for (Value *part : parts)
      item.parts.push_back(widenPart(builder, part));
  }
  return items;
}

/// The value in the type that the model gives it.
Value *narrow(Builder &builder, const TypedValue &part, const ModelPort &port) {
  Value *value = part.value;
  const ElementType element = port.element.value_or(*part.element);
  // ONNX Runtime gives a constant in its own type, whatever the output declares.
  if (computedAs(element) != value->element() && value->constant())
    return builder.cast(value, *part.element);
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
  if ((!mayMatch(port, type.shape) && !port.shape->empty()) ||
      port.element.value_or(type.element) != type.element)
    warn(text(path, ": output ", quoted(port.name), " is declared as ", port, ", but is ", type));
}

/// An opset can change what an operator computes and leave its attributes as they were.
void checkOpset(const OnnxModel &model) {
  if (const auto opset = model.opsets.find("");
      opset != model.opsets.end() && opset->second > kNewestOpset)
    refuse("its opset ", opset->second, " is newer than ", kNewestOpset,
           ", the last that dlac knows; export it for that one, or use onnx.version_converter");
  if (const auto opset = model.opsets.find("ai.onnx.ml");
      opset != model.opsets.end() && opset->second > kNewestMlOpset)
    refuse("its opset ", opset->second, " of ai.onnx.ml is newer than ", kNewestMlOpset,
           ", the last that dlac knows; export it for that one");
}

void addOutputs(const OnnxModel &model, ArrayRef<Item> items, Graph &graph) {
  for (const auto &[port, item] : llvm::zip(model.graph.outputs, items)) {
    Emitter builder(graph, {"Cast", port.name});
    if (item.kind == Item::Kind::Stack) {
      graph.addOutput(port.name + kStackedSuffix, narrow(builder, item.parts[0], port));
      graph.addOutput(port.name + kShapesSuffix, stackShapes(builder, item));
      continue;
    }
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

Items importNodes(Session &session, Graph &graph, DataSizes dataSizes) {
  Resolver resolver(graph, session.options, dataSizes);
  Scope scope(session, resolver);
  Items outputs = scope.run(session.model.graph, bindInputs(scope));
  checkGuessedSizes(session, graph, outputs);
  return outputs;
}

} // namespace

Items importBody(const OnnxModel &model, const ImportOptions &options, Graph &graph) {
  Session session(model, options);
  try {
    return importNodes(session, graph, options.dataSizes);
  } catch (const Error &) {
    if (!session.hasVaryingCrop)
      throw;
  }
  // What reads a crop may need it to have a fixed size.
  while (!graph.nodes().empty())
    graph.erase(graph.nodes().back());
  while (!graph.inputs().empty())
    graph.eraseInput(graph.inputs().back());
  Session second(model, options);
  return importNodes(second, graph, DataSizes::WholeCrops);
}

void importOnnx(const OnnxModel &model, const ImportOptions &options, Graph &graph) {
  checkOpset(model);
  if (model.graph.outputs.empty())
    refuse("the model has no outputs");
  addOutputs(model, importBody(model, options, graph), graph);
  varySeedsInLoops(graph);
  for (const ModelPort &port : model.graph.outputs)
    if (port.labelling != Labelling::None && options.onLabels)
      options.onLabels(port);
}

} // namespace dlac::importer
