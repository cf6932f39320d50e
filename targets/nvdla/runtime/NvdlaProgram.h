// A loadable that can be run: on the simulator under its strict rules, or by a runner.
#pragma once

#include "targets/nvdla/Pipeline.h"
#include "targets/nvdla/runtime/BufferFiles.h"

namespace dlac::nvdla::backend {

class LoadableProgram : public Program {
public:
  virtual const Compiled &compiled() const = 0;
  /// As run(), but on the ports' raw buffers, and it keeps no files.
  virtual Buffers runBuffers(const Buffers &inputs, const RunOptions &options) const = 0;
};

std::unique_ptr<LoadableProgram> makeProgram(Compiled compiled);

} // namespace dlac::nvdla::backend
