#include "frontend/onnx/Fingerprint.h"

#include "frontend/onnx/format/TypeCodes.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/xxhash.h>

#include <bit>

namespace dlac::importer {
namespace {

/// Things whose order means nothing are hashed apart, and summed.
template <class... Parts>
uint64_t hashOf(const Parts &...parts) {
  return llvm::xxHash64((text(parts, '\0') + ...));
}

template <class Range>
uint64_t hashOfList(const Range &items) {
  return hashOf(joined(items, StringRef("\0", 1)));
}

uint64_t hashGraph(const OnnxGraph &graph, const SourceFile &file);

uint64_t hashTensor(const StoredTensor &stored, const SourceFile &file) {
  const Tensor tensor = stored.read(file);
  return hashOf(codeOfElement(tensor.element()), hashOfList(tensor.sizes()),
                llvm::xxHash64(llvm::toStringRef(tensor.unpacked().bytes())));
}

uint64_t hashAttributes(ArrayRef<Attribute> attributes, const SourceFile &file) {
  const auto bitsOf = [](double number) { return std::bit_cast<uint64_t>(number); };
  uint64_t sum = 0;
  for (const Attribute &attribute : attributes)
    sum += hashOf(
        attribute.name, attribute.reference, hashOfList(attribute.integers),
        hashOfList(llvm::map_range(attribute.numbers, bitsOf)), hashOfList(attribute.strings),
        attribute.kind == Attribute::Kind::Tensor ? hashTensor(attribute.tensor, file) : 0,
        attribute.graph ? hashGraph(*attribute.graph, file) : 0);
  return sum;
}

uint64_t hashNames(ArrayRef<ModelPort> ports) {
  return hashOfList(llvm::map_range(ports, [](const ModelPort &port) { return port.name; }));
}

uint64_t hashContents(const OnnxGraph &graph, const SourceFile &file) {
  uint64_t sum = 0;
  for (const auto &[name, tensor] : graph.initializers)
    sum += hashOf(name, hashTensor(tensor, file));
  for (const OnnxNode &node : graph.nodes)
    sum += hashOf(node.domain, node.opType, node.overload, hashOfList(node.inputs),
                  hashOfList(node.outputs), hashAttributes(node.attributes, file));
  return sum;
}

uint64_t hashGraph(const OnnxGraph &graph, const SourceFile &file) {
  return hashOf(hashNames(graph.inputs), hashNames(graph.outputs), hashContents(graph, file));
}

} // namespace

// Which tensors are its outputs changes no tensor's values.
uint64_t hashModel(const OnnxModel &model) {
  const auto opset = model.opsets.find("");
  uint64_t sum = hashOf(opset == model.opsets.end() ? 0 : opset->second,
                        hashContents(model.graph, model.file));
  for (const auto &[key, function] : model.functions)
    sum +=
        hashOf(std::get<0>(key), std::get<1>(key), std::get<2>(key),
               hashGraph(function.body, model.file), hashAttributes(function.defaults, model.file));
  return sum;
}

} // namespace dlac::importer
