#include "frontend/onnx/rules/microsoft/BlockedLayout.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

namespace dlac::importer {
namespace {

constexpr char kAvoidBlocks[] =
    "; save the model at the level ORT_ENABLE_EXTENDED, or use the original";

struct BlockedImage {
  /// With the padding, or 0 if no weights tell.
  int64_t channels = 0;
  /// Of a convolution that has the same channels.
  Tensor weights;
  /// Whether it has a fifth axis, for the channels of a block.
  bool isSplit = false;
};

std::optional<int64_t> integerOf(const OnnxNode &node, StringRef name) {
  for (const Attribute &attribute : node.attributes)
    if (attribute.name == name && attribute.integers.size() == 1)
      return attribute.integers[0];
  return std::nullopt;
}

bool mapsEachElement(const OnnxNode &node) {
  static constexpr StringRef kKinds[] = {"Add",       "Gelu", "HardSigmoid", "HardSwish",
                                         "LeakyRelu", "Mul",  "QuickGelu",   "Relu",
                                         "Sigmoid",   "Sum",  "Tanh"};
  return llvm::is_contained(kKinds, node.opType);
}

/// Whether the filters from `first` on are all zeros, as those of the padding are.
bool arePadding(const Tensor &weights, int64_t first) {
  const int64_t each = weights.elementCount() / weights.size(0);
  return llvm::all_of(weights.data<float>().drop_front(first * each),
                      [](float weight) { return weight == 0; });
}

/// Follows the blocked images through a model, and drops each width that a node rules out.
class WidthFinder {
public:
  explicit WidthFinder(const SourceFile &file) : file_(file) {}

  void visit(const OnnxGraph &graph) {
    Images images;
    for (const OnnxNode &node : graph.nodes) {
      withContext(node.describe(), [&] { visit(node, graph, images); });
      for (const Attribute &attribute : node.attributes)
        if (attribute.graph) {
          for (const std::string &name : attribute.graph->captures)
            expectPlain(name, images);
          visit(*attribute.graph);
        }
    }
    for (const ModelPort &output : graph.outputs)
      expectPlain(output.name, images);
  }

  BlockedLayout finish() {
    if (widths_.size() > 1 && hasBlockedWeights_)
      refuse("ONNX Runtime laid its weights out in blocks for one CPU (com.microsoft.nchwc), and "
             "nothing in the file shows whether those are 8 or 16 channels wide",
             kAvoidBlocks);
    layout_.width = widths_[0];
    return std::move(layout_);
  }

private:
  using Images = llvm::StringMap<BlockedImage>;

  static void expectPlain(StringRef name, const Images &images) {
    if (images.count(name))
      refuse(quoted(name), " leaves its graph in blocks of channels", kAvoidBlocks);
  }

  void keepWidths(llvm::function_ref<bool(int64_t)> fits) {
    llvm::erase_if(widths_, [&](int64_t width) { return !fits(width); });
    if (widths_.empty())
      refuse("the model's blocks can be neither 8 nor 16 channels wide", kAvoidBlocks);
  }

  Tensor stored(const OnnxNode &node, const OnnxGraph &graph, ElementType element) const {
    const auto found =
        graph.initializers.find(node.inputs.size() > 1 ? StringRef(node.inputs[1]) : "");
    Tensor tensor = found == graph.initializers.end() ? Tensor() : found->second.read(file_);
    if (!tensor || tensor.element() != element || tensor.elementCount() == 0)
      refuse("its input 1 must be an initializer of ", element, kAvoidBlocks);
    return tensor;
  }

  BlockedImage convolved(const OnnxNode &node, const Tensor &weights, bool readsBlocks) {
    const int64_t groups = integerOf(node, "group").value_or(1);
    if (weights.rank() != 4 || groups < 1)
      refuse("it must have weights with 4 axes, and at least one group");
    const int64_t filters = weights.size(0), depth = weights.size(1);
    keepWidths([&](int64_t width) {
      if (filters % width != 0)
        return false;
      if (!readsBlocks)
        return groups == 1 && depth < width;
      return (depth == 1 && groups == filters) ||
             (depth % width == 0 && filters / groups % width == 0);
    });
    // Filters of one number lie alike in any blocks.
    const bool isReordered = weights.elementCount() > filters;
    hasBlockedWeights_ |= isReordered;
    return {filters, isReordered ? weights : Tensor()};
  }

  void leaveBlocks(const BlockedImage &image, int64_t channels) {
    if (image.channels == 0)
      return;
    keepWidths([&](int64_t width) {
      return channels > 0 && channels <= image.channels && image.channels - channels < width &&
             (!image.weights || channels == image.channels ||
              arePadding(unblockedWeights(image.weights, width), channels));
    });
  }

  BlockedImage regrouped(const OnnxNode &node, const Tensor &target, BlockedImage image) {
    const ArrayRef<int64_t> sizes = target.data<int64_t>();
    if (sizes.size() != (image.isSplit ? 4U : 5U) || sizes[0] != 0 || sizes[2] != 0 ||
        sizes[3] != 0 || integerOf(node, "allowzero").value_or(0) != 0)
      refuse("it reshapes an image that lies in blocks of channels", kAvoidBlocks);
    image.isSplit = !image.isSplit;
    if (image.isSplit)
      keepWidths([&](int64_t width) { return width == sizes[4]; });
    layout_.regroupings.insert(&node);
    return image;
  }

  /// What a node of the domain makes. Nothing if that is in plain order.
  std::optional<BlockedImage> ofOwnNode(const OnnxNode &node, const OnnxGraph &graph,
                                        const Images &images) {
    layout_.nodes.insert(&node);
    const auto isImage = [&](size_t index) {
      return images.count(node.inputs[index]) && !images.lookup(node.inputs[index]).isSplit;
    };
    const bool isConv = node.opType == "Conv", readsBlocks = images.count(node.inputs[0]);
    const bool needsBlocks = isConv ? readsBlocks : node.opType != "ReorderInput";
    if ((needsBlocks ? !isImage(0) : readsBlocks) ||
        (node.inputs.size() > 3 && !node.inputs[3].empty() && !isImage(3)))
      refuse("an input of it is in the wrong layout", kAvoidBlocks);
    if (isConv)
      return convolved(node, stored(node, graph, ElementType::F32), readsBlocks);
    if (node.opType != "ReorderOutput")
      return images.lookup(node.inputs[0]);
    leaveBlocks(images.lookup(node.inputs[0]), integerOf(node, "channels").value_or(0));
    return std::nullopt;
  }

  /// What another node makes of blocked images.
  BlockedImage ofOtherNode(const OnnxNode &node, const OnnxGraph &graph, const Images &images) {
    const BlockedImage first = images.lookup(node.inputs[0]);
    if (node.opType == "Reshape" && images.count(node.inputs[0]))
      return regrouped(node, stored(node, graph, ElementType::I64), first);
    const bool areAlike = llvm::all_of(node.inputs, [&](const std::string &name) {
      return images.count(name) && images.lookup(name).isSplit == first.isSplit;
    });
    if (areAlike && mapsEachElement(node))
      return first;
    if (!areAlike || node.opType != "Concat" || integerOf(node, "axis") != 1)
      refuse("it reads an image that lies in blocks of channels", kAvoidBlocks);
    return {.isSplit = first.isSplit};
  }

  void visit(const OnnxNode &node, const OnnxGraph &graph, Images &images) {
    std::optional<BlockedImage> result;
    if (node.domain == "com.microsoft.nchwc" && !node.inputs.empty())
      result = ofOwnNode(node, graph, images);
    else if (llvm::any_of(node.inputs, [&](const std::string &name) { return images.count(name); }))
      result = ofOtherNode(node, graph, images);
    if (result && !node.outputs.empty() && !node.outputs[0].empty())
      images[node.outputs[0]] = *result;
  }

  const SourceFile &file_;
  /// 16 is for AVX-512 and Arm.
  Ints widths_{8, 16};
  bool hasBlockedWeights_ = false;
  BlockedLayout layout_;
};

} // namespace

BlockedLayout findBlockedLayout(const OnnxModel &model) {
  WidthFinder finder(model.file);
  finder.visit(model.graph);
  return finder.finish();
}

Tensor unblockedWeights(const Tensor &weights, int64_t width) {
  // [K / width][C / inner][tap][inner][width]
  const int64_t inner = weights.size(1) < width ? 1 : width;
  return weights
      .reshaped({weights.size(0) / width, weights.size(1) / inner,
                 weights.size(2) * weights.size(3), inner, width})
      .transposed({0, 4, 1, 3, 2})
      .reshaped(weights.sizes());
}

} // namespace dlac::importer
