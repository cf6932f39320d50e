// Nothing in the hardware detects hazards, and an operation can signal only one operation of each
// engine. That is enough, since engines work in order: an engine that has waited for an operation
// has waited for all before it, on behalf of all of its own that follow.
#include "targets/nvdla/codegen/Link.h"

namespace dlac::nvdla::backend {
namespace {

/// Runs of bytes that repeat. The period is 0 if there is only one.
struct Runs {
  int64_t bytes = 0, period = 0;
};

struct Access {
  int16_t memory = none;
  int64_t begin = 0, end = 0;
  Runs surfaces, rows;
  bool writes = false, isFetch = false;
};

using Accesses = SmallVector<Access, 4>;

Accesses accessesOf(Operation &operation) {
  const SmallVector<DataCube *, 5> cubes = cubesOf(operation);
  // What is not a series of separate runs counts as one.
  const auto runsOf = [](int64_t bytes, int64_t stride, bool areSeparate) {
    return areSeparate && bytes > stride ? Runs{(bytes - 1) % stride + 1, stride} : Runs{bytes};
  };
  Accesses accesses;
  for (const DataCube *cube : cubes) {
    if (!isInMemory(*cube) || cube->address == Memories::kConstants)
      continue;
    const int64_t line = cube->lineStride, surface = cube->surfStride;
    const bool nests = line > 0 && surface >= cube->height * line;
    accesses.push_back({cube->address, cube->offset, int64_t(cube->offset) + cube->size,
                        runsOf(cube->size, surface, nests),
                        runsOf(cube->size, line, nests && surface % line == 0),
                        cube == cubes.back(), operation.engine() == Engine::Conv});
  }
  return accesses;
}

/// Whether the second's runs, which start so many bytes later, lie between those of the first.
bool interleave(Runs a, Runs b, int64_t distance) {
  const int64_t period = std::max(a.period, b.period);
  if (period == 0 || (a.period != b.period && a.period != 0 && b.period != 0))
    return false;
  distance = (distance % period + period) % period;
  return distance >= a.bytes && distance + b.bytes <= period;
}

bool interleave(const Access &a, const Access &b) {
  return interleave(a.surfaces, b.surfaces, b.begin - a.begin) ||
         interleave(a.rows, b.rows, b.begin - a.begin);
}

/// The hardware drains the convolution buffer before it divides it anew, so such a convolution
/// gains little by starting early. NVIDIA's C model then loses the weights that it has fetched, and
/// hangs.
bool movesBanks(const Operation &earlier, const Operation &later) {
  const auto *a = std::get_if<nvdla::ConvOp>(&earlier.op),
             *b = std::get_if<nvdla::ConvOp>(&later.op);
  return a && b && (a->dataBank != b->dataBank || a->weightBank != b->weightBank);
}

class Linker {
public:
  Linker(MutableArrayRef<Command> commands, bool overlaps)
      : commands_(commands), overlaps_(overlaps) {}

  void link(int index) {
    Operation &operation = operationAt(index);
    const Engine engine = operation.engine();
    const Accesses accesses = accessesOf(operation);
    chainConvolves_ = isFused(operation) ? chainConvolves_ : engine == Engine::Conv;
    if (isFused(operation)) {
      operation.fusedParent = {int16_t(index - 1), Event::Enabled};
      ++operationAt(index - 1).dependencyCount;
    } else if (!isPrefetch(index)) {
      chainStart_ = index;
      if (commands_[index].startsPass)
        passStart_ = index;
    }

    for (Engine other : {Engine::Sdp, Engine::Pdp, Engine::Cdp})
      if (other != engine)
        waitFor(other, index, accesses);
    // Enabled, not merely programmed: an operation that was enabled before the one ahead of it
    // could read ahead of that one's waits, and it hangs the SDP of NVIDIA's C model.
    std::vector<int> &queue = queues_[size_t(engine)];
    if (!queue.empty()) {
      const bool waits = mustPrecede(queue.back(), accesses, true) ||
                         movesBanks(operationAt(queue.back()), operation);
      addEdge(queue.back(), waits ? Event::Completed : Event::Enabled, index);
    }
    queue.push_back(index);

    // A convolution is over when its SDP is, so the SDP stands for what it read.
    finished_.push_back(engine == Engine::Conv ? Accesses() : accesses);
    if (engine == Engine::Sdp && isFused(operation))
      finished_.back().append(accessesOf(operationAt(index - 1)));
  }

private:
  Operation &operationAt(int index) { return *commands_[index].operation(); }

  bool isPrefetch(int index) const { return commands_[index].tile->kind == Tile::Kind::Prefetch; }

  void addEdge(int from, Event event, int to) {
    operationAt(from).consumer(operationAt(to).engine()) = {int16_t(to), event};
    ++operationAt(to).dependencyCount;
  }

  /// The tiles of a pass are independent, although their ranges of bytes interleave. Tiles are told
  /// apart only for an engine's latest operation, since it has room for no more beside the next.
  bool mustPrecede(int earlier, const Accesses &accesses, bool isLatest) const {
    if (!overlaps_ || earlier >= passStart_)
      return !overlaps_ && earlier < chainStart_;
    for (const Access &a : finished_[earlier])
      for (const Access &b : accesses) {
        // A convolution yields nothing until those before it have fetched all that they need.
        if ((a.isFetch && chainConvolves_) || (!a.writes && !b.writes))
          continue;
        if (a.memory == b.memory && a.begin < b.end && b.begin < a.end &&
            !(isLatest && interleave(a, b)))
          return true;
      }
    return false;
  }

  void waitFor(Engine other, int index, const Accesses &accesses) {
    const std::vector<int> &queue = queues_[size_t(other)];
    size_t &awaited = awaitedCounts_[size_t(operationAt(index).engine())][size_t(other)];
    for (size_t count = queue.size(); count > awaited; --count)
      // A prefetch keeps step with the chain before it, whose idle time it was given.
      if (mustPrecede(queue[count - 1], accesses, count == queue.size()) ||
          (isPrefetch(index) && queue[count - 1] < chainStart_)) {
        addEdge(queue[count - 1], Event::Completed, index);
        awaited = count;
      }
  }

  MutableArrayRef<Command> commands_;
  bool overlaps_, chainConvolves_ = false;
  int chainStart_ = 0, passStart_ = 0;
  std::array<std::vector<int>, engineCount> queues_;
  /// How many of the second engine's operations the first has waited for.
  std::array<std::array<size_t, engineCount>, engineCount> awaitedCounts_{};
  /// What is safe to touch once each operation has completed.
  std::vector<Accesses> finished_;
};

} // namespace

SmallVector<DataCube *, 5> cubesOf(Operation &operation) {
  if (auto *conv = std::get_if<nvdla::ConvOp>(&operation.op))
    return {&conv->src, &conv->weights, &conv->wmb, &conv->wgs, &conv->dst};
  if (auto *sdp = std::get_if<SdpOp>(&operation.op))
    return {&sdp->src, &sdp->x1Data, &sdp->x2Data, &sdp->yData, &sdp->dst};
  if (auto *pdp = std::get_if<PdpOp>(&operation.op))
    return {&pdp->src, &pdp->dst};
  CdpOp &cdp = std::get<CdpOp>(operation.op);
  return {&cdp.src, &cdp.dst};
}

bool isInMemory(const DataCube &cube) {
  return cube.address != none;
}

bool isFused(Operation &operation) {
  return cubesOf(operation).front()->type == Location::OnTheFly;
}

void linkOperations(MutableArrayRef<Command> commands, bool overlaps) {
  Linker linker(commands, overlaps);
  for (int index = 0; index < int(commands.size()); ++index)
    linker.link(index);
}

} // namespace dlac::nvdla::backend
