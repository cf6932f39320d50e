// Follows a run on the simulator, to show each of the model's tensors that reaches memory.
#pragma once

#include "nvdla-sim/Simulator.h"
#include "targets/nvdla/Pipeline.h"
#include "targets/nvdla/ir/Numbers.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac::nvdla::backend {

/// The pool's memory is reused, so each operation's result is copied as soon as it is there.
class Trace {
public:
  explicit Trace(const Compiled &compiled) : compiled_(compiled) {}

  void record(const sim::CompletedOperation &operation);
  /// These are the bound buffers after the run.
  void report(ArrayRef<Bytes> inputs, ArrayRef<Bytes> outputs,
              const std::function<void(LayerResult)> &onLayer);

private:
  LayerResult resultOf(const NamedView &value, std::string layerName, double tolerance);
  double sizeOf(Feature &feature);

  const Compiled &compiled_;
  llvm::DenseMap<const Feature *, Bytes> memories_;
};

/// An input as 8-bit pixels hold it.
LayerResult pixelsAsResult(StringRef inputName, Tensor rounded, const ImageInput &format);

} // namespace dlac::nvdla::backend
