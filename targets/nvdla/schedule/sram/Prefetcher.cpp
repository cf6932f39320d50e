#include "targets/nvdla/schedule/sram/Prefetcher.h"

#include "targets/nvdla/schedule/Cost.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// The driver's writes that enable a piece come before those of the next tile.
constexpr int64_t kEnableCycles = 16;
/// What is left to a tile whose price is too high, or whose own fetches a piece delays.
constexpr double kSpareShare = 1.0 / 16;

/// The most fill the PDP's line buffer.
constexpr int64_t kFewestColumns = 32, kMostColumns = 128;

struct PackedChunk {
  Span kernels, lanes;
  /// From the start of the layer's weights in SRAM.
  Span bytes;
};

int64_t packedBytes(const Layer &layer, Span kernels, Span lanes, const Hardware &hardware) {
  const Convolution &conv = *layer.as<Convolution>();
  const int64_t bytes =
      weightBytes(conv, conv.plan, {kernels.size, lanes.size, lanes.size, lanes.size}, hardware)
          .fetched;
  return roundUp(bytes, hardware.config.entryBytes);
}

std::vector<PackedChunk> packedChunks(const Layer &layer, const Hardware &target) {
  const Hardware hardware = hardwareOf(layer, target);
  const Convolution &conv = *layer.as<Convolution>();
  const Connectivity connectivity(conv.filter);
  std::vector<PackedChunk> chunks;
  for (const Span kernels : kernelChunks(conv, conv.plan, hardware)) {
    const Span lanes = lanesRead(layer, connectivity, kernels, conv.plan.mode, hardware);
    chunks.push_back(
        {kernels,
         lanes,
         {chunks.empty() ? 0 : roundUp(chunks.back().bytes.end(), limit::kWeightAlignmentBytes),
          packedBytes(layer, kernels, lanes, hardware)}});
  }
  return chunks;
}

int64_t dramBytesOf(const Tile &tile, const Hardware &hardware) {
  int64_t bytes = 0;
  for (const Cube &cube :
       llvm::concat<const Cube>(ArrayRef(tile.input), ArrayRef(tile.output), tile.operands))
    if (cube.memory == Location::Dram)
      bytes += cube.atoms() * (cube.owner && cube.owner->pixels ? cube.owner->pixels->bytes()
                                                                : hardware.atomBytes());
  if (tile.kind == Tile::Kind::Convolution && !tile.buffer.reusesWeights &&
      !tile.layer->as<Convolution>()->prefetch)
    bytes += packedBytes(*tile.layer, tile.channels, tile.buffer.lanes,
                         hardwareOf(*tile.layer, hardware));
  return bytes;
}

} // namespace

int64_t prefetchColumns(int64_t atoms) {
  return largestDivisor(atoms, kMostColumns);
}

bool canPrefetch(const Layer &layer, const Hardware &hardware) {
  const auto *conv = layer.as<Convolution>();
  return conv && !conv->plan.compressed && !conv->computedWeights && hardware.config.hasPdp;
}

int64_t prefetchedBytes(const Layer &layer, const Hardware &hardware) {
  return packedChunks(layer, hardware).back().bytes.end();
}

void Prefetcher::offerIdleTime(const Schedule &schedule, int64_t step) {
  if (hardware_.sramBytes == 0)
    return;
  for (; offeredTiles_ < schedule.tiles.size(); ++offeredTiles_) {
    const Tile &tile = schedule.tiles[offeredTiles_];
    if (tile.kind == Tile::Kind::Softmax || tile.layer->pooling)
      continue;
    const auto cycles = double(tile.cycles);
    const double busy = double(dramBytesOf(tile, hardware_)) / hardware_.dramBytesPerCycle;
    // A piece takes up to half of DRAM from the tile, which must be able to spare that.
    if (2 * busy < cycles)
      idle_.push_back({offeredTiles_, step, cycles * (1 - kSpareShare) - busy});
  }
}

std::optional<int64_t> Prefetcher::add(const Layer &layer, int64_t firstStep) {
  if (!canPrefetch(layer, hardware_))
    return std::nullopt;
  const int64_t atomBytes = hardware_.atomBytes();
  const int64_t start = layer.as<Convolution>()->prefetch->offsetBytes;
  const auto startUp = double(CostModel::prefetchStartUp(hardware_));
  const double cyclesPerAtom = CostModel::prefetchCyclesPerByte(hardware_) * double(atomBytes);
  const auto first = std::ranges::lower_bound(idle_, firstStep, {}, &IdleTime::step);
  std::vector<IdleTime> left(first, idle_.end());
  std::vector<Piece> pieces;
  std::optional<int64_t> beginsAt;
  auto time = left.begin();
  const std::vector<PackedChunk> chunks = packedChunks(layer, hardware_);
  for (const PackedChunk &chunk : chunks)
    for (int64_t done = 0; done < chunk.bytes.size; done += pieces.back().tile.sramWeights.size) {
      time = std::find_if(time, left.end(), [&](const IdleTime &idle) {
        return idle.cycles >= 2 * startUp + cyclesPerAtom;
      });
      if (time == left.end())
        return std::nullopt;
      int64_t atoms = std::min({(chunk.bytes.size - done) / atomBytes,
                                int64_t((time->cycles - startUp) / cyclesPerAtom),
                                kFewestColumns * limit::kCubeSize});
      if (prefetchColumns(atoms) < std::min(atoms, kFewestColumns))
        atoms -= atoms % kFewestColumns;
      time->cycles -= startUp + double(atoms) * cyclesPerAtom;
      beginsAt = beginsAt.value_or(time->step);
      pieces.push_back({time->tile,
                        {.kind = Tile::Kind::Prefetch,
                         .channels = chunk.kernels,
                         .buffer = {.lanes = chunk.lanes},
                         .cycles = kEnableCycles,
                         .layer = &layer,
                         .sramWeights = {start + chunk.bytes.begin + done, atoms * atomBytes},
                         .firstWeightByte = done}});
    }
  llvm::copy(left, first);
  llvm::append_range(pieces_, pieces);
  for (const PackedChunk &chunk : chunks)
    sramWeights_[{&layer, chunk.kernels.begin}] = {start + chunk.bytes.begin, chunk.bytes.size};
  return beginsAt;
}

void Prefetcher::insertInto(Schedule &schedule) {
  if (pieces_.empty())
    return;
  schedule.operationCount += int64_t(pieces_.size());
  std::ranges::stable_sort(pieces_, {}, &Piece::host);
  std::vector<Tile> hosts = std::exchange(schedule.tiles, {});
  auto piece = pieces_.begin();
  for (size_t host = 0; host < hosts.size(); ++host) {
    Tile &tile = schedule.tiles.emplace_back(std::move(hosts[host]));
    if (tile.kind == Tile::Kind::Convolution && tile.layer->as<Convolution>()->prefetch)
      tile.sramWeights = sramWeights_.at({tile.layer, tile.channels.begin});
    schedule.sramBytes = std::max(schedule.sramBytes, tile.sramWeights.end());
    for (; piece != pieces_.end() && piece->host == host; ++piece)
      schedule.tiles.push_back(piece->tile);
  }
}

} // namespace dlac::nvdla::backend
