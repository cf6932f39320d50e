// Features get their places in order of the traffic that they save. For each one that is left out,
// a cascade over the layers that use it is tried, and is kept if the whole network gets faster.
#include "targets/nvdla/ir/LiveScratch.h"
#include "targets/nvdla/schedule/Cost.h"
#include "targets/nvdla/schedule/sram/Cascades.h"
#include "targets/nvdla/schedule/sram/SramPlan.h"
#include "targets/nvdla/schedule/sram/SramSpace.h"
#include "targets/nvdla/schedule/sram/Stripes.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace dlac::nvdla::backend {
namespace {

constexpr int64_t kMostCascadedLayers = 32, kMostStripes = 256;
/// Past this many tiles in a cascade, it is not worth pricing.
constexpr int64_t kMostCascadedTiles = 1 << 13;
/// The search for cascades ends after about as much work as so many tiles take to price.
constexpr int64_t kMostSearchWork = 1 << 20;
/// What a cascade must gain for each of its tiles, since they lengthen the program.
constexpr int64_t kCascadedTileBurden = 50;

/// A feature that may lie in SRAM.
struct Candidate {
  Feature *owner = nullptr;
  /// Without cascades.
  LiveRange live;
  int64_t trafficBytes = 0;
};

struct CascadeChoice {
  LiveRange layers;
  int64_t stripes = 1;
  /// Of the features that live only within it, and need not hold all their rows.
  llvm::DenseMap<const Feature *, int64_t> heldRows;
};

struct SramChoice {
  /// In the order of their layers.
  std::vector<CascadeChoice> cascades;
  /// By candidate.
  std::vector<std::optional<int64_t>> offsets;
  int64_t cycles = INT64_MAX;
};

bool contains(LiveRange outer, LiveRange inner) {
  return outer.first <= inner.first && inner.last <= outer.last;
}

bool meet(LiveRange a, LiveRange b) {
  return a.first <= b.last && b.first <= a.last;
}

class FeaturePlacer {
public:
  FeaturePlacer(Network &network, const Settings &settings)
      : network_(network), settings_(settings) {
    findCandidates();
  }

  void run() {
    best_ = placed({});
    for (int64_t before = INT64_MAX;
         settings_.uses(Optimization::Cascade) && best_.cycles < before;) {
      before = best_.cycles;
      for (size_t i = 0; i < candidates_.size() && work_ < kMostSearchWork; ++i)
        if (!best_.offsets[i]) {
          tryCascadeOver(candidates_[i].live);
          tryCascadeOver(withNeighbours(candidates_[i].live));
        }
    }
    markFeatures(best_);
    for (const CascadeChoice &cascade : best_.cascades)
      network_.layers[cascade.layers.first].cascade = {int64_t(layersOf(cascade.layers).size()),
                                                       cascade.stripes};
  }

private:
  ArrayRef<Layer> layersOf(LiveRange range) const {
    return ArrayRef(network_.layers).slice(range.first, range.last + 1 - range.first);
  }

  /// In order of their traffic.
  void findCandidates() {
    llvm::DenseMap<const Feature *, int64_t> atoms;
    llvm::DenseSet<const Feature *> usedByCpu;
    tileCounts_.resize(network_.layers.size());
    const Schedule schedule = buildSchedule(network_, settings_);
    for (const Tile &tile : schedule.tiles) {
      ++tileCounts_[tile.layer - network_.layers.data()];
      for (const Cube &cube :
           llvm::concat<const Cube>(ArrayRef(tile.input), ArrayRef(tile.output), tile.operands)) {
        atoms[cube.owner] += cube.atoms();
        if (tile.kind == Tile::Kind::Softmax)
          usedByCpu.insert(cube.owner);
      }
    }
    for (const auto &[owner, live] : liveScratch(network_, givenOrder(network_)))
      if (!usedByCpu.contains(owner) && !owner->holdsWeights)
        candidates_.push_back({owner, live, atoms[owner] * network_.hardware.atomBytes()});
    std::ranges::stable_sort(candidates_, std::greater(), &Candidate::trafficBytes);
    for (const Layer &layer : network_.layers)
      scratch_.push_back(scratchOf(layer).takeVector());
  }

  /// A rolling buffer may find room only if the features beside it shrink too.
  LiveRange withNeighbours(LiveRange range) const {
    LiveRange wider = range;
    for (const Candidate &candidate : candidates_)
      if (meet(candidate.live, range))
        wider.extend(candidate.live);
    return wider;
  }

  /// The cascades that it meets become part of it.
  void tryCascadeOver(LiveRange range) {
    std::vector<CascadeChoice> cascades;
    size_t position = 0;
    for (const CascadeChoice &cascade : best_.cascades)
      if (meet(cascade.layers, range)) {
        range.extend(cascade.layers);
      } else {
        position += cascade.layers.last < range.first;
        cascades.push_back(cascade);
      }
    const ArrayRef<Layer> layers = layersOf(range);
    work_ += int64_t(candidates_.size() / 64);
    if (layers.size() < 2 || int64_t(layers.size()) > kMostCascadedLayers ||
        !llvm::all_of(layers, canRunInStripes))
      return;
    int64_t mostRows = 0;
    for (const Layer &layer : layers)
      mostRows = std::max(mostRows, layer.output.rows.size);
    const int64_t tiles = std::accumulate(tileCounts_.begin() + range.first,
                                          tileCounts_.begin() + range.last + 1, int64_t(1));
    const int64_t most = std::min({mostRows, kMostStripes, kMostCascadedTiles / tiles});
    CascadeChoice &cascade = *cascades.emplace(cascades.begin() + int64_t(position));
    for (int64_t count = 2; count <= most; count += ceilDiv(count, 4)) {
      const std::vector<Stripe> stripes = divideIntoStripes(layers, count);
      work_ += count * int64_t(layers.size());
      cascade = {range, count, heldRowsOf(range, stripes)};
      int64_t bytes = 0;
      for (const auto &[owner, rows] : cascade.heldRows)
        bytes += network_.storedBytes(*owner) / owner->storedHeight * rows;
      if (bytes > settings_.hardware.sramBytes || hasTileOfOnePixel(layers, stripes))
        continue;
      if (SramChoice choice = placed(cascades); choice.cycles < best_.cycles)
        best_ = std::move(choice);
      // Thinner stripes would free little more.
      if (bytes <= settings_.hardware.sramBytes / 4)
        return;
    }
  }

  llvm::DenseMap<const Feature *, int64_t> heldRowsOf(LiveRange range,
                                                      ArrayRef<Stripe> stripes) const {
    llvm::DenseMap<const Feature *, int64_t> heldRows;
    for (const Candidate &candidate : candidates_) {
      Feature *owner = candidate.owner;
      if (!contains(range, candidate.live) || owner->width > limit::kCubeSize)
        continue;
      int64_t rows = 0;
      for (const Stripe &stripe : stripes)
        rows = std::max(rows, stripe.liveRows.lookup(owner).size);
      if (rows > 0 && rows < owner->height)
        heldRows[owner] = rows;
    }
    return heldRows;
  }

  /// The best of a few orders in which the features can ask for their places.
  SramChoice placed(const std::vector<CascadeChoice> &cascades) {
    struct Request {
      size_t candidate;
      int64_t bytes;
      LiveRange live;
    };
    SramChoice best{cascades, std::vector<std::optional<int64_t>>(candidates_.size(), 0)};
    markFeatures(best);
    std::vector<Request> requests;
    for (const Candidate &candidate : candidates_) {
      LiveRange live = candidate.live;
      for (const CascadeChoice &cascade : cascades)
        if (meet(cascade.layers, live))
          live.extend(cascade.layers);
      requests.push_back({requests.size(), network_.heldBytes(*candidate.owner), live});
    }
    SramChoice choice = best;
    auto tryOrder = [&](auto merit) {
      std::ranges::stable_sort(requests, std::greater(), merit);
      SramSpace space(settings_);
      for (const Request &request : requests)
        if (const auto offset = choice.offsets[request.candidate] =
                space.find(request.bytes, request.live, kFeatureAlignmentBytes))
          space.take({*offset, request.bytes}, request.live);
      work_ += int64_t(requests.size() / 4 + requests.size() * requests.size() / 1024);
      choice.cycles = price(choice);
      if (choice.cycles < best.cycles)
        best = choice;
    };
    auto traffic = [&](const Request &request) {
      return candidates_[request.candidate].trafficBytes;
    };
    // A chain of equal features then takes turns in two places, which leaves the fewest gaps.
    tryOrder([](const Request &request) { return std::pair(request.bytes, -request.live.first); });
    tryOrder(traffic);
    tryOrder([&](const Request &request) {
      return double(traffic(request)) /
             double(request.bytes * (request.live.last + 1 - request.live.first));
    });
    return best;
  }

  void markFeatures(const SramChoice &choice) {
    for (auto [candidate, offset] : llvm::zip(candidates_, choice.offsets)) {
      Feature &owner = *candidate.owner;
      owner.memory = offset ? Location::Sram : Location::Dram;
      owner.offsetBytes = offset.value_or(0);
      owner.heldRows = 0;
      for (const CascadeChoice &cascade : choice.cascades)
        if (offset && contains(cascade.layers, candidate.live))
          owner.heldRows = cascade.heldRows.lookup(&owner);
    }
  }

  int64_t price(const SramChoice &choice) {
    markFeatures(choice);
    int64_t cycles = 0;
    auto cascade = choice.cascades.begin();
    for (int64_t step = 0; step < int64_t(network_.layers.size()); ++step)
      if (cascade != choice.cascades.end() && cascade->layers.first == step) {
        cycles += price(cascade->layers, cascade->stripes);
        step = cascade++->layers.last;
      } else {
        cycles += price({step, step}, 1);
      }
    return cycles;
  }

  /// With the features where they are marked to be.
  int64_t price(LiveRange range, int64_t stripes) {
    Ints key{range.first, range.last, stripes};
    for (int64_t step = range.first; step <= range.last; ++step)
      for (const Feature *owner : scratch_[step])
        key.push_back(int64_t(owner->memory));
    const auto [entry, isNew] = prices_.try_emplace(std::move(key));
    if (!isNew)
      return entry->second;
    Schedule schedule;
    scheduleCascade(network_, layersOf(range), stripes, settings_, schedule);
    const auto tiles = int64_t(schedule.tiles.size());
    work_ += tiles;
    return entry->second = schedule.cycles() + tableCycles(schedule) +
                           (stripes > 1 ? tiles * kCascadedTileBurden : 0);
  }

  Network &network_;
  const Settings &settings_;
  std::vector<Candidate> candidates_;
  /// By layer.
  std::vector<int64_t> tileCounts_;
  std::vector<SmallVector<Feature *, 4>> scratch_;
  std::map<Ints, int64_t> prices_;
  SramChoice best_;
  int64_t work_ = 0;
};

} // namespace

void clearSramPlan(Network &network) {
  for (Feature &feature : network.features) {
    feature.memory = Location::Dram;
    feature.heldRows = 0;
  }
  for (Layer &layer : network.layers) {
    layer.cascade = {};
    if (auto *conv = layer.as<Convolution>())
      conv->prefetch.reset();
  }
}

void placeFeaturesInSram(Network &network, const Settings &settings) {
  FeaturePlacer(network, settings).run();
}

} // namespace dlac::nvdla::backend
