#include "targets/nvdla/codegen/Memories.h"

#include "targets/nvdla/codegen/Bins.h"
#include "targets/nvdla/codegen/Footprint.h"
#include "targets/nvdla/schedule/Scheduler.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/xxhash.h>

namespace dlac::nvdla::backend {
namespace {

/// The other constants need less than weights.
constexpr int64_t kConstantAlignmentBytes = limit::kWeightAlignmentBytes;
constexpr int16_t kFirstPort = 4;
/// An operation's descriptors, twice over for the driver's rounding.
constexpr int64_t kDriverBytesPerOperation = 2048;

uint32_t checkedBytes(int64_t bytes) {
  if (bytes > limit::kMemoryBytes)
    refuse("the model needs ", bytes >> 20, " MiB in one memory, and a descriptor reaches ",
           limit::kMemoryBytes >> 20, "; make it smaller, or use --target c");
  return uint32_t(bytes);
}

TensorDescriptor describePort(const Network &network, const NamedView &port) {
  const Feature &feature = *port.view.feature;
  const Hardware hardware = network.hardware.at(feature.precision);
  const auto lineBytes = checkedBytes(network.lineBytes(feature));
  TensorDescriptor tensor{.name = port.name,
                          .size = checkedBytes(network.storedBytes(feature)),
                          .c = int32_t(feature.channels),
                          .h = int32_t(feature.height),
                          .w = int32_t(feature.width),
                          .elementStride = uint32_t(hardware.elementBytes()),
                          .lineStride = lineBytes,
                          .surfaceStride = uint32_t(lineBytes * feature.height)};
  if (feature.precision == Precision::Int8)
    tensor.type = nvdla::TensorType::Int8;
  if (hardware.atomBytes() == 8)
    tensor.pixelFormat = PixelFormat::FeatureX8;
  if (const std::optional<ImageInput> &pixels = feature.pixels) {
    tensor.order = TensorOrder::Nhwc;
    tensor.type = pixels->componentBytes == 1 ? nvdla::TensorType::Int8 : nvdla::TensorType::Fp16;
    tensor.category = TensorCategory::Image;
    tensor.pixelFormat = pixels->format;
    tensor.c = int32_t(pixels->components);
    tensor.elementStride = pixels->componentBytes;
    tensor.surfaceStride = 0;
  }
  return tensor;
}

} // namespace

Memories::Memories(const Network &network, const Schedule &schedule)
    : network_(network), stagingBytes_(schedule.stagingBytes), sramBytes_(schedule.sramBytes) {
  const auto ports = int64_t(network.inputs.size() + network.outputs.size());
  if (network.hardware.isUnderLinux() && ports > driver::kOpenFiles)
    refuse("the model has ", ports, " inputs and outputs, and NVIDIA's runtime takes one of ",
           driver::kOpenFiles, " open files for each; join some, or use --target c");
  if (constexpr int64_t most = INT16_MAX - kFirstPort; ports > most)
    refuse("the model has ", ports, " inputs and outputs, and the limit is ", most,
           "; join some, or use --target c");
  checkedBytes(network.poolBytes);
}

DataCube Memories::addConstant(Bytes bytes) {
  const auto size = int64_t(bytes.size());
  size_t &position =
      constantsByHash_.try_emplace(llvm::xxHash64(bytes), constants_.size()).first->second;
  if (position == constants_.size() || constants_[position].second != bytes) {
    position = constants_.size();
    constants_.emplace_back(roundUp(constantBytes_, kConstantAlignmentBytes), std::move(bytes));
    constantBytes_ = checkedBytes(constants_.back().first + size);
  }
  return {.address = kConstants,
          .offset = uint32_t(constants_[position].first),
          .size = uint32_t(size)};
}

DataCube Memories::startOf(Feature &owner) {
  if (owner.role == Role::Scratch)
    return {.address = owner.memory == Location::Sram ? kSram : kPool,
            .offset = uint32_t(owner.offsetBytes)};
  if (owner.role == Role::Constant) {
    const auto [entry, isNew] = constantFeatures_.try_emplace(&owner);
    if (isNew) {
      const Ints sizes{owner.channels, owner.height, owner.width};
      const View view{&owner, layoutOf(sizes, 0).factors, identityLanes(owner.channels)};
      entry->second =
          addConstant(packElements(network_, view, owner.contents.broadcast(sizes).data<float>()));
    }
    return entry->second;
  }
  int16_t index = kFirstPort;
  for (const NamedView &port : llvm::concat<const NamedView>(network_.inputs, network_.outputs)) {
    if (port.view.feature == &owner)
      break;
    ++index;
  }
  return {.address = index};
}

DataCube Memories::dataCubeOf(const Cube &inOwner) {
  const Cube cube = asHeld(network_, inOwner);
  const DataCube start = cube.owner ? startOf(*cube.owner) : DataCube{.address = kStaging};
  DataCube data{.type = cube.memory,
                .address = start.address,
                .offset = uint32_t(start.offset + cube.offsetBytes),
                .width = uint16_t(cube.width),
                .height = uint16_t(cube.height),
                .channel = uint16_t(cube.channels),
                .lineStride = uint32_t(cube.lineBytes),
                .surfStride = uint32_t(cube.surfaceBytes)};
  if (!cube.owner || !cube.owner->pixels)
    return completed(data, cube.surfaces);
  const int64_t lineBytes = network_.lineBytes(*cube.owner);
  data.size = (cube.height - 1) * cube.lineBytes + lineBytes - cube.offsetBytes % lineBytes;
  return data;
}

DataCube Memories::completed(DataCube cube, int64_t surfaces) const {
  const int64_t rowBytes = cube.width * network_.hardware.atomBytes();
  if (cube.height == 1)
    cube.lineStride = rowBytes;
  if (surfaces == 1)
    cube.surfStride = cube.lineStride * cube.height;
  cube.size = (surfaces - 1) * cube.surfStride + (cube.height - 1) * cube.lineStride + rowBytes;
  return cube;
}

DataCube Memories::onTheFly(int64_t channels, int64_t height, int64_t width,
                            Precision precision) const {
  const auto lineBytes = uint32_t(width * network_.hardware.atomBytes());
  return completed({.type = Location::OnTheFly,
                    .width = uint16_t(width),
                    .height = uint16_t(height),
                    .channel = uint16_t(channels),
                    .lineStride = lineBytes,
                    .surfStride = uint32_t(lineBytes * height)},
                   network_.hardware.at(precision).surfaces(channels));
}

std::vector<Memories::Block> Memories::smallestBlocks() const {
  std::vector<Span> features;
  for (const Layer &layer : network_.layers)
    if (const Feature &owner = layer.output.feature->owner(); owner.role == Role::Scratch)
      features.push_back({owner.offsetBytes, network_.storedBytes(owner)});
  std::ranges::sort(features, {}, &Span::begin);
  std::vector<Block> blocks;
  for (const Span &feature : features) {
    if (blocks.empty() || feature.begin >= blocks.back().bytes.end())
      blocks.push_back({kPool, feature});
    Span &last = blocks.back().bytes;
    last.size = std::max(last.size, feature.end() - last.begin);
  }
  for (const auto &[offset, bytes] : constants_) {
    requireOneMemory("a constant", int64_t(bytes.size()), network_.hardware);
    blocks.push_back({kConstants, {offset, int64_t(bytes.size())}});
  }
  if (stagingBytes_ > 0)
    blocks.push_back({kStaging, {0, stagingBytes_}});
  return blocks;
}

void Memories::addInBins(LoadableBuilder &builder) {
  blocks_ = smallestBlocks();
  std::vector<int64_t> sizes;
  for (const Block &block : blocks_)
    sizes.push_back(block.bytes.size);
  const Bins bins = packIntoBins(sizes, kConstantAlignmentBytes);
  std::vector<uint16_t> ids;
  for (const int64_t bytes : bins.sizeBytes)
    ids.push_back(builder.addScratch(bytes));
  for (auto [block, place] : llvm::zip(blocks_, bins.places))
    block.place = {ids[place.bin], uint32_t(place.offsetBytes)};
}

void Memories::addTo(LoadableBuilder &builder, int64_t operations) {
  for (const Block &whole : {Block{kPool, {0, network_.poolBytes}},
                             {kConstants, {0, constantBytes_}},
                             {kStaging, {0, stagingBytes_}}})
    if (whole.bytes.size > 0)
      blocks_.push_back(whole);
  // Each task's lists take whole pages too.
  int64_t driverBytes =
      operations * kDriverBytesPerOperation + driver::kOpenFiles * driverBytesFor(1);
  for (const Block &block : blocks_)
    driverBytes += driverBytesFor(block.bytes.size);
  for (const NamedView &port : llvm::concat<const NamedView>(network_.inputs, network_.outputs))
    driverBytes += driverBytesFor(network_.storedBytes(*port.view.feature));
  if (network_.hardware.isUnderLinux() && driverBytes > driver::kPoolBytes)
    addInBins(builder);
  else
    for (Block &block : blocks_)
      block.place = {builder.addScratch(block.bytes.size)};

  for (auto &[offset, bytes] : std::exchange(constants_, {})) {
    const Place place = placeOf(kConstants, offset);
    builder.setContents(place.memory, place.offset, std::move(bytes));
  }
  if (sramBytes_ > 0)
    blocks_.push_back({kSram, {}, {builder.addScratch(sramBytes_, MemoryDomain::Sram)}});
  int16_t index = kFirstPort;
  for (const NamedView &port : network_.inputs)
    blocks_.push_back({index++, {}, {builder.addInput(describePort(network_, port))}});
  for (const NamedView &port : network_.outputs)
    blocks_.push_back({index++, {}, {builder.addOutput(describePort(network_, port))}});
}

Memories::Place Memories::placeOf(int16_t index, uint32_t offset) const {
  const Block &block = *std::prev(
      std::ranges::upper_bound(blocks_, std::pair(index, int64_t(offset)), {},
                               [](const Block &b) { return std::pair(b.index, b.bytes.begin); }));
  return {block.place.memory, uint32_t(block.place.offset + offset - block.bytes.begin)};
}

} // namespace dlac::nvdla::backend
