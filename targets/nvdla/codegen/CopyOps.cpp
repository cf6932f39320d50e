// Copies on the SDP, which every configuration has. One operation takes three nested loops over
// atoms: a contiguous one as its width, and two with any strides as its rows and surfaces. Any
// further loops take an operation for each trip. Where those would be very many, the copy takes
// several passes, each of which moves or reverses one loop.
#include "targets/nvdla/codegen/Commands.h"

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
  Copier(const LayerEmitter &emitter, Loops loops)
      : emitter_(emitter),
        outer_(simplified(std::move(loops))), columns_{1, emitter.hardware().atomBytes(),
                                                       emitter.hardware().atomBytes()} {
    if (!outer_.empty() && outer_[0].fromBytes == columns_.fromBytes &&
        outer_[0].toBytes == columns_.toBytes)
      columns_ = take(0);
    chooseRowsAndSurfaces();
  }

  int64_t trips() const {
    int64_t count = 1;
    for (const Loop &loop : outer_)
      count *= loop.count;
    return count;
  }

  void emit(const DataCube &from, const DataCube &to) const {
    emitter_.requireRoomFor(trips());
    emitTrips(outer_, from, to);
  }

private:
  Loop take(size_t index) {
    const Loop loop = outer_[index];
    outer_.erase(outer_.begin() + int64_t(index));
    return loop;
  }

  /// Whether the outer loop steps past all that the inner one reads. Writes always do.
  bool nests(const Loop &outer, const Loop &inner) const {
    if (outer.fromBytes == 0)
      return emitter_.settings.uses(Optimization::ZeroStride);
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

  void emitTrips(ArrayRef<Loop> loops, DataCube from, DataCube to) const {
    if (loops.empty())
      return emitCubes(from, to);
    for (int64_t trip = 0; trip < loops.back().count; ++trip) {
      emitTrips(loops.drop_back(), from, to);
      from.offset += loops.back().fromBytes;
      to.offset += loops.back().toBytes;
    }
  }

  void emitCubes(const DataCube &from, const DataCube &to) const {
    const int64_t atomLanes = emitter_.hardware().atomLanes();
    for (Span s : evenSpans(surfaces_.count, limit::kCubeSize / atomLanes))
      for (Span y : evenSpans(rows_.count, limit::kCubeSize))
        for (Span x : evenSpans(columns_.count, limit::kCubeSize)) {
          auto cubeAt = [&](const DataCube &start, int64_t Loop::*stride) {
            return emitter_.memories.completed(
                {.address = start.address,
                 .offset = uint32_t(start.offset + s.begin * surfaces_.*stride +
                                    y.begin * rows_.*stride + x.begin * columns_.*stride),
                 .width = uint16_t(x.size),
                 .height = uint16_t(y.size),
                 .channel = uint16_t(s.size * atomLanes),
                 .lineStride = uint32_t(rows_.*stride),
                 .surfStride = uint32_t(surfaces_.*stride)},
                emitter_.hardware().precision);
          };
          SdpOp sdp = plainSdp(emitter_.hardware());
          sdp.src = cubeAt(from, &Loop::fromBytes);
          sdp.dst = cubeAt(to, &Loop::toBytes);
          emitter_.add(sdp);
        }
  }

  const LayerEmitter &emitter_;
  Loops outer_;
  Loop columns_, rows_, surfaces_;
};

/// Up to this many trips a copy is not worth planning.
constexpr int64_t kFewTrips = 256;

/// Where the atoms of a copy lie before or after a pass: the first one, and a stride for each loop.
struct Arrangement {
  DataCube start;
  std::vector<int64_t> strideBytes;
};

/// A copy in passes through the staging memory. The first gathers the source as it lies, each
/// further one puts one loop in its place, and the last scatters to the destination. So it takes
/// about the sum of the loops' counts in operations, where one pass takes their product.
class StagedCopy {
public:
  /// The loops are in the destination's order.
  StagedCopy(const LayerEmitter &emitter, Loops loops, const DataCube &from, const DataCube &to)
      : emitter_(emitter), loops_(std::move(loops)) {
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

  bool isFasterThan(int64_t trips) const {
    const Hardware &hardware = emitter_.hardware();
    auto cyclesOf = [&](int64_t count) {
      return hardware.cycles({0, 2 * bytes_}) + (count - 1) * hardware.startCycles;
    };
    int64_t cycles = 0;
    for (size_t i = 0; i + 1 < arrangements_.size(); ++i)
      cycles += cyclesOf(Copier(emitter_, passAt(i).loops).trips());
    return 2 * bytes_ <= driver::kLargestMemoryBytes && cycles < cyclesOf(trips);
  }

  void emit() const {
    emitter_.memories.reserveStaging(2 * bytes_);
    for (size_t i = 0; i + 1 < arrangements_.size(); ++i) {
      const Pass pass = passAt(i);
      const size_t first = emitter_.commands.size();
      Copier(emitter_, pass.loops).emit(pass.from, pass.to);
      emitter_.commands[first].startsPass = true;
    }
  }

private:
  struct Pass {
    DataCube from, to;
    Loops loops;
  };

  /// Dense, with the loops nested in this order, in the half that the last pass did not write.
  void stage(ArrayRef<size_t> order, const std::vector<bool> &isReversed) {
    Arrangement staged{
        {.address = Memories::kStaging, .offset = uint32_t(arrangements_.size() % 2 * bytes_)},
        std::vector<int64_t>(loops_.size())};
    int64_t stride = emitter_.hardware().atomBytes();
    for (const size_t i : order) {
      staged.strideBytes[i] = isReversed[i] ? -stride : stride;
      staged.start.offset += isReversed[i] ? (loops_[i].count - 1) * stride : 0;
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
        pass.from.offset += (loop.count - 1) * loop.fromBytes;
        pass.to.offset += (loop.count - 1) * loop.toBytes;
        loop = {loop.count, -loop.fromBytes, -loop.toBytes};
      }
      if (loop.toBytes != 0)
        pass.loops.push_back(loop);
    }
    return pass;
  }

  const LayerEmitter &emitter_;
  Loops loops_;
  int64_t bytes_ = emitter_.hardware().atomBytes();
  std::vector<Arrangement> arrangements_;
};

void emitInFewOperations(const LayerEmitter &emitter, Loops loops, DataCube from, DataCube to) {
  const Copier direct(emitter, loops);
  if (direct.trips() <= kFewTrips)
    return direct.emit(from, to);
  loops = simplified(std::move(loops));
  // A long reversal is that of its blocks and that within each. A short block may be left over.
  Loops inBlocks;
  for (size_t i = 0; i < loops.size(); ++i) {
    const Loop loop = loops[i];
    const int64_t block =
        loop.fromBytes < 0 && loop.count > kFewTrips ? int64_t(std::sqrt(loop.count)) : 1;
    if (const int64_t left = loop.count % block; left > 0) {
      loops[i].count -= left;
      emitInFewOperations(emitter, loops, from, to);
      from.offset += loops[i].count * loop.fromBytes;
      to.offset += loops[i].count * loop.toBytes;
      loops[i].count = left;
      return emitInFewOperations(emitter, loops, from, to);
    }
    if (block > 1)
      inBlocks.push_back({block, loop.fromBytes, loop.toBytes});
    inBlocks.push_back({loop.count / block, loop.fromBytes * block, loop.toBytes * block});
  }
  const StagedCopy staged(emitter, std::move(inBlocks), from, to);
  if (staged.isFasterThan(direct.trips()))
    return staged.emit();
  direct.emit(from, to);
}

/// A region's corner, and the bytes from there to the next row and to the next surface.
struct Corner {
  Corner(const LayerEmitter &emitter, const Box &box)
      : start(emitter.memories.cubeOf(box.slice({0, 1}, {0, 1}, {0, 1}))),
        atomBytes(emitter.hardware().atomBytes()),
        lineBytes(box.feature->owner().storedWidth * atomBytes),
        surfaceBytes(box.feature->owner().storedHeight * lineBytes) {}

  int64_t bytes(Rearrangement::Offset offset) const {
    return offset.surfaces * surfaceBytes + offset.pixels * atomBytes;
  }

  DataCube start;
  int64_t atomBytes, lineBytes, surfaceBytes;
};

} // namespace

void emitCopy(const LayerEmitter &emitter) {
  const Box &input = emitter.layer.input;
  const Corner from(emitter, input), to(emitter, emitter.layer.output);
  Copier(emitter,
         {{input.columns.size, from.atomBytes, to.atomBytes},
          {input.rows.size, from.lineBytes, to.lineBytes},
          {emitter.hardware().surfaces(input.channels.size), from.surfaceBytes, to.surfaceBytes}})
      .emit(from.start, to.start);
}

void emitRearrangement(const LayerEmitter &emitter) {
  const Rearrangement &moves = *emitter.layer.as<Rearrangement>();
  Corner from(emitter, emitter.layer.input), to(emitter, emitter.layer.output);
  Loops loops;
  for (const Rearrangement::Loop &loop : moves.loops)
    loops.push_back({loop.count, from.bytes(loop.from), to.bytes(loop.to)});
  from.start.offset += from.bytes({0, moves.firstPixel});
  emitInFewOperations(emitter, std::move(loops), from.start, to.start);
}

} // namespace dlac::nvdla::backend
