#include "frontend/caffe/graph/DataLayers.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::importer::caffe {
namespace {

constexpr size_t kImageRank = 4;

Fields sourceOf(const Layer &layer) {
  return layer.fields.child(layer.is("ImageData")    ? "image_data_param"
                            : layer.is("WindowData") ? "window_data_param"
                            : layer.is("MemoryData") ? "memory_data_param"
                                                     : "data_param");
}

int64_t firstPositive(ArrayRef<int64_t> sizes) {
  const int64_t *found = llvm::find_if(sizes, [](int64_t size) { return size > 0; });
  return found == sizes.end() ? 0 : *found;
}

/// With 0 for what only the data set tells.
Ints pictureSizes(const Layer &layer) {
  const Fields source = sourceOf(layer), transform = layer.fields.child("transform_param");
  const auto side = [&](const std::string &name) {
    return firstPositive({transform.integer("crop_size"), source.integer("crop_size"),
                          transform.child("resize_param").integer(name),
                          source.integer("new_" + name), source.integer(name)});
  };
  const auto means = int64_t(transform.numbers("mean_value").size());
  const int64_t channels = layer.is("ImageData")           ? (source.flag("is_color") ? 3 : 1)
                           : transform.flag("force_gray")  ? 1
                           : transform.flag("force_color") ? 3
                           : means > 1                     ? means
                                                           : source.integer("channels");
  return {layer.is("MemoryData") ? source.integer("batch_size") : 1, channels, side("height"),
          side("width")};
}

std::optional<Ints> sizesOfTop(const Layer &layer, size_t top) {
  if (layer.is("DummyData"))
    return dummyShape(layer, top);
  if (const std::vector<Fields> shapes = layer.fields.child("input_param").children("shape");
      !shapes.empty())
    return entryFor(shapes, top, layer.tops.size(), "shape").integers("dim");
  if (top > 0 || layer.is("Input") || layer.is("HDF5Data") || layer.is("Python"))
    return {};
  return pictureSizes(layer);
}

} // namespace

ModelPort portOf(const std::string &name, std::optional<Ints> sizes) {
  ModelPort port{.name = name, .element = ElementType::F32};
  if (!sizes)
    return port;
  port.shape.emplace();
  for (const int64_t size : *sizes)
    port.shape->push_back(size > 0 ? DeclaredDim{size}
                                   : DeclaredDim{.name = text(name, ":", port.shape->size())});
  return port;
}

bool givesInputs(const Layer &layer) {
  if (layer.is("DummyData"))
    return llvm::any_of(layer.fields.child("dummy_data_param").children("data_filler"),
                        [](Fields filler) { return filler.word("type") != "constant"; });
  return layer.bottoms.empty() &&
         (layer.is("Input") || layer.is("Python") || layer.typeEndsWith("Data"));
}

std::vector<NetInput> declaredInputs(Fields net) {
  const std::vector<std::string> names = net.words("input");
  std::vector<std::optional<Ints>> shapes;
  for (const Fields &shape : net.children("input_shape"))
    shapes.emplace_back(shape.integers("dim"));
  const Ints dims = net.integers("input_dim");
  if (shapes.empty() && dims.size() % kImageRank != 0)
    refuse("it has ", dims.size(), " of 'input_dim', but needs four for each input");
  for (size_t first = 0; !net.has("input_shape") && first < dims.size(); first += kImageRank)
    shapes.emplace_back(Ints(&dims[first], &dims[first] + kImageRank));
  if (!shapes.empty() && shapes.size() != names.size())
    refuse("it names ", names.size(), " input(s), but gives ", shapes.size(), " shape(s)");
  shapes.resize(names.size());
  std::vector<NetInput> inputs;
  for (const auto &[name, shape] : llvm::zip(names, shapes))
    inputs.push_back({portOf(name, shape)});
  return inputs;
}

std::vector<NetInput> inputsOf(const Layer &layer) {
  // What else a data layer says concerns how it fills its tops, which is now the caller's work.
  if (layer.is("Input") && !layer.unknownFields.empty())
    refuse("dlac does not know the field ", layer.unknownFields.front());
  std::vector<NetInput> inputs;
  for (const std::string &top : layer.tops)
    inputs.push_back({portOf(top, sizesOfTop(layer, inputs.size())), &layer});
  return inputs;
}

Ints dummyShape(const Layer &layer, size_t top) {
  const Fields settings = layer.fields.child("dummy_data_param");
  if (!settings.has("num"))
    return entryFor(settings.children("shape"), top, layer.tops.size(), "shape").integers("dim");
  Ints sizes;
  for (const StringRef axis : {"num", "channels", "height", "width"})
    sizes.push_back(entryFor(settings.integers(axis), top, layer.tops.size(), axis));
  return sizes;
}

bool normalizesPictures(const Layer &layer) {
  const Fields transform = layer.fields.child("transform_param");
  const auto normalizes = [](Fields settings) {
    return settings.number("scale") != 1 || settings.has("mean_file");
  };
  return !layer.is("Input") &&
         (transform.has("mean_value") || normalizes(transform) || normalizes(sourceOf(layer)));
}

} // namespace dlac::importer::caffe
