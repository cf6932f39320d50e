// Joins the layer results of a host and of its device into one account for verification.
#pragma once

#include "partition/Partition.h"

#include <llvm/ADT/StringMap.h>

namespace dlac {

class MixedTrace {
public:
  /// `deviceTolerance` is for values that hold the device's rounding, but that only the host shows.
  MixedTrace(const Partition &partition, double deviceTolerance);

  void recordDevice(LayerResult layer);
  void recordHost(LayerResult layer);
  /// Gives each value once, in execution order.
  void replay(llvm::function_ref<void(LayerResult)> onLayer) const;

private:
  std::optional<LayerResult> resultFor(const Value &value, bool isRounded) const;

  const Partition &partition_;
  double deviceTolerance_;
  llvm::StringMap<LayerResult> deviceLayers_, hostLayers_;
};

} // namespace dlac
