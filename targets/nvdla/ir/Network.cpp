#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {

Box Box::slice(Span someChannels, Span someRows, Span someColumns) const {
  return {feature,
          {channels.begin + someChannels.begin, someChannels.size},
          {rows.begin + someRows.begin, someRows.size},
          {columns.begin + someColumns.begin, someColumns.size}};
}

bool Box::coversAllPixels() const {
  return rows.size == feature->height && columns.size == feature->width;
}

bool Box::isWhole() const {
  return coversAllPixels() && channels == Span{0, feature->channels};
}

Location Box::memory() const {
  return feature->owner().memory;
}

bool Feature::isReshaped() const {
  return aliasOf && (aliasOf.rows.size != height || aliasOf.columns.size != width);
}

Box inOwner(const Box &box) {
  const Box outer = inLayout(box);
  return outer.feature->aliasOf ? inOwner(outer.feature->aliasOf) : outer;
}

Box inLayout(const Box &box) {
  const Box &aliasOf = box.feature->aliasOf;
  return aliasOf && !box.feature->isReshaped()
             ? inLayout(aliasOf.slice(box.channels, box.rows, box.columns))
             : box;
}

SdpStep SdpStep::table(std::shared_ptr<const LutFunction> lutFunction) {
  return {.kind = Kind::Table, .lutFunction = std::move(lutFunction)};
}

float SdpStep::constantFor(int64_t lane) const {
  if (constants.size() == 1)
    return constants.front();
  return lane < int64_t(constants.size()) ? constants[lane] : 0;
}

AluOp SdpStep::aluOp() const {
  return kind == Kind::Add ? AluOp::Sum : kind == Kind::Min ? AluOp::Min : AluOp::Max;
}

SmallVector<Box, 3> Layer::reads() const {
  SmallVector<Box, 3> boxes{input};
  for (const SdpStep &step : steps)
    if (step.tensor)
      boxes.push_back(step.tensor);
  if (const Box weights = computedWeights())
    boxes.push_back(weights);
  return boxes;
}

void Network::requireMemoryFor(int64_t channels, int64_t height, int64_t width) const {
  const double bytes = double(hardware.featureBytes(channels, 1)) * double(height) * double(width);
  if (bytes > limit::kMemoryBytes)
    refuse(currentName, ": ", channels, " channel(s) of ", height, "x", width, " pixels take ",
           bytes * 0x1p-30,
           " GiB, and descriptors reach only 4 GiB; make the tensor smaller, or use --target c");
}

Feature &Network::addFeature(int64_t channels, int64_t height, int64_t width, Role role) {
  if (role != Role::Constant)
    requireMemoryFor(channels, height, width);
  return features.emplace_back(Feature{.id = int(features.size()),
                                       .channels = channels,
                                       .height = height,
                                       .width = width,
                                       .role = role,
                                       .precision = hardware.precision,
                                       .storedHeight = height,
                                       .storedWidth = width});
}

Box Network::addLike(const Box &box) {
  Feature &feature = addFeature(box.channels.size, box.rows.size, box.columns.size);
  feature.precision = box.feature->precision;
  return feature.whole();
}

Box Network::addConstant(Tensor contents) {
  const Ints sizes = contents.sizes();
  return addConstant(std::move(contents), sizes[0], sizes[1], sizes[2]);
}

Box Network::addConstant(Tensor contents, int64_t channels, int64_t height, int64_t width) {
  Feature &feature = addFeature(channels, height, width, Role::Constant);
  feature.contents = std::move(contents);
  return feature.whole();
}

void Network::dropEmptiedLayers() {
  std::erase_if(layers, [](const Layer &layer) { return !layer.output; });
}

int64_t Network::lineBytes(const Feature &feature) const {
  // Pixel lines start at multiples of 32 bytes in every configuration.
  return feature.pixels ? roundUp(feature.width * feature.pixels->bytes(), 32)
                        : feature.storedWidth * hardware.atomBytes();
}

int64_t Network::storedBytes(const Feature &feature) const {
  return lineBytes(feature) * feature.storedHeight *
         (feature.pixels ? 1 : hardware.at(feature.precision).surfaces(feature.channels));
}

int64_t Network::heldBytes(const Feature &feature) const {
  const int64_t bytes = storedBytes(feature);
  return feature.heldRows > 0 ? bytes / feature.storedHeight * feature.heldRows : bytes;
}

void refuseOverBudget(StringRef layerName, int64_t most, StringRef what) {
  refuse(layerName, " goes past the limit of ", most, " ", what,
         "; make it smaller, or use --target c");
}

Layer layerOfImage(const Layer &layer, int64_t image) {
  Layer one = layer;
  Convolution &conv = *one.as<Convolution>();
  const int64_t images = std::exchange(conv.window2d.images, 1);
  const auto narrow = [&](Box &box) {
    box.rows.size /= images;
    box.rows.begin += image * box.rows.size;
  };
  for (Box *box : {&one.input, &one.output, &conv.computedWeights})
    narrow(*box);
  for (SdpStep &step : one.steps)
    if (step.isPerElement())
      narrow(step.tensor);
  conv.window2d = conv.window2d.tidied(one.input.rows.size, limit::kConvStride);
  return one;
}

void requireRoomForConstants(StringRef layerName, int64_t totalBytes) {
  if (constexpr int64_t kLoadableBytes = int64_t(1) << 31; totalBytes > kLoadableBytes)
    refuseOverBudget(layerName, kLoadableBytes, "bytes of constants for the model");
}

Hardware hardwareOf(const Layer &layer, const Hardware &hardware) {
  return hardware.at(layer.output.feature->precision);
}

bool canPoolRowsInSdp(const Layer &layer, const Hardware &hardware) {
  const int64_t operands = hardware.config.hasSdpX1 ? 1 + hardware.config.hasSdpX2 : 0;
  return layer.as<Stream>() && layer.steps.empty() && layer.pooling &&
         layer.pooling->mode == PoolMode::Max &&
         layer.pooling->window2d.rows.kernel <= 1 + operands;
}

Uses::Uses(const Network &network)
    : writers(network.features.size()), readers(network.features.size()) {
  for (size_t i = 0; i < network.layers.size(); ++i) {
    writers[network.layers[i].output.feature->id].push_back(i);
    for (const Box &box : network.layers[i].reads())
      readers[box.feature->id].push_back(i);
  }
}

std::optional<size_t> Uses::exclusiveWriter(const Network &network, const Box &box) const {
  const Feature &feature = *box.feature;
  if (feature.role != Role::Scratch || !box.isWhole() || readers[feature.id].size() != 1 ||
      writers[feature.id].size() != 1)
    return std::nullopt;
  const size_t writer = writers[feature.id].front();
  return network.layers[writer].output.isWhole() ? std::optional(writer) : std::nullopt;
}

} // namespace dlac::nvdla::backend
