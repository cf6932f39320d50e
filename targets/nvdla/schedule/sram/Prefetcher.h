// Spreads the copying of weights to SRAM over the time in which earlier tiles leave DRAM idle.
//
// The PDP copies: a maximum over 1x1 windows of int8 keeps every byte, and unlike the SDP it has no
// part in a convolution. Each piece runs beside one tile and ends before it, so the driver, whose
// order of waits is fixed, never waits for a piece while it could start a tile.
#pragma once

#include "targets/nvdla/schedule/Schedule.h"

namespace dlac::nvdla::backend {

/// The atoms in each row of a piece of so many.
int64_t prefetchColumns(int64_t atoms);

/// The weights must be constants, and not compressed: that size is known only once they are packed.
bool canPrefetch(const Layer &layer, const Hardware &hardware);
/// What the weights of all its chunks take in SRAM.
int64_t prefetchedBytes(const Layer &layer, const Hardware &hardware);

/// A step is the position of a cascade's first layer.
class Prefetcher {
public:
  explicit Prefetcher(const Hardware &hardware) : hardware_(hardware) {}

  /// That of the tiles that were added since the last call.
  void offerIdleTime(const Schedule &schedule, int64_t step);
  /// Takes the earliest idle time from this step on, and says in which step it begins. Takes none
  /// if there is too little.
  std::optional<int64_t> add(const Layer &layer, int64_t firstStep);
  /// Also tells the convolutions' tiles where their weights are.
  void insertInto(Schedule &schedule);

private:
  struct IdleTime {
    size_t tile = 0;
    int64_t step = 0;
    double cycles = 0;
  };
  struct Piece {
    /// The tile that it runs beside.
    size_t host = 0;
    Tile tile;
  };

  const Hardware &hardware_;
  size_t offeredTiles_ = 0;
  std::vector<IdleTime> idle_;
  std::vector<Piece> pieces_;
  /// By layer and first kernel.
  std::map<std::pair<const Layer *, int64_t>, Span> sramWeights_;
};

} // namespace dlac::nvdla::backend
