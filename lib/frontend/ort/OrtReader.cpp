#include "frontend/common/FileKinds.h"
#include "frontend/common/FlatBuffers.h"
#include "frontend/onnx/format/Labels.h"
#include "frontend/onnx/format/TypeCodes.h"
#include "frontend/ort/OrtFile.h"

#include <Ort_generated.h>

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

namespace dlac::importer {
namespace {

/// Versions 1 to 6 differ only in what is not read here.
constexpr int kNewestOrtVersion = 6;
constexpr size_t kMostLabelBytes = 1 << 24;
/// Tables may share their strings and lists, so a small file could stand for gigabytes.
constexpr size_t kMostExpansion = 64;

/// An absent list is empty.
template <class T>
auto entries(const flatbuffers::Vector<T> *list) {
  using Iterator = typename flatbuffers::Vector<T>::const_iterator;
  return list ? llvm::make_range(list->begin(), list->end())
              : llvm::make_range(Iterator(), Iterator());
}

Tensor readTable(const ort::Tensor &tensor, const SourceFile &file) {
  const TensorType type{elementOfCode(tensor.element()), toShape(integersOf(tensor.sizes()))};
  checkLimits(type);
  if (tensor.external_offset() >= 0)
    refuse("its data is in another file, as in a training checkpoint; give a model for inference");
  const auto *bytes = tensor.bytes();
  return file.readTensor(
      type, bytes ? StringRef(reinterpret_cast<const char *>(bytes->data()), bytes->size()) : "");
}

Tensor readTable(const ort::SparseTensor &tensor, const SourceFile &file) {
  return densify(readTable(*tensor.values(), file), readTable(*tensor.indices(), file),
                 integersOf(tensor.sizes()));
}

std::optional<StringTensor> readOrtStrings(StringRef place) {
  const auto &tensor = *reinterpret_cast<const ort::Tensor *>(place.data());
  if (tensor.element() != kStringCode)
    return {};
  StringTensor result{integersOf(tensor.sizes())};
  size_t bytes = 0;
  for (const flatbuffers::String *string : entries(tensor.strings())) {
    // Entries may share a string, so the file's size does not bound theirs.
    if ((bytes += string->size() + 1) > kMostLabelBytes)
      refuse("a tensor's strings are past the limit of ", kMostLabelBytes, " bytes");
    result.strings.push_back(string->str());
  }
  return result;
}

template <class Table>
StoredTensor storedAt(const Table &table) {
  return {.message = {reinterpret_cast<const char *>(&table), 1},
          .decode =
              [](StringRef place, const SourceFile &file) {
                return readTable(*reinterpret_cast<const Table *>(place.data()), file);
              },
          .decodeStrings = std::is_same_v<Table, ort::Tensor> ? readOrtStrings : nullptr};
}

ModelPort readOrtPort(const std::string &name, const ort::Type *type,
                      llvm::function_ref<void(const DeclaredDim &)> onAxis) {
  ModelPort port{.name = name};
  if (const ort::SequenceType *sequence = type ? type->kind_as_SequenceType() : nullptr) {
    port.kind = PortKind::Sequence;
    type = sequence->item();
  }
  if (type && type->kind_as_MapType())
    port.labelling = Labelling::Columns;
  if (!type || type->kind_as_MapType())
    return port;
  const ort::TensorType *tensor = type->kind_as_TensorType();
  if (!tensor)
    refuse(quoted(name), ": only tensors and sequences of them are supported");
  declareElement(port, tensor->element());
  if (!tensor->shape())
    return port;
  port.shape.emplace();
  for (const ort::Axis *axis : entries(tensor->shape()->axes())) {
    const ort::Extent *extent = axis->extent();
    port.shape->push_back(declaredDim(extent && extent->kind() == 1 ? extent->size() : -1,
                                      extent && extent->kind() == 2 ? stringOf(extent->name()) : "",
                                      name, port.shape->size()));
    onAxis(port.shape->back());
  }
  return port;
}

class OrtGraphReader {
public:
  explicit OrtGraphReader(size_t fileBytes) : budgetBytes_(kMostExpansion * fileBytes) {}

  OnnxGraph read(const ort::Graph &stored, int depth = 0) {
    if (depth > kMaxNesting)
      refuse("graphs are nested too deeply: the limit is ", kMaxNesting);
    OnnxGraph graph;
    const auto addInitializer = [&](StringRef name, const StoredTensor &tensor) {
      if (!graph.initializers.emplace(name, tensor).second)
        refuse("the initializer ", quoted(name), " stands twice, so the file is damaged");
    };
    for (const ort::Tensor *tensor : entries(stored.initializers()))
      addInitializer(stringOf(tensor->name()), storedAt(*tensor));
    for (const ort::SparseTensor *tensor : entries(stored.sparse_initializers()))
      addInitializer(stringOf(tensor->values()->name()), storedAt(*tensor));

    llvm::StringMap<const ort::Type *> types;
    for (const ort::Declaration *declaration : entries(stored.declarations()))
      types[copy(declaration->name())] = declaration->type();
    for (const std::string &name : copy(stored.inputs()))
      if (!graph.initializers.contains(name))
        graph.inputs.push_back(read(name, types.lookup(name)));
    for (const std::string &name : copy(stored.outputs()))
      graph.outputs.push_back(read(name, types.lookup(name)));
    for (const ort::Node *node : entries(stored.nodes()))
      graph.nodes.push_back(read(*node, depth));
    orderNodes(graph);
    return graph;
  }

private:
  void spend(size_t bytes) {
    if (bytes > budgetBytes_)
      refuse("the .ort file is damaged: its lists repeat each other without end");
    budgetBytes_ -= bytes;
  }

  std::string copy(const flatbuffers::String *string) {
    spend(stringOf(string).size() + 1);
    return stringOf(string).str();
  }

  std::vector<std::string>
  copy(const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>> *list) {
    std::vector<std::string> strings;
    for (const flatbuffers::String *string : entries(list))
      strings.push_back(copy(string));
    return strings;
  }

  ModelPort read(const std::string &name, const ort::Type *type) {
    return readOrtPort(name, type, [&](const DeclaredDim &dim) { spend(dim.name.size() + 1); });
  }

  OnnxNode read(const ort::Node &stored, int depth) {
    OnnxNode node{.domain = canonicalDomain(copy(stored.domain())),
                  .opType = copy(stored.op_type()),
                  .name = copy(stored.name()),
                  .inputs = copy(stored.inputs()),
                  .outputs = copy(stored.outputs())};
    for (const ort::Attribute *attribute : entries(stored.attributes())) {
      const Attribute &added = node.attributes.emplace_back(read(*attribute, depth));
      spend(added.integers.size() + added.numbers.size());
    }
    return node;
  }

  Attribute read(const ort::Attribute &stored, int depth) {
    using enum Attribute::Kind;
    const std::string name = copy(stored.name());
    switch (stored.kind()) {
    case ort::AttributeKind_Integer:
      return {.name = name, .kind = Integer, .integers = {stored.integer()}};
    case ort::AttributeKind_Number:
      return {.name = name, .kind = Number, .numbers = {stored.number()}};
    case ort::AttributeKind_String:
      return {.name = name, .kind = String, .strings = {copy(stored.text())}};
    case ort::AttributeKind_Integers:
      return {.name = name, .kind = Integers, .integers = integersOf(stored.integers())};
    case ort::AttributeKind_Numbers: {
      const auto numbers = entries(stored.numbers());
      return {.name = name, .kind = Numbers, .numbers = {numbers.begin(), numbers.end()}};
    }
    case ort::AttributeKind_Strings:
      return {.name = name, .kind = Strings, .strings = copy(stored.texts())};
    default:
      break;
    }
    if (stored.kind() == ort::AttributeKind_Tensor && stored.tensor())
      return {.name = name, .kind = Tensor, .tensor = storedAt(*stored.tensor())};
    if (stored.kind() == ort::AttributeKind_Graph && stored.graph())
      return {.name = name,
              .kind = Graph,
              .graph = std::make_unique<OnnxGraph>(read(*stored.graph(), depth + 1))};
    return {.name = name};
  }

  size_t budgetBytes_;
};

const ort::File &verifiedRoot(StringRef bytes) {
  refuseFailedDownload(bytes);
  if (bytes.substr(4, 4) != ort::FileIdentifier())
    refuse(
        "not an ONNX Runtime .ort file: it lacks the identifier ORTM; an ONNX model needs a name "
        "that ends in .onnx");
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    refuse("the .ort file has ", bytes.size(), " bytes, past the format's limit of 2 GiB");
  // A subgraph is three tables deep, and each table takes some bytes of its own.
  flatbuffers::Verifier verifier(bytes.bytes_begin(), bytes.size(), 4 * kMaxNesting, bytes.size());
  if (!ort::VerifyFileBuffer(verifier))
    refuse("the .ort file is truncated or damaged: one of its tables lies outside its ",
           bytes.size(), " bytes or is malformed; download or convert it again");
  const ort::File &root = *ort::GetFile(bytes.data());
  if (int version = 0;
      stringOf(root.version()).getAsInteger(10, version) || version > kNewestOrtVersion)
    refuse("the .ort file has the format version ", quoted(stringOf(root.version())),
           ", and dlac reads those up to ", kNewestOrtVersion,
           "; give the ONNX model that it was made from");
  return root;
}

/// Up to IR version 3 weights are inputs too, and the optimiser leaves the input of one that it
/// drops.
void removeUnusedInputs(OnnxGraph &graph) {
  llvm::StringSet<> used;
  for (const OnnxNode &node : graph.nodes)
    for (const StringRef name : namesUsedBy(node))
      used.insert(name);
  for (const ModelPort &output : graph.outputs)
    used.insert(output.name);
  llvm::erase_if(graph.inputs, [&](const ModelPort &input) { return !used.contains(input.name); });
}

} // namespace

OnnxModel readOrtModel(const SourceFile &file) {
  const ort::Model &stored = *verifiedRoot(file.bytes()).model();
  OnnxModel model{.file = file, .graph = OrtGraphReader(file.bytes().size()).read(*stored.graph())};
  replaceStrings(model.graph);
  model.producer = stringOf(stored.producer());
  for (const ort::Opset *opset : entries(stored.opsets()))
    model.opsets[canonicalDomain(stringOf(opset->domain()))] = opset->version();
  if (stored.ir_version() <= 3)
    removeUnusedInputs(model.graph);
  return model;
}

} // namespace dlac::importer
