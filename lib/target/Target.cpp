#include "target/Target.h"

#include "target/Accelerator.h"

namespace dlac {

Profile Program::profile(ArrayRef<Tensor>, const RunOptions &) {
  refuse("this target has no figures to report; choose --target nvdla or --target c");
}

std::unique_ptr<Accelerator> Target::createAccelerator(const CompileOptions &) const {
  return nullptr;
}

} // namespace dlac
