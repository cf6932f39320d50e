// The convolution pipeline, from memory to the SDP, shared out between threads.
#pragma once

#include "nvdla-sim/engines/BlockProduct.h"

namespace dlac::nvdla::sim {

/// Lives as long as a run, since a convolution may reuse what the one before fetched.
class ConvEngine {
public:
  explicit ConvEngine(const EngineContext &context)
      : context_(context), products_(context.threads, BlockProduct(context)) {}

  void run(const ConvJob &job, Sdp &sdp);

private:
  const EngineContext &context_;
  ConvBuffer buffer_;
  std::vector<BlockProduct> products_; ///< By worker.
};

} // namespace dlac::nvdla::sim
