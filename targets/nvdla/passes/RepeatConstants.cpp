// The SDP reads an operand for each element, so a constant for each row, a mask for all channels or
// a border of zeros would be stored at the size of the activation. A copy with strides of 0 makes
// a large one at run time instead, from what it repeats.
#include "targets/nvdla/passes/NetworkPasses.h"

#include <llvm/ADT/DenseSet.h>

namespace dlac::nvdla::backend {
namespace {

/// A smaller constant is not worth a pass.
constexpr int64_t kLeastRepeatedBytes = 128 << 10;

struct Repetition {
  /// [channels or 1, 1, pixels]
  Tensor distinct;
  std::vector<Rearrangement::Loop> pixelLoops;
};

/// Whether the numbers come in groups of `count` equal blocks.
bool repeatsBlocks(ArrayRef<float> numbers, int64_t block, int64_t count) {
  for (const float *start = numbers.begin(); start != numbers.end(); start += block * count)
    if (!std::equal(start + block, start + block * count, start))
      return false;
  return true;
}

Ints primeFactorsOf(int64_t value) {
  Ints primes;
  for (int64_t prime = 2; value > 1; ++prime)
    for (prime = prime * prime > value ? value : prime; value % prime == 0; value /= prime)
      primes.push_back(prime);
  return primes;
}

/// By the numbers, since a model's own constant may have been broadcast before it was saved.
Repetition findRepetition(const Feature &feature) {
  const Tensor contents = feature.contents.compacted();
  const int64_t channels = contents.size(0);
  int64_t pixels = contents.size(1) * contents.size(2);
  Repetition found{contents.reshaped({channels, 1, pixels})};
  int64_t read = 1, written = 1;
  const auto addLoop = [&](int64_t count, bool repeats) {
    found.pixelLoops.push_back({count, {0, repeats ? 0 : read}, {0, written}});
    read *= repeats ? 1 : count;
    written *= count;
  };
  addLoop(feature.width / contents.size(2), true);
  for (int64_t block = 1; block < pixels; block += read)
    for (const int64_t count : primeFactorsOf(pixels % block == 0 ? pixels / block : 1)) {
      if (!repeatsBlocks(found.distinct.data<float>(), block, count))
        continue;
      addLoop(block / read, false);
      addLoop(count, true);
      pixels /= count;
      Tensor firsts(ElementType::F32, {channels, 1, pixels});
      for (int64_t i = 0; i < firsts.elementCount(); i += block)
        std::copy_n(&found.distinct.data<float>()[i * count], block,
                    &firsts.mutableData<float>()[i]);
      found.distinct = std::move(firsts);
    }
  addLoop(pixels / read, false);
  addLoop(feature.height / contents.size(1), true);
  std::erase_if(found.pixelLoops, [](const Rearrangement::Loop &loop) { return loop.count == 1; });
  return found;
}

/// Adds the layer that writes the constant, unless that saves little. Returns what is then stored.
Feature &storeRepeated(Network &network, Feature &feature, StringRef layerName) {
  const Hardware hardware = network.hardware.at(feature.precision);
  const int64_t bytes = network.storedBytes(feature);
  if (bytes < kLeastRepeatedBytes)
    return feature;
  Repetition found = findRepetition(feature);
  const bool repeatsSurface = found.distinct.size(0) == 1;
  const int64_t channels = repeatsSurface ? hardware.atomLanes() : feature.channels,
                pixels = found.distinct.size(2);
  if (3 * hardware.featureBytes(channels, pixels) > bytes)
    return feature;
  Feature &stored = *network.addConstant(std::move(found.distinct), channels, 1, pixels).feature;
  stored.precision = feature.precision;
  stored.quantParams = feature.quantParams;
  stored.needsDenseRows = feature.needsDenseRows = true;
  feature.role = Role::Scratch;
  feature.contents = {};
  Rearrangement moves{.loops = std::move(found.pixelLoops)};
  moves.loops.push_back({hardware.surfaces(feature.channels), {!repeatsSurface, 0}, {1, 0}});
  network.layers.push_back({layerName.str(), stored.whole(), feature.whole(), std::move(moves)});
  return stored;
}

} // namespace

void repeatConstants(Network &network, const Settings &settings) {
  llvm::DenseSet<const Feature *> seen;
  int64_t bytes = 0;
  for (Layer &layer : std::exchange(network.layers, {})) {
    for (const Box &box : layer.reads())
      if (Feature &feature = *box.feature;
          feature.role == Role::Constant && seen.insert(&feature).second) {
        bytes += network.storedBytes(settings.uses(Optimization::ZeroStride)
                                         ? storeRepeated(network, feature, layer.name)
                                         : feature);
        requireRoomForConstants(layer.name, bytes);
      }
    network.layers.push_back(std::move(layer));
  }
}

} // namespace dlac::nvdla::backend
