// Copies on the SDP, which every configuration has. One operation takes three nested loops over
// atoms: a contiguous one as its width, and two with any strides as its rows and surfaces. Any
// further loops take an operation for each trip. Where those would be very many, the copy takes
// several passes, each of which moves or reverses one loop.
#include "targets/nvdla/schedule/Scheduler.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

struct Loop {
  int64_t count = 1, fromBytes = 0, toBytes = 0;
};

using Loops = std::vector<Loop>;

/// Innermost first by the destination, with neighbours joined where they form one loop.
Loops simplified(Loops loops) {
  std::erase_if(loops, [](const Loop &loop) { return loop.count == 1; });
  std::ranges::sort(loops, {}, &Loop::toBytes);
  Loops joined;
  for (const Loop &loop : loops) {
    Loop *inner = joined.empty() ? nullptr : &joined.back();
    if (inner && loop.fromBytes == inner->fromBytes * inner->count &&
        loop.toBytes == inner->toBytes * inner->count)
      inner->count *= loop.count;
    else
      joined.push_back(loop);
  }
  return joined;
}

class Copier {
public:
  Copier(const LayerScheduler &scheduler, Loops loops)
      : scheduler_(scheduler),
        outer_(simplified(std::move(loops))), columns_{1, scheduler.hardware.atomBytes(),
                                                       scheduler.hardware.atomBytes()} {
    if (!outer_.empty() && outer_[0].fromBytes == columns_.fromBytes &&
        outer_[0].toBytes == columns_.toBytes)
      columns_ = take(0);
    if (outer_.size() < 2)
      splitIfLong(columns_, 0);
    if (outer_.size() == 1)
      splitIfLong(outer_[0], 1);
    chooseRowsAndSurfaces();
  }

  int64_t trips() const {
    int64_t count = 1;
    for (const Loop &loop : outer_)
      count *= loop.count;
    return count;
  }

  /// With the burden of its tiles.
  int64_t cycles(Location from, Location to) const {
    const int64_t atoms = trips() * surfaces_.count * rows_.count * columns_.count;
    const CostModel cost = scheduler_.cost.between(from, to);
    return cost.streamCycles(atoms, atoms, trips()) + cost.passCycles() +
           CostModel::burden(trips());
  }

  void schedule(const Cube &from, const Cube &to) const {
    scheduler_.requireRoomFor(trips());
    addTrips(outer_, from, to);
  }

private:
  Loop take(size_t index) {
    const Loop loop = outer_[index];
    outer_.erase(outer_.begin() + int64_t(index));
    return loop;
  }

  /// A loop that would take many operations goes on in another, which is put at this position.
  void splitIfLong(Loop &loop, int64_t position) {
    if (loop.count <= 4 * limit::kCubeSize)
      return;
    const int64_t inner = largestDivisor(loop.count, limit::kCubeSize);
    const Loop outer{loop.count / inner, loop.fromBytes * inner, loop.toBytes * inner};
    if (inner < limit::kCubeSize / 32 || loop.fromBytes < 0)
      return;
    loop.count = inner;
    outer_.insert(outer_.begin() + position, outer);
  }

  /// Whether the outer loop steps past all that the inner one reads. Writes always do.
  bool nests(const Loop &outer, const Loop &inner) const {
    if (outer.fromBytes == 0)
      return scheduler_.settings.uses(Optimization::ZeroStride);
    return outer.fromBytes >=
           std::max(inner.fromBytes * inner.count, columns_.fromBytes * columns_.count);
  }

  void chooseRowsAndSurfaces() {
    int64_t most = 1;
    size_t bestRows = 0, bestSurfaces = 0;
    for (size_t r = 0; r < outer_.size(); ++r)
      for (size_t s = r; s < outer_.size() && nests(outer_[r], columns_); ++s) {
        const int64_t trips = outer_[r].count * (s == r ? 1 : outer_[s].count);
        if (trips > most && (s == r || nests(outer_[s], outer_[r])))
          std::tie(most, bestRows, bestSurfaces) = std::tuple(trips, r, s);
      }
    if (bestSurfaces > bestRows)
      surfaces_ = take(bestSurfaces);
    if (most > 1)
      rows_ = take(bestRows);
  }

  void addTrips(ArrayRef<Loop> loops, Cube from, Cube to) const {
    if (loops.empty())
      return addTiles(from, to);
    for (int64_t trip = 0; trip < loops.back().count; ++trip) {
      addTrips(loops.drop_back(), from, to);
      from.offsetBytes += loops.back().fromBytes;
      to.offsetBytes += loops.back().toBytes;
    }
  }

  void addTiles(const Cube &from, const Cube &to) const {
    const int64_t atomLanes = scheduler_.hardware.atomLanes();
    const CostModel cost = scheduler_.cost.between(from.memory, to.memory);
    for (Span s : evenSpans(surfaces_.count, limit::kCubeSize / atomLanes))
      for (Span y : evenSpans(rows_.count, limit::kCubeSize))
        for (Span x : evenSpans(columns_.count, limit::kCubeSize)) {
          auto cubeAt = [&](const Cube &start, int64_t Loop::*stride) {
            return Cube{start.memory,
                        start.owner,
                        start.offsetBytes + s.begin * surfaces_.*stride + y.begin * rows_.*stride +
                            x.begin * columns_.*stride,
                        s.size * atomLanes,
                        s.size,
                        y.size,
                        x.size,
                        rows_.*stride,
                        surfaces_.*stride};
          };
          const int64_t atoms = s.size * y.size * x.size;
          scheduler_.add({.kind = Tile::Kind::Copy,
                          .input = cubeAt(from, &Loop::fromBytes),
                          .output = cubeAt(to, &Loop::toBytes),
                          .cycles = cost.streamCycles(atoms, atoms)});
        }
  }

  const LayerScheduler &scheduler_;
  Loops outer_;
  Loop columns_, rows_, surfaces_;
};

/// Up to this many trips a copy is not worth planning.
constexpr int64_t kFewTrips = 256;

/// Where the atoms of a copy lie before or after a pass: the first one, and a stride for each loop.
struct Arrangement {
  Cube start;
  std::vector<int64_t> strideBytes;
};

/// A copy in passes through the staging memory. The first gathers the source as it lies, each
/// further one puts one loop in its place, and the last scatters to the destination. So it takes
/// about the sum of the loops' counts in operations, where one pass takes their product.
class StagedCopy {
public:
  /// The loops are in the destination's order.
  StagedCopy(const LayerScheduler &scheduler, Loops loops, const Cube &from, const Cube &to)
      : scheduler_(scheduler), loops_(std::move(loops)) {
    Arrangement source{from}, destination{to};
    std::vector<size_t> order;
    std::vector<bool> isReversed;
    for (const Loop &loop : loops_) {
      // What is repeated is staged once.
      if (loop.fromBytes != 0) {
        order.push_back(isReversed.size());
        bytes_ *= loop.count;
      }
      isReversed.push_back(loop.fromBytes < 0);
      source.strideBytes.push_back(loop.fromBytes);
      destination.strideBytes.push_back(loop.toBytes);
    }
    const std::vector<size_t> wanted = order;
    std::ranges::stable_sort(order, {}, [&](size_t i) { return std::abs(loops_[i].fromBytes); });
    arrangements_.push_back(source);
    stage(order, isReversed);
    for (size_t place = 0; place < wanted.size(); ++place) {
      const auto here = order.begin() + int64_t(place), found = llvm::find(order, wanted[place]);
      if (found == here && !isReversed[*here])
        continue;
      std::rotate(here, found, found + 1);
      isReversed[*here] = false;
      stage(order, isReversed);
    }
    arrangements_.push_back(destination);
  }

  bool isFasterThan(const Copier &direct) const {
    int64_t cycles = 0;
    auto memoryAt = [&](size_t i) { return arrangements_[i].start.memory; };
    for (size_t i = 0; i + 1 < arrangements_.size(); ++i)
      cycles += Copier(scheduler_, passAt(i).loops).cycles(memoryAt(i), memoryAt(i + 1));
    return 2 * bytes_ <= scheduler_.hardware.largestMemoryBytes() &&
           cycles < direct.cycles(memoryAt(0), memoryAt(arrangements_.size() - 1));
  }

  void schedule() const {
    Schedule &result = scheduler_.schedule;
    result.stagingBytes = std::max(result.stagingBytes, 2 * bytes_);
    for (size_t i = 0; i + 1 < arrangements_.size(); ++i) {
      const Pass pass = passAt(i);
      const size_t first = result.tiles.size();
      Copier(scheduler_, pass.loops).schedule(pass.from, pass.to);
      result.tiles[first].startsPass = true;
    }
  }

private:
  struct Pass {
    Cube from, to;
    Loops loops;
  };

  /// Dense, with the loops nested in this order, in the half that the last pass did not write.
  void stage(ArrayRef<size_t> order, const std::vector<bool> &isReversed) {
    Arrangement staged{{.offsetBytes = int64_t(arrangements_.size() % 2) * bytes_},
                       std::vector<int64_t>(loops_.size())};
    int64_t stride = scheduler_.hardware.atomBytes();
    for (const size_t i : order) {
      staged.strideBytes[i] = isReversed[i] ? -stride : stride;
      staged.start.offsetBytes += isReversed[i] ? (loops_[i].count - 1) * stride : 0;
      stride *= loops_[i].count;
    }
    arrangements_.push_back(std::move(staged));
  }

  /// Its loops all write forwards.
  Pass passAt(size_t index) const {
    const Arrangement &from = arrangements_[index], &to = arrangements_[index + 1];
    Pass pass{from.start, to.start};
    for (size_t i = 0; i < loops_.size(); ++i) {
      Loop loop{loops_[i].count, from.strideBytes[i], to.strideBytes[i]};
      if (loop.toBytes < 0) {
        pass.from.offsetBytes += (loop.count - 1) * loop.fromBytes;
        pass.to.offsetBytes += (loop.count - 1) * loop.toBytes;
        loop = {loop.count, -loop.fromBytes, -loop.toBytes};
      }
      if (loop.toBytes != 0)
        pass.loops.push_back(loop);
    }
    return pass;
  }

  const LayerScheduler &scheduler_;
  Loops loops_;
  int64_t bytes_ = scheduler_.hardware.atomBytes();
  std::vector<Arrangement> arrangements_;
};

void scheduleInFewTiles(const LayerScheduler &scheduler, Loops loops, Cube from, Cube to) {
  const Copier direct(scheduler, loops);
  if (direct.trips() <= kFewTrips)
    return direct.schedule(from, to);
  loops = simplified(std::move(loops));
  // A long reversal is that of its blocks and that within each. A short block may be left over.
  Loops inBlocks;
  for (size_t i = 0; i < loops.size(); ++i) {
    const Loop loop = loops[i];
    const int64_t block =
        loop.fromBytes < 0 && loop.count > kFewTrips ? int64_t(std::sqrt(loop.count)) : 1;
    if (const int64_t left = loop.count % block; left > 0) {
      loops[i].count -= left;
      scheduleInFewTiles(scheduler, loops, from, to);
      from.offsetBytes += loops[i].count * loop.fromBytes;
      to.offsetBytes += loops[i].count * loop.toBytes;
      loops[i].count = left;
      return scheduleInFewTiles(scheduler, loops, from, to);
    }
    if (block > 1)
      inBlocks.push_back({block, loop.fromBytes, loop.toBytes});
    inBlocks.push_back({loop.count / block, loop.fromBytes * block, loop.toBytes * block});
  }
  const StagedCopy staged(scheduler, std::move(inBlocks), from, to);
  if (staged.isFasterThan(direct))
    return staged.schedule();
  direct.schedule(from, to);
}

} // namespace

void scheduleCopy(const LayerScheduler &scheduler) {
  const Cube from = cubeOf(scheduler.network, scheduler.layer.input),
             to = cubeOf(scheduler.network, scheduler.layer.output);
  const int64_t atomBytes = scheduler.hardware.atomBytes();
  Copier(scheduler, {{from.width, atomBytes, atomBytes},
                     {from.height, from.lineBytes, to.lineBytes},
                     {from.surfaces, from.surfaceBytes, to.surfaceBytes}})
      .schedule(from, to);
}

void scheduleRearrangement(const LayerScheduler &scheduler) {
  const Rearrangement &moves = *scheduler.layer.as<Rearrangement>();
  Cube from = cubeOf(scheduler.network, scheduler.layer.input);
  const Cube to = cubeOf(scheduler.network, scheduler.layer.output);
  auto bytes = [&](const Cube &cube, Rearrangement::Offset offset) {
    return offset.surfaces * cube.surfaceBytes + offset.pixels * scheduler.hardware.atomBytes();
  };
  Loops loops;
  for (const Rearrangement::Loop &loop : moves.loops)
    loops.push_back({loop.count, bytes(from, loop.from), bytes(to, loop.to)});
  from.offsetBytes += bytes(from, {0, moves.firstPixel});
  scheduleInFewTiles(scheduler, std::move(loops), from, to);
}

/// The order is: group of kernels, block of lanes, tap, kernel in the group, atom in the block. The
/// last group and the last block may be short, so there are up to four nests of loops.
void scheduleWeightPacking(const LayerScheduler &scheduler) {
  const Hardware &hardware = scheduler.hardware;
  const auto [kernels, taps] = *scheduler.layer.as<WeightPacking>();
  const Cube source = cubeOf(scheduler.network, scheduler.layer.input);
  const Cube packed = cubeOf(scheduler.network, scheduler.layer.output);
  const int64_t atom = hardware.atomBytes(), surface = source.surfaceBytes;
  const auto wholeAndRest = [](int64_t total, int64_t unit) {
    return std::array{Span{0, total - total % unit}, Span{total - total % unit, total % unit}};
  };
  const int64_t blockAtoms = hardware.surfaces(hardware.config.atomicC);
  for (const Span some : wholeAndRest(kernels, hardware.groupKernels()))
    for (const Span atoms : wholeAndRest(source.surfaces, blockAtoms)) {
      if (some.size == 0 || atoms.size == 0)
        continue;
      const int64_t group = std::min(some.size, hardware.groupKernels());
      const int64_t block = std::min(atoms.size, blockAtoms);
      Cube from = source, to = packed;
      from.offsetBytes += some.begin * taps * atom + atoms.begin * surface;
      to.offsetBytes += (some.begin * source.surfaces + atoms.begin * group) * taps * atom;
      Copier(scheduler,
             {{packed.height, kernels * taps * atom, packed.lineBytes},
              {some.size / group, group * taps * atom, group * taps * source.surfaces * atom},
              {atoms.size / block, block * surface, taps * group * block * atom},
              {taps, atom, group * block * atom},
              {group, taps * atom, block * atom},
              {block, surface, atom}})
          .schedule(from, to);
    }
}

} // namespace dlac::nvdla::backend
