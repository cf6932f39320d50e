// For the schedule's verifier: what each atom of SRAM holds as the passes go by.
#pragma once

#include "targets/nvdla/schedule/Schedule.h"

namespace dlac::nvdla::backend {

/// Give it all reads of a pass, then all its writes. The cubes lie within their owners.
class SramContents {
public:
  /// Refuses more bytes than the hardware has.
  SramContents(const Network &network, int64_t usedBytes);

  /// Refuses a tile that does not find in SRAM what it takes from there.
  void read(const Tile &tile);
  /// Refuses a tile that writes what another of its pass reads or writes.
  void write(const Tile &tile);
  void endPass() { ++pass_; }

private:
  /// An atom of a feature, or of the weights of a layer's kernels from `kernel` on.
  struct Content {
    const void *holder = nullptr;
    int32_t kernel = 0, atom = 0;

    bool operator==(const Content &) const = default;
  };
  struct Atom {
    Content content;
    int32_t lastPass = -1;
  };
  using Visit = llvm::function_ref<void(Atom &, Content)>;

  void forEachAtom(const Cube &cube, Visit visit);
  void forEachAtomOfWeights(const Tile &tile, Visit visit);
  void forEachAtom(Span bytes, Content first, Visit visit);

  const Network &network_;
  std::vector<Atom> atoms_;
  int32_t pass_ = 0;
};

} // namespace dlac::nvdla::backend
