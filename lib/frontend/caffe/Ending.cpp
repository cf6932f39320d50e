#include "frontend/caffe/Ending.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace dlac::importer::caffe {
namespace {

/// The forks number and name their types in different ways, so the weights tell. Where old files
/// give other blobs four axes, the first has size 1.
bool convolves(const StoredLayer &layer) {
  return !layer.blobs.empty() && layer.blobs[0].sizes.size() == 4 && layer.blobs[0].sizes[0] > 1;
}

bool readsAny(const StoredLayer &layer, const llvm::StringSet<> &blobs) {
  return llvm::any_of(layer.bottoms, [&](StringRef name) { return blobs.contains(name); });
}

/// The caffemodel's layers that are not in the prototxt, and follow from `blob`.
std::vector<const StoredLayer *> droppedBehind(const Model &model, StringRef blob) {
  llvm::StringSet<> kept, reached{blob};
  for (const Layer &layer : model.prototxt.layers)
    kept.insert(layer.name);
  std::vector<const StoredLayer *> dropped;
  for (const StoredLayer &layer : model.weights.storedLayers())
    if (!kept.contains(layer.name) && readsAny(layer, reached)) {
      dropped.push_back(&layer);
      reached.insert(layer.tops.begin(), layer.tops.end());
    }
  return dropped;
}

/// In a head, no weights follow a convolution.
bool isHead(ArrayRef<const StoredLayer *> layers) {
  llvm::StringSet<> convolved;
  for (const StoredLayer *layer : layers) {
    const bool followsConvolution = readsAny(*layer, convolved);
    if (followsConvolution && !layer->blobs.empty())
      return false;
    if (followsConvolution || convolves(*layer))
      convolved.insert(layer->tops.begin(), layer->tops.end());
  }
  return true;
}

} // namespace

std::optional<std::string> checkEnding(const Model &model) {
  // A cut leaves the last layer's tops unread.
  const std::vector<std::string> &ends = model.prototxt.layers.back().tops;
  const auto end = llvm::find_if(
      ends, [&](const std::string &top) { return llvm::is_contained(model.net.outputs, top); });
  if (end == ends.end())
    return {};
  const std::vector<const StoredLayer *> dropped = droppedBehind(model, *end);
  const auto next =
      llvm::find_if(dropped, [](const StoredLayer *layer) { return !layer->blobs.empty(); });
  if (next == dropped.end())
    return {};
  const std::string cause = text("the prototxt ends at ", quoted(*end),
                                 ", but the caffemodel goes on with layer ", quoted((*next)->name));
  // Without a layer that runs in place, the output would have its name, but not its values.
  if (!isHead(dropped) || llvm::is_contained((*next)->tops, *end))
    refuse(cause, "; the prototxt seems truncated, so download or copy it again. If it is meant to "
                  "end there, give its last top another name");
  return cause + "; the prototxt may be truncated";
}

} // namespace dlac::importer::caffe
