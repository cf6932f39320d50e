// No engine wraps an address around, so the rows that a stripe reads must lie one below the other.
// When a rolling buffer is full, the rows that are still needed therefore slide to its top.
#include "targets/nvdla/schedule/sram/Cascades.h"

#include "targets/nvdla/schedule/Scheduler.h"
#include "targets/nvdla/schedule/overlap/Handover.h"
#include "targets/nvdla/schedule/sram/Stripes.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

class CascadeScheduler {
public:
  CascadeScheduler(const Network &network, ArrayRef<Layer> layers, const Settings &settings,
                   Schedule &schedule)
      : network_(network), layers_(layers), settings_(settings), schedule_(schedule) {}

  void add(const Stripe &stripe) {
    for (const auto &[owner, live] : stripe.liveRows)
      if (owner->heldRows > 0 && live.size > 0 &&
          live.end() > firstHeldRows_[owner] + owner->heldRows)
        slide(*owner, live, stripe);
    const size_t first = schedule_.tiles.size();
    for (auto [layer, rows] : llvm::zip(layers_, stripe.rows))
      if (rows.size > 0)
        scheduleLayer({network_, layer, settings_, schedule_, rows});
    for (Tile &tile : llvm::drop_begin(schedule_.tiles, first)) {
      for (Cube *cube : {&tile.input, &tile.output})
        cube->firstHeldRow = firstHeldRows_.lookup(cube->owner);
      for (Cube &cube : tile.operands)
        cube.firstHeldRow = firstHeldRows_.lookup(cube.owner);
    }
  }

private:
  void slide(const Feature &owner, Span live, const Stripe &stripe) {
    const int64_t from = std::exchange(firstHeldRows_[&owner], live.begin);
    // No copy may overwrite rows that it has yet to read.
    const int64_t most = std::min(live.begin - from, limit::kCubeSize);
    if (most == 0)
      refuse("%", owner.id, " holds ", owner.heldRows, " rows, and a stripe needs ", live.size);
    for (int64_t row = live.begin; row < live.end(); row += most)
      for (auto [layer, rows] : llvm::zip(layers_, stripe.rows)) {
        Box box = inOwner(layer.output);
        box.rows = intersection({box.rows.begin, rows.begin}, {row, most});
        if (box.feature == &owner && box.rows.size > 0 && !layer.as<InPlace>())
          addSlide(layer, box, from, live.begin);
      }
  }

  void addSlide(const Layer &writer, const Box &box, int64_t from, int64_t to) {
    const LayerScheduler scheduler{network_, writer, settings_, schedule_};
    const Hardware &hardware = scheduler.hardware;
    const Layer copy{{}, box, box};
    const CostModel cost(copy, hardware, settings_.uses(Optimization::Overlap));
    const int64_t mostSurfaces = box.pixels() == 1 ? 1 : limit::kCubeSize / hardware.atomBytes();
    for (const Span channels :
         evenSpans(box.channels.size, mostSurfaces * hardware.atomLanes(), hardware.atomLanes())) {
      const Cube cube = cubeOf(network_, box.channelSlice(channels));
      Tile tile{.kind = Tile::Kind::Slide,
                .input = cube,
                .output = cube,
                .cycles = cost.streamCycles(cube.atoms(), cube.atoms()) +
                          (channels.begin == 0 ? cost.passCycles() : 0)};
      tile.input.firstHeldRow = from;
      tile.output.firstHeldRow = to;
      scheduler.add(std::move(tile));
    }
  }

  const Network &network_;
  ArrayRef<Layer> layers_;
  const Settings &settings_;
  Schedule &schedule_;
  llvm::DenseMap<const Feature *, int64_t> firstHeldRows_;
};

} // namespace

std::vector<ArrayRef<Layer>> cascadesOf(const Network &network) {
  std::vector<ArrayRef<Layer>> cascades;
  for (ArrayRef<Layer> rest = network.layers; !rest.empty();
       rest = rest.drop_front(cascades.back().size()))
    cascades.push_back(rest.take_front(rest.front().cascade.layers));
  return cascades;
}

void scheduleCascade(const Network &network, ArrayRef<Layer> layers, int64_t stripeCount,
                     const Settings &settings, Schedule &schedule) {
  const size_t first = schedule.tiles.size();
  if (layers.size() == 1) {
    scheduleLayer({network, layers.front(), settings, schedule});
  } else {
    for (const Layer &layer : layers)
      if (!canRunInStripes(layer))
        refuse(layer.name, " is in a cascade, but cannot run in stripes");
    CascadeScheduler scheduler(network, layers, settings, schedule);
    for (const Stripe &stripe : divideIntoStripes(layers, stripeCount))
      scheduler.add(stripe);
  }
  joinConvolutions(schedule, first, settings);
}

} // namespace dlac::nvdla::backend
