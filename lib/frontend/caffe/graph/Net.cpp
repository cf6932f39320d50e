#include "frontend/caffe/graph/Net.h"

#include "frontend/caffe/graph/DataLayers.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

#include <utility>

namespace dlac::importer::caffe {
namespace {

/// Caffe's interfaces set the phase and the level, and keep the file's stages.
bool meets(Fields rule, ArrayRef<std::string> stages) {
  const auto isOn = [&](const std::string &stage) { return llvm::is_contained(stages, stage); };
  return (!rule.has("phase") || rule.word("phase") == "TEST") && rule.integer("min_level") <= 0 &&
         rule.integer("max_level") >= 0 && llvm::all_of(rule.words("stage"), isOn) &&
         llvm::none_of(rule.words("not_stage"), isOn);
}

bool isIncluded(const Layer &layer, ArrayRef<std::string> stages) {
  const auto anyMet = [&](StringRef rules) {
    return llvm::any_of(layer.fields.children(rules),
                        [&](Fields rule) { return meets(rule, stages); });
  };
  if (layer.fields.has("include") && layer.fields.has("exclude"))
    refuse("it has both include and exclude rules; keep one kind");
  return layer.fields.has("include") ? anyMet("include") : !anyMet("exclude");
}

bool onlyJudges(const Layer &layer) {
  return layer.typeEndsWith("Loss") || layer.typeEndsWith("Accuracy") ||
         layer.is("DetectionEvaluate") || layer.is("HDF5Output");
}

bool onlyMoves(const Layer &layer) {
  return llvm::any_of(ArrayRef<StringRef>{"Concat", "Flatten", "Reshape", "Slice", "Split"},
                      [&](StringRef type) { return layer.is(type); });
}

class NetBuilder {
public:
  explicit NetBuilder(const Prototxt &file) {
    for (const NetInput &input : declaredInputs(file.net()))
      define(input.port.name).input = input;
    const std::vector<std::string> stages = file.net().child("state").words("stage");
    std::vector<const Layer *> included;
    for (const Layer &layer : file.layers)
      if (withContext(layer.describe(), [&] { return isIncluded(layer, stages); }))
        included.push_back(&layer);
    hasInputs_ = !blobs_.empty() ||
                 llvm::any_of(included, [](const Layer *layer) { return givesInputs(*layer); });
    // Some training files read data only in the TRAIN phase.
    if (const auto first = llvm::find_if(file.layers, givesInputs);
        !hasInputs_ && first != file.layers.end()) {
      included.insert(included.begin(), &*first);
      hasInputs_ = true;
    }
    for (const Layer *layer : included)
      withContext(layer->describe(), [&] { add(*layer); });
  }

  Net finish() {
    Net net;
    for (Blob &blob : blobs_)
      if ((blob.isNeeded = blob.mayBeOutput))
        net.outputs.push_back(blob.name);
    if (net.outputs.empty())
      refuse("no layer of the TEST phase computes an output; the prototxt may be truncated");
    for (Step &step : llvm::reverse(steps_)) {
      if (llvm::none_of(step.tops, [&](size_t top) { return blobs_[top].isNeeded; }))
        continue;
      for (const size_t bottom : step.bottoms)
        blobs_[bottom].isNeeded = true;
      net.layers.push_back(std::move(step.layer));
    }
    std::ranges::reverse(net.layers);
    for (const Blob &blob : blobs_)
      if (blob.input && blob.isNeeded)
        net.inputs.push_back(*blob.input);
    return net;
  }

private:
  /// A layer that runs in place makes a new one of the same name.
  struct Blob {
    std::string name;
    std::optional<NetInput> input = {};
    bool isLabel = false, isLoss = false, mayBeOutput = false, isNeeded = false;
  };
  struct Step {
    Layer layer;
    SmallVector<size_t> bottoms = {}, tops = {};
  };

  Blob &define(const std::string &name, ArrayRef<std::string> bottoms = {}) {
    if (latest_.count(name) && !llvm::is_contained(bottoms, name))
      refuse("the blob ", quoted(name), " is written a second time, and not in place");
    if (latest_.count(name))
      blobs_[latest_[name]].mayBeOutput = false;
    latest_[name] = blobs_.size();
    return blobs_.emplace_back(Blob{name});
  }

  size_t find(const std::string &name) const {
    if (!latest_.count(name))
      refuse("no input and no earlier layer of the TEST phase gives its bottom ", quoted(name));
    return latest_.lookup(name);
  }

  void add(const Layer &layer) {
    // People also write their pictures into the top of a DummyData.
    if (givesInputs(layer) || (layer.is("DummyData") && !std::exchange(hasInputs_, true)))
      return addInputs(layer);
    const auto isLoss = [&](const std::string &name) { return blobs_[find(name)].isLoss; };
    if (layer.is("SoftmaxWithLoss") && !layer.bottoms.empty())
      return addProbabilities(layer);
    if (onlyJudges(layer) || llvm::any_of(layer.bottoms, isLoss)) {
      for (const std::string &top : layer.tops)
        define(top, layer.bottoms).isLoss = true;
    } else if (layer.is("Silence")) {
      for (const std::string &bottom : layer.bottoms)
        blobs_[find(bottom)].mayBeOutput = false;
    } else {
      addStep(layer);
    }
  }

  void addInputs(const Layer &layer) {
    for (const NetInput &input : inputsOf(layer)) {
      Blob &blob = define(input.port.name);
      blob.input = input;
      blob.isLabel = !layer.is("Input") && blob.name != layer.tops.front();
    }
  }

  /// Caffe gives them as a second top, if there is one. Here they also take the loss's place.
  void addProbabilities(Layer layer) {
    if (layer.tops.size() > 1)
      define(layer.tops.front()).isLoss = true;
    const bool replacesLoss = layer.tops.size() < 2;
    layer.bottoms.resize(1);
    layer.tops = {layer.tops.empty() ? layer.name : layer.tops.back()};
    addStep(layer);
    blobs_.back().isLoss = replacesLoss;
  }

  void addStep(const Layer &layer) {
    if (layer.tops.empty())
      refuse("it has no top");
    Step step{layer};
    bool isLabel = onlyMoves(layer);
    for (const std::string &name : layer.bottoms) {
      Blob &bottom = blobs_[step.bottoms.emplace_back(find(name))];
      bottom.mayBeOutput = false;
      isLabel &= bottom.isLabel;
    }
    for (const std::string &name : layer.tops) {
      step.tops.push_back(blobs_.size());
      Blob &top = define(name, layer.bottoms);
      top.isLabel = isLabel;
      top.mayBeOutput = !isLabel && !layer.is("DummyData");
    }
    steps_.push_back(std::move(step));
  }

  std::vector<Blob> blobs_;
  llvm::StringMap<size_t> latest_;
  std::vector<Step> steps_;
  bool hasInputs_ = false;
};

} // namespace

Net inferenceNet(const Prototxt &file) {
  return NetBuilder(file).finish();
}

} // namespace dlac::importer::caffe
