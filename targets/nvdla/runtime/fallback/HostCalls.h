// The nodes by which generated C runs a loadable: each input is packed into a raw buffer in the
// arena, the device runs, and each output is unpacked.
#pragma once

#include "ir/Builder.h"
#include "targets/nvdla/Pipeline.h"

namespace dlac::nvdla::backend {

struct HostCall {
  /// The prefix of its C functions, and of the loadable's file.
  std::string stem;
  /// What the compiler needs to find the device's files.
  std::string buildFlags;

  std::string fileName() const { return stem + ".nvdla"; }
};

/// As Accelerator::addSubgraph. For a port that holds the user's pixels, `ports` has those.
Node &addHostCall(const HostCall &call, const Compiled &compiled, std::vector<Value *> &ports,
                  Builder &host);

/// The body of a C function that passes its `inputs` and `outputs` to dlac_device_run.
std::string deviceCall(const HostCall &call, const Compiled &compiled);

} // namespace dlac::nvdla::backend
