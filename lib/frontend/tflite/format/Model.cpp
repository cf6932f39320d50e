#include "frontend/tflite/format/Model.h"

#include "frontend/common/FileKinds.h"
#include "frontend/tflite/format/Sparsity.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

namespace dlac::importer::tflite {
namespace {

constexpr uint32_t kSchemaVersion = 3;
/// Tables may share their strings and lists, so a small file could stand for gigabytes.
constexpr size_t kMostExpansion = 64;

template <class... Parts>
[[noreturn]] void refuseDamage(const Parts &...parts) {
  refuse("the TensorFlow Lite (TFLite) file is truncated or damaged: ", parts...,
         "; download or convert it again");
}

const schema::Root &verifiedRoot(StringRef bytes) {
  refuseFailedDownload(bytes);
  if (bytes.size() < 8)
    refuseDamage("it has only ", bytes.size(), " bytes");
  if (bytes.substr(4, 4) != schema::RootIdentifier())
    refuse("not a TensorFlow Lite (TFLite) model, or a damaged one: it lacks the identifier TFL3; "
           "a model of another format needs that format's extension");
  // A larger file has its buffers behind the tables.
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(bytes.bytes_begin(), size, 16, size);
  if (!schema::VerifyRootBuffer(verifier))
    refuseDamage("one of its tables lies outside its ", bytes.size(), " bytes or is malformed");
  const schema::Root &root = *schema::GetRoot(bytes.data());
  if (root.version() != kSchemaVersion)
    refuse("the TFLite file has the schema version ", root.version(), ", and dlac reads version ",
           kSchemaVersion, "; convert the model again");
  return root;
}

template <class T>
std::vector<const T *> tablesOf(const flatbuffers::Vector<flatbuffers::Offset<T>> *list) {
  return list ? std::vector<const T *>(list->begin(), list->end()) : std::vector<const T *>();
}

template <class T>
const T &tableAt(const flatbuffers::Vector<flatbuffers::Offset<T>> *list, uint32_t index,
                 StringRef what) {
  if (!list || index >= list->size())
    refuseDamage("it refers to ", what, " ", index, ", but has ", list ? list->size() : 0);
  return *list->Get(index);
}

StringRef charsOf(const flatbuffers::Vector<uint8_t> *list) {
  return list ? StringRef(reinterpret_cast<const char *>(list->data()), list->size()) : "";
}

Ints tensorIndices(const flatbuffers::Vector<int32_t> *list, size_t tensorCount, int64_t least) {
  Ints indices = integersOf(list);
  for (const int64_t index : indices)
    if (index < least || index >= int64_t(tensorCount))
      refuseDamage("it refers to tensor ", index, " of a subgraph that has ", tensorCount);
  return indices;
}

void makeNamesUnique(std::vector<TensorInfo> &tensors) {
  llvm::StringSet<> taken;
  for (size_t index = 0; index < tensors.size(); ++index) {
    std::string &name = tensors[index].name;
    if (name.empty())
      name = text("tensor_", index);
    while (!taken.insert(name).second)
      name += text("_", index);
  }
}

} // namespace

ElementType TensorInfo::element() const {
  const StringRef word = isComplex() ? "F32" : schema::EnumNameElement(stored->element());
  const ArrayRef<StringRef> known = spellings(ElementType());
  const StringRef *found = llvm::find(known, word.lower());
  if (found == known.end())
    refuse("tensor ", quoted(name), " has the element type ",
           word.empty() ? text(int(stored->element())) : word.str(),
           ", and dlac computes only with numbers and bools");
  return ElementType(found - known.begin());
}

bool TensorInfo::isConstant() const {
  return !isVariable() &&
         (!bytes.empty() || stored->external_buffer() != 0 || llvm::is_contained(sizes, 0));
}

bool TensorInfo::isOpen(size_t axis) const {
  const auto *signature = stored->signature();
  return signature && signature->size() == sizes.size() && signature->Get(axis) < 0;
}

Model::Model(const SourceFile &file)
    : file_(file), root_(verifiedRoot(file.bytes())),
      budgetBytes_(kMostExpansion * file.bytes().size()) {
  for (const schema::Metadata *entry : tablesOf(root_.metadata()))
    if (stringOf(entry->name()) == "COMPRESSION_METADATA")
      refuse("its weights were compressed for TFLite Micro; give the model as it was before that");
  for (const schema::Subgraph *stored : tablesOf(root_.subgraphs()))
    subgraphs_.push_back(readSubgraph(*stored));
  if (subgraphs_.empty())
    refuseDamage("it has no subgraph");
  // Metadata may come last, and be all that a cut has taken.
  for (const schema::Buffer *buffer : tablesOf(root_.buffers()))
    bytesAt(buffer->offset(), buffer->size());
}

const Subgraph &Model::subgraph(int64_t index) const {
  if (index < 0 || index >= int64_t(subgraphs_.size()))
    refuseDamage("it refers to subgraph ", index, ", but has ", subgraphs_.size());
  return subgraphs_[index];
}

void Model::spend(size_t bytes) {
  if (bytes > budgetBytes_)
    refuseDamage("its tables repeat each other's contents more than ", kMostExpansion, " times");
  budgetBytes_ -= bytes;
}

StringRef Model::bytesAt(uint64_t offset, uint64_t size) const {
  const StringRef all = file_.bytes();
  if (offset <= 1)
    return {};
  if (offset > all.size() || size > all.size() - offset)
    refuseDamage("a buffer of ", size, " bytes at ", offset, " lies outside its ", all.size(),
                 " bytes");
  return all.substr(offset, size);
}

TensorInfo Model::readTensorInfo(const schema::Tensor &stored) {
  TensorInfo tensor{&stored, stringOf(stored.name()).str(), integersOf(stored.shape())};
  if (stored.buffer() != 0) {
    const schema::Buffer &buffer = tableAt(root_.buffers(), stored.buffer(), "buffer");
    tensor.bytes =
        buffer.offset() > 1 ? bytesAt(buffer.offset(), buffer.size()) : charsOf(buffer.bytes());
  }
  if (const schema::Quantization *params = stored.quantization(); params && params->scales()) {
    tensor.scales.assign(params->scales()->begin(), params->scales()->end());
    tensor.zeroPoints = integersOf(params->zero_points());
    spend(tensor.zeroPoints.size_in_bytes());
    tensor.zeroPoints.resize(tensor.scales.size(),
                             tensor.zeroPoints.empty() ? 0 : tensor.zeroPoints[0]);
    // Converters have written the weights' axis for a bias.
    tensor.quantizedAxis = tensor.sizes.size() == 1 ? 0 : params->axis();
  }
  spend(sizeof(TensorInfo) + tensor.name.size() + tensor.sizes.size_in_bytes() +
        tensor.zeroPoints.size_in_bytes());
  return tensor;
}

Operator Model::readOperator(const schema::Operator &stored, size_t tensorCount) {
  const schema::OperatorCode &code = tableAt(root_.codes(), stored.code(), "operator code");
  const auto builtin = schema::Builtin(std::max<int32_t>(code.short_builtin(), code.builtin()));
  Operator op{&stored, schema::EnumNameBuiltin(builtin), builtin == schema::Builtin_CUSTOM};
  if (op.isCustom)
    op.type = stringOf(code.custom()).str();
  else if (op.type.empty())
    op.type = text("BUILTIN_", int32_t(builtin));
  op.inputs = tensorIndices(stored.inputs(), tensorCount, -1);
  op.outputs = tensorIndices(stored.outputs(), tensorCount, 0);
  op.intermediates = tensorIndices(stored.intermediates(), tensorCount, -1);
  op.customOptions = stored.custom_options_offset() > 1
                         ? bytesAt(stored.custom_options_offset(), stored.custom_options_size())
                         : charsOf(stored.custom_options());
  spend(sizeof(Operator) + op.type.size() + op.inputs.size_in_bytes() + op.outputs.size_in_bytes() +
        op.intermediates.size_in_bytes());
  return op;
}

Subgraph Model::readSubgraph(const schema::Subgraph &stored) {
  Subgraph graph;
  for (const schema::Tensor *tensor : tablesOf(stored.tensors()))
    graph.tensors.push_back(readTensorInfo(*tensor));
  makeNamesUnique(graph.tensors);
  graph.inputs = tensorIndices(stored.inputs(), graph.tensors.size(), 0);
  graph.outputs = tensorIndices(stored.outputs(), graph.tensors.size(), 0);
  spend(graph.inputs.size_in_bytes() + graph.outputs.size_in_bytes());
  for (const schema::Operator *op : tablesOf(stored.operators()))
    graph.operators.push_back(readOperator(*op, graph.tensors.size()));
  return graph;
}

Tensor Model::readExternal(const TensorType &type, uint32_t id) const {
  for (const schema::ExternalBuffer *buffer : tablesOf(root_.external_buffers())) {
    if (buffer->id() != id)
      continue;
    if (!stringOf(buffer->packing()).empty())
      refuse("it is packed as ", quoted(stringOf(buffer->packing())),
             " for one device; give a model with plain weights");
    const SourceFile file = file_.openBeside(
        stringOf(tableAt(root_.groups(), buffer->group(), "group of buffers").location()));
    const StringRef bytes = file.bytes().substr(buffer->offset(), buffer->size());
    if (bytes.size() != buffer->size())
      refuse("its file ", quoted(file.path()), " is truncated; download it again");
    return file.readTensor(type, bytes);
  }
  refuseDamage("it lacks the external buffer ", id);
}

Tensor Model::read(const TensorInfo &tensor) const {
  TensorType type{tensor.element(), toShape(tensor.sizes)};
  if (tensor.isComplex())
    type.shape.push_back(2);
  return withContext("tensor " + quoted(tensor.name), [&] {
    checkLimits(type);
    if (const uint32_t id = tensor.stored->external_buffer())
      return readExternal(type, id);
    if (const schema::Sparsity *sparsity = tensor.stored->sparsity())
      return densified(type, *sparsity, tensor.bytes);
    if (int64_t(tensor.bytes.size()) < type.packedBytes())
      refuseDamage("the buffer has ", tensor.bytes.size(), " bytes, where ", type, " needs ",
                   type.packedBytes());
    // Some writers pad a buffer, and LiteRT takes that.
    return file_.readTensor(type, tensor.bytes.take_front(type.packedBytes()));
  });
}

} // namespace dlac::importer::tflite
