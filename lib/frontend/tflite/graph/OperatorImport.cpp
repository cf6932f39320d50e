#include "frontend/tflite/graph/OperatorImport.h"

#include "ir/ops/Movement.h"

namespace dlac::importer::tflite {

Encoding encodingOf(const TensorInfo &tensor) {
  if (tensor.scales.size() != 1)
    refuse("tensor ", quoted(tensor.name), " has ", tensor.scales.size(), " scales, but needs one");
  const Encoding encoding{tensor.scales[0], tensor.zeroPoints[0]};
  withContext("tensor " + quoted(tensor.name), [&] { encoding.check(tensor.element()); });
  return encoding;
}

Value *channelsFirstSource(const Value *x) {
  const auto *transpose = x->producedBy<TransposeOp>();
  return transpose && transpose->permutation == Ints{0, 2, 3, 1} ? x->producer()->input() : nullptr;
}

Value *OperatorImport::input(size_t index) const {
  if (!has(index))
    refuse("its input ", index, " is missing");
  return operands_[index];
}

const TensorInfo &OperatorImport::info(size_t index) const {
  input(index);
  const TensorInfo &tensor = scope_.subgraph().tensors[op_.inputs[index]];
  if (const auto *params = tensor.stored->quantization(); params && params->details_kind() != 0)
    refuse("tensor ", quoted(tensor.name),
           " is quantised by blocks or in a custom way, which LiteRT's reference kernels do not "
           "define; quantise it for each channel");
  return tensor;
}

Values OperatorImport::allInputs() const {
  for (size_t index = 0; index < std::max<size_t>(operands_.size(), 1); ++index)
    input(index);
  return operands_;
}

const TensorInfo &OperatorImport::resultInfo(size_t index) const {
  if (index >= op_.outputs.size())
    refuse("its output ", index, " is missing");
  return scope_.subgraph().tensors[op_.outputs[index]];
}

bool OperatorImport::isQuantized(size_t index) const {
  using enum ElementType;
  const ElementType element = input(index)->element();
  return (element == I8 || element == U8 || element == I16) && !info(index).scales.empty();
}

Dim OperatorImport::size(size_t index) const {
  const Shape all = sizes(index);
  expectLength(text("its input ", index), all.size(), 1);
  return all[0];
}

Value *OperatorImport::folded(Value *x) {
  const Tensor contents = x->constant() ? Tensor() : scope_.resolver().constant(x);
  return contents ? constant(contents) : x;
}

Value *OperatorImport::channelsFirst(Value *x) {
  expectRank(x, "an image", 2, kMaxRank);
  Value *source = channelsFirstSource(x);
  return source ? source : moveAxis(x, x->rank() - 1, 1);
}

const void *OperatorImport::emptyTable() {
  // A list of no fields, and then a table that refers to it.
  alignas(4) static constexpr uint8_t kBytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return kBytes + 4;
}

} // namespace dlac::importer::tflite
