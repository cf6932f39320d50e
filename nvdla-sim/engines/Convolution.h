// The convolution pipeline, from memory to the SDP, shared out between threads.
#pragma once

#include "nvdla-sim/engines/BlockGemm.h"

namespace dlac::nvdla::sim {

/// Lives as long as a run, since a convolution may reuse what the one before fetched.
class ConvEngine {
public:
  explicit ConvEngine(const EngineContext &context)
      : context_(context), gemms_(context.threads, BlockGemm(context)) {}

  void run(const ConvJob &job, Sdp &sdp);

private:
  const EngineContext &context_;
  ConvBuffer buffer_;
  std::vector<BlockGemm> gemms_; ///< By worker.
};

} // namespace dlac::nvdla::sim
