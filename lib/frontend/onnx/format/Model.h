// An ONNX model as plain structs, so that the rest of the importer needs no protobuf.
#pragma once

#include "frontend/common/Ports.h"
#include "frontend/onnx/format/TensorProto.h"

#include <map>

namespace dlac::importer {

/// Graphs within attributes, and functions within functions.
constexpr int kMaxNesting = 64;

struct OnnxGraph;

struct Attribute {
  enum class Kind {
    Other,
    Integer,
    Number,
    String,
    Integers,
    Numbers,
    Strings,
    Tensor,
    Graph,
    Type
  };

  std::string name;
  /// In a function's body, the name of the caller's attribute that it stands for.
  std::string reference;
  Kind kind = Kind::Other;
  /// A single value is a list of one.
  Ints integers;
  std::vector<double> numbers;
  std::vector<std::string> strings;
  StoredTensor tensor;
  std::unique_ptr<OnnxGraph> graph;
  std::unique_ptr<ModelPort> type;
};

inline std::string canonicalDomain(StringRef domain) {
  return domain == "ai.onnx" ? "" : domain.str();
}

/// A domain is empty for ONNX's default one, and so is the name of an absent input or output.
struct OnnxNode {
  std::string domain;
  std::string opType;
  std::string overload;
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;

  /// Its name, or its first output's if it has none.
  StringRef label() const { return name.empty() && !outputs.empty() ? outputs[0] : name; }
  /// For messages: Conv 'stem/conv1'.
  std::string describe() const { return text(opType, " ", quoted(label())); }
};

struct OnnxGraph {
  /// Without those that have an initializer.
  std::vector<ModelPort> inputs;
  std::vector<ModelPort> outputs;
  std::map<StringRef, StoredTensor> initializers;
  /// Each comes after the nodes whose results it uses.
  std::vector<OnnxNode> nodes;
  /// The names that it uses and does not define.
  std::vector<std::string> captures;
};

using Opsets = std::map<std::string, int64_t>;

struct OnnxFunction {
  OnnxGraph body;
  Opsets opsets;
  /// Of all the attributes that it declares, with a default or without.
  std::vector<std::string> attributeNames;
  std::vector<Attribute> defaults;
};

struct OnnxModel {
  /// By domain, name and overload.
  using Functions = std::map<std::tuple<std::string, std::string, std::string>, OnnxFunction>;

  SourceFile file;
  OnnxGraph graph;
  Opsets opsets;
  Functions functions;
  /// The tool that wrote it.
  std::string producer;

  /// Where ONNX's text and ONNX Runtime disagree, ONNX's own files mean the text. Exporters are
  /// checked against ONNX Runtime, so all others mean what that computes.
  bool followsOnnxText() const { return producer == "backend-test"; }

  ModelPorts ports() const { return {graph.inputs, graph.outputs}; }
};

/// Reads no weights. Refuses a file that is not a model, and a graph that has a cycle.
OnnxModel readModel(const SourceFile &file);

/// Its inputs, and what its subgraphs capture.
SmallVector<StringRef> namesUsedBy(const OnnxNode &node);

/// Sorts the nodes, keeping their order where it is valid, and finds the captures.
void orderNodes(OnnxGraph &graph);

} // namespace dlac::importer
