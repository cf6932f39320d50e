// The image inputs of a model with a fallback, which the host takes as the pixels of
// --input-format: [images, rows, columns, components], dense.
#pragma once

#include "ir/Builder.h"
#include "targets/nvdla/Settings.h"

namespace dlac::nvdla::backend {

class PixelInputs {
public:
  /// As Accelerator::addInputs. The nodes that convert pixels are dead if only the device reads
  /// them.
  std::vector<Value *> add(const Graph &model, const ImageInput &format, Builder &host);

  /// The settings of a subgraph that reads these values of the host.
  Settings settingsFor(ArrayRef<Value *> ports, Settings settings) const;
  /// Replaces each value by its pixels where the network takes those.
  void connect(const Network &network, MutableArrayRef<Value *> ports) const;

  /// As Accelerator::hostInputs and inputNotes.
  Tensors rounded(ArrayRef<Tensor> inputs, const RunOptions &options) const;
  std::map<size_t, std::string> notes() const;

private:
  struct Image {
    size_t position;
    std::string name;
    ImageInput format;
    int64_t channelAxis;
    /// The host's input, and the model's tensor that is made of it. They last until it is compiled.
    Value *pixels, *converted;
  };

  const Image *imageOf(const Value *converted) const;

  std::vector<Image> images_;
};

} // namespace dlac::nvdla::backend
