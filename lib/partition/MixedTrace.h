// Joins the layer results of a host and of its device into one account for verification.
#pragma once

#include "partition/Partition.h"

#include <llvm/ADT/StringMap.h>

namespace dlac {

struct MixedTrace {
  /// For values that hold the device's rounding, but that only the host shows.
  double deviceTolerance = 0;
  /// By the name of the value.
  llvm::StringMap<LayerResult> deviceLayers, hostLayers;

  /// Gives each value once, in execution order.
  void replay(const Partition &partition, llvm::function_ref<void(LayerResult)> onLayer) const;

private:
  std::optional<LayerResult> resultFor(const Value &value, bool isRounded) const;
};

} // namespace dlac
