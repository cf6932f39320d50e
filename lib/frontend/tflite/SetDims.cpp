#include "frontend/tflite/SetDims.h"

#include "frontend/common/Inputs.h"
#include "frontend/tflite/Import.h"
#include "frontend/tflite/format/Writer.h"

namespace dlac::importer::tflite {
namespace {

StoredShape storedShapeOf(const TensorInfo &tensor) {
  StoredShape shape{tensor.sizes, tensor.sizes};
  for (size_t axis = 0; axis < tensor.sizes.size(); ++axis)
    if (tensor.isOpen(axis))
      shape.signature[axis] = -1;
  return shape;
}

/// An open size keeps the value that the file was saved with.
StoredShape storedShapeOf(const TensorInfo &tensor, ArrayRef<DeclaredDim> dims) {
  if (tensor.isComplex() && (dims.empty() || dims.back().size != 2))
    refuse("the last axis of ", quoted(tensor.name), " holds the 2 parts of a complex number");
  StoredShape shape;
  for (const DeclaredDim &dim : dims.drop_back(tensor.isComplex())) {
    const size_t axis = shape.sizes.size();
    const int64_t saved = axis < tensor.sizes.size() ? tensor.sizes[axis] : 1;
    shape.sizes.push_back(dim.size < 0 ? saved : dim.size);
    shape.signature.push_back(dim.size < 0 ? -1 : dim.size);
  }
  return shape;
}

class ShapeEditor {
public:
  ShapeEditor(const Model &model, const DimChanges &changes, const ImportOptions &options)
      : model_(model), options_(options), before_(portsOf(model)),
        after_(withChangedDims(before_, changes)) {
    setPorts(model.main().inputs, before_.inputs, after_.inputs);
    setPorts(model.main().outputs, before_.outputs, after_.outputs);
  }

  const std::map<int64_t, StoredShape> &shapes() const { return shapes_; }

  /// TFLite Micro takes every tensor's shape from the file, so the others follow the inputs.
  /// Returns warnings.
  std::vector<std::string> followGraph() {
    if (const std::optional<std::string> fault = faultOf(before_.inputs, 1))
      return {"the new sizes were not tried, and the tensors inside keep their old ones, since the "
              "model does not import: " +
              *fault};
    Graph graph;
    const std::vector<Value *> values = withContext("the new shapes contradict the graph", [&] {
      return importMain(model_, fixed(after_.inputs, 1), options_, graph);
    });
    for (const auto &[port, old, output] :
         llvm::zip(after_.outputs, before_.outputs, model_.main().outputs))
      checkOutput(port, old, *values[output]);
    for (size_t index = 0; index < values.size(); ++index)
      if (values[index])
        follow(int64_t(index), *values[index]);
    const std::optional<std::string> fault = faultOf(after_.inputs, 2);
    if (fault && !faultOf(before_.inputs, 2))
      return {"the graph pins a size that is now open: " + *fault};
    return {};
  }

private:
  void setPorts(ArrayRef<int64_t> tensors, ArrayRef<ModelPort> before, ArrayRef<ModelPort> after) {
    for (size_t index = 0; index < after.size(); ++index) {
      if (after[index].shape == before[index].shape)
        continue;
      if (index >= tensors.size())
        refuse(quoted(after[index].name), " is the model's state, whose shape only the converter ",
               "can change");
      shapes_[tensors[index]] =
          storedShapeOf(model_.main().tensors[tensors[index]], *after[index].shape);
    }
  }

  /// Each open size becomes that multiple of the saved one.
  std::vector<ModelPort> fixed(std::vector<ModelPort> inputs, int64_t factor) const {
    for (auto [port, tensor] : llvm::zip(inputs, model_.main().inputs))
      for (auto [dim, saved] : llvm::zip(*port.shape, model_.main().tensors[tensor].sizes))
        if (dim.size < 0)
          dim = {std::max<int64_t>(saved, 1) * factor};
    return inputs;
  }

  std::optional<std::string> faultOf(const std::vector<ModelPort> &inputs, int64_t factor) const {
    try {
      Graph graph;
      importMain(model_, fixed(inputs, factor), options_, graph);
      return {};
    } catch (const Error &error) {
      return error.what();
    }
  }

  /// Only the sizes that were asked for can be wrong, since the others follow the graph.
  static void checkOutput(const ModelPort &port, const ModelPort &old, const Value &value) {
    if (port.shape == old.shape)
      return;
    ModelPort asked = port;
    if (old.shape)
      for (auto [dim, was] : llvm::zip(*asked.shape, *old.shape))
        if (dim == was)
          dim = {};
    if (!mayMatch(asked, value.shape()))
      refuse("the new shape ", port, " of output ", quoted(port.name),
             " contradicts the graph, which gives ", value.type());
  }

  void follow(int64_t index, const Value &value) {
    const TensorInfo &tensor = model_.main().tensors[index];
    const StoredShape old = storedShapeOf(tensor);
    StoredShape shape = shapes_.contains(index) ? shapes_[index] : old;
    if (tensor.isConstant() || tensor.isVariable() ||
        value.rank() != int64_t(shape.sizes.size()) + tensor.isComplex())
      return;
    for (auto [size, signature, dim] : llvm::zip(shape.sizes, shape.signature, value.shape())) {
      size = dim.isStatic() ? dim.value() : size;
      signature = signature < 0 ? -1 : size;
    }
    if (shape != old)
      shapes_[index] = shape;
    else
      shapes_.erase(index);
  }

  const Model &model_;
  const ImportOptions &options_;
  ModelPorts before_, after_;
  std::map<int64_t, StoredShape> shapes_;
};

} // namespace

std::vector<std::string> setDims(const SourceFile &file, const DimChanges &changes,
                                 const ImportOptions &options, StringRef outputPath,
                                 llvm::raw_ostream &os) {
  const Model model(file);
  ShapeEditor editor(model, changes, options);
  std::vector<std::string> warnings = editor.followGraph();
  if (llvm::any_of(model.main().tensors,
                   [](const TensorInfo &tensor) { return tensor.stored->external_buffer() != 0; }))
    warnings.push_back(text("the weights are in external files; keep them beside ", outputPath));
  writeWithShapes(file, model, editor.shapes(), os);
  return warnings;
}

} // namespace dlac::importer::tflite
