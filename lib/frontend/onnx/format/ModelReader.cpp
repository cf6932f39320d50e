#include "frontend/common/FileKinds.h"
#include "frontend/common/Wire.h"
#include "frontend/onnx/format/Labels.h"
#include "frontend/onnx/format/TypeCodes.h"

#include <onnx/onnx_pb.h>

namespace dlac::importer {
namespace {

using onnx::AttributeProto;
using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::ModelProto;
using onnx::NodeProto;

// Fields that older releases of the library do not have.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

OnnxGraph readGraph(StringRef message, int depth);

ModelPort readPort(const std::string &name, const onnx::TypeProto &declared) {
  ModelPort port{.name = name};
  const onnx::TypeProto *type = &declared;
  if (type->has_optional_type()) {
    port.kind = PortKind::OptionalTensor;
    type = &type->optional_type().elem_type();
  }
  if (type->has_sequence_type()) {
    port.kind = port.kind == PortKind::Tensor ? PortKind::Sequence : PortKind::OptionalSequence;
    type = &type->sequence_type().elem_type();
  }
  if (type->has_map_type())
    port.labelling = Labelling::Columns;
  else if (!type->has_tensor_type() && type->value_case() != onnx::TypeProto::VALUE_NOT_SET)
    refuse(quoted(name), ": only tensors, and sequences and optionals of them, are supported");
  const auto &tensor = type->tensor_type();
  declareElement(port, tensor.elem_type());
  if (tensor.has_shape()) {
    port.shape.emplace();
    for (const auto &dim : tensor.shape().dim())
      port.shape->push_back(declaredDim(dim.has_dim_value() ? dim.dim_value() : -1, dim.dim_param(),
                                        name, port.shape->size()));
  }
  return port;
}

/// The first IR version has no type field, and some writers leave out a value that is 0.
void readPlainValue(const AttributeProto &proto, Attribute &attribute) {
  using enum Attribute::Kind;
  if (proto.has_i() || proto.type() == AttributeProto::INT) {
    attribute.kind = Integer;
    attribute.integers = {proto.i()};
  } else if (proto.has_f() || proto.type() == AttributeProto::FLOAT) {
    attribute.kind = Number;
    attribute.numbers = {proto.f()};
  } else if (proto.has_s() || proto.type() == AttributeProto::STRING) {
    attribute.kind = String;
    attribute.strings = {proto.s()};
  } else if (proto.ints_size() > 0 || proto.type() == AttributeProto::INTS) {
    attribute.kind = Integers;
    attribute.integers.assign(proto.ints().begin(), proto.ints().end());
  } else if (proto.floats_size() > 0 || proto.type() == AttributeProto::FLOATS) {
    attribute.kind = Numbers;
    attribute.numbers.assign(proto.floats().begin(), proto.floats().end());
  } else if (proto.strings_size() > 0 || proto.type() == AttributeProto::STRINGS) {
    attribute.kind = Strings;
    attribute.strings.assign(proto.strings().begin(), proto.strings().end());
  } else if (proto.has_tp()) {
    attribute.kind = Type;
    attribute.type = std::make_unique<ModelPort>(readPort(proto.name(), proto.tp()));
  }
}

Attribute readAttribute(StringRef message, int depth) {
  AttributeProto proto;
  const std::vector<WireField> large =
      parseExcept(message,
                  {AttributeProto::kTFieldNumber, AttributeProto::kSparseTensorFieldNumber,
                   AttributeProto::kGFieldNumber},
                  proto);
  Attribute attribute{.name = proto.name(), .reference = proto.ref_attr_name()};
  if (large.empty()) {
    readPlainValue(proto, attribute);
  } else if (const WireField &field = large.back(); field.number == AttributeProto::kGFieldNumber) {
    attribute.kind = Attribute::Kind::Graph;
    attribute.graph = std::make_unique<OnnxGraph>(readGraph(field.payload, depth + 1));
  } else {
    attribute.kind = Attribute::Kind::Tensor;
    attribute.tensor = {field.payload, field.number == AttributeProto::kSparseTensorFieldNumber};
  }
  return attribute;
}

OnnxNode readNode(StringRef message, int depth) {
  NodeProto proto;
  const std::vector<WireField> fields =
      parseExcept(message, {NodeProto::kAttributeFieldNumber, kNodeOverloadField}, proto);
  OnnxNode node{.domain = canonicalDomain(proto.domain()),
                .opType = proto.op_type(),
                .overload = findPayload(fields, kNodeOverloadField).str(),
                .name = proto.name(),
                .inputs = {proto.input().begin(), proto.input().end()},
                .outputs = {proto.output().begin(), proto.output().end()}};
  for (const WireField &field : fields)
    if (field.number == NodeProto::kAttributeFieldNumber)
      node.attributes.push_back(readAttribute(field.payload, depth));
  return node;
}

OnnxGraph readGraph(StringRef message, int depth) {
  if (depth > kMaxNesting)
    refuse("graphs are nested too deeply: the limit is ", kMaxNesting);
  GraphProto proto;
  OnnxGraph graph;
  for (const WireField &field :
       parseExcept(message,
                   {GraphProto::kNodeFieldNumber, GraphProto::kInitializerFieldNumber,
                    GraphProto::kSparseInitializerFieldNumber, GraphProto::kValueInfoFieldNumber},
                   proto)) {
    if (field.number == GraphProto::kNodeFieldNumber) {
      graph.nodes.push_back(readNode(field.payload, depth));
    } else if (field.number != GraphProto::kValueInfoFieldNumber) {
      const StoredTensor tensor{field.payload,
                                field.number == GraphProto::kSparseInitializerFieldNumber};
      // Tools that merge graphs repeat an initializer as it is.
      const auto [entry, isNew] = graph.initializers.emplace(tensor.name(), tensor);
      if (!isNew && entry->second.message != tensor.message)
        refuse("the initializer ", quoted(tensor.name()), " stands twice; remove or rename one");
    }
  }
  for (const auto &input : proto.input())
    if (!graph.initializers.contains(input.name()))
      graph.inputs.push_back(readPort(input.name(), input.type()));
  for (const auto &output : proto.output())
    graph.outputs.push_back(readPort(output.name(), output.type()));
  orderNodes(graph);
  return graph;
}

template <class Imports>
Opsets readOpsets(const Imports &imports) {
  Opsets opsets;
  for (const auto &opset : imports)
    opsets[canonicalDomain(opset.domain())] = opset.version();
  return opsets;
}

void readFunction(StringRef message, OnnxModel &model) {
  FunctionProto proto;
  const std::vector<WireField> fields = parseExcept(
      message, {FunctionProto::kNodeFieldNumber, kFunctionDefaultsField, kFunctionOverloadField},
      proto);
  OnnxFunction function{.opsets = readOpsets(proto.opset_import())};
  function.opsets.insert(model.opsets.begin(), model.opsets.end());
  for (const std::string &name : proto.input())
    function.body.inputs.push_back({.name = name});
  for (const std::string &name : proto.output())
    function.body.outputs.push_back({.name = name});
  for (const WireField &field : fields) {
    if (field.number == FunctionProto::kNodeFieldNumber)
      function.body.nodes.push_back(readNode(field.payload, 0));
    else if (field.number == kFunctionDefaultsField)
      function.defaults.push_back(readAttribute(field.payload, 0));
  }
  llvm::append_range(function.attributeNames, proto.attribute());
  for (const Attribute &fallback : function.defaults)
    function.attributeNames.push_back(fallback.name);
  orderNodes(function.body);
  model.functions[{canonicalDomain(proto.domain()), proto.name(),
                   findPayload(fields, kFunctionOverloadField).str()}] = std::move(function);
}

/// The model's graph and functions, with all else parsed into `proto`.
std::vector<WireField> splitModel(const SourceFile &file, ModelProto &proto) {
  try {
    std::vector<WireField> fields = parseExcept(
        file.bytes(), {ModelProto::kGraphFieldNumber, ModelProto::kFunctionsFieldNumber}, proto);
    if (findPayload(fields, ModelProto::kGraphFieldNumber).empty())
      refuse("not an ONNX model, or a truncated one: it has no graph");
    return fields;
  } catch (const Error &) {
    refuseOtherFormat(file.path(), file.bytes());
    throw;
  }
}

void parseModel(OnnxModel &model) {
  ModelProto proto;
  const std::vector<WireField> fields = splitModel(model.file, proto);
  model.producer = proto.producer_name();
  model.opsets = readOpsets(proto.opset_import());
  // Opsets came with IR version 3, and are written after the graph.
  if (proto.ir_version() < 3)
    model.opsets.emplace("", 1);
  if (model.opsets.empty())
    refuse("the model names no opset, so it is truncated or incomplete");
  model.graph = readGraph(findPayload(fields, ModelProto::kGraphFieldNumber), 0);
  replaceStrings(model.graph);
  for (const WireField &field : fields)
    if (field.number == ModelProto::kFunctionsFieldNumber)
      readFunction(field.payload, model);
}

} // namespace

OnnxModel readModel(const SourceFile &file) {
  OnnxModel model{.file = file};
  parseModel(model);
  return model;
}

} // namespace dlac::importer
