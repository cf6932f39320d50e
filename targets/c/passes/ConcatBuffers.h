// Concatenation of channels in place: each part's layer writes straight into the joined tensor.
#pragma once

#include "targets/c/select/Nhwc.h"

#include <llvm/ADT/DenseMap.h>

#include <compare>
#include <set>

namespace dlac::tuned {

/// Whether the node joins two equal parts only for a channel shuffle, which reads them apart.
bool isShuffledConcat(const Node &node);

/// Concatenations that nest, or that repeat a run of another's parts as DenseNet's do, share one
/// buffer. Values are the NCHW tensors of the graph as it was on construction.
class ConcatBuffers {
public:
  explicit ConcatBuffers(const Graph &graph);

  /// Where the value belongs. Empty if it is no part of a concatenation.
  View targetFor(Builder &builder, const Value *nchw);
  /// Notes that a layer has written the value to that target.
  void recordWrite(const Value *nchw, View written);

  /// A concatenation of channels, as NHWC. Copies the parts that are not yet in place.
  View join(Builder &builder, const Node &concat);

private:
  struct Slot {
    /// The result of the outermost concatenation.
    const Value *buffer = nullptr;
    int64_t offset = 0;
    int64_t channels = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 takes the comparison with 0 for a pointer.
    auto operator<=>(const Slot &) const = default;
  };

  std::optional<Slot> commonSlot(const Node &concat) const;
  View viewOf(Builder &builder, Slot slot);

  llvm::DenseMap<const Value *, Slot> slots_;
  /// Each buffer as the last layer that wrote to it left it.
  llvm::DenseMap<const Value *, Value *> latest_;
  std::set<Slot> written_;
};

} // namespace dlac::tuned
