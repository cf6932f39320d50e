// What a compiled loadable contains, read back from its file.
#pragma once

#include "loadable/Loadable.h"
#include "tests/unit/nvdla/Harness.h"

namespace dlac::nvdla_test {

struct Inspection {
  explicit Inspection(const Model &model, const TargetOptions &options = {});
  explicit Inspection(const CompiledModel &compiled,
                      nvdla::DescriptorLayout layout = nvdla::DescriptorLayout::Y2019);

  template <class Descriptor>
  std::vector<Descriptor> all() const {
    std::vector<Descriptor> found;
    for (const nvdla::Operation &operation : operations)
      if (const auto *descriptor = std::get_if<Descriptor>(&operation.op))
        found.push_back(*descriptor);
    return found;
  }
  std::vector<nvdla::ConvOp> convs() const { return all<nvdla::ConvOp>(); }
  size_t sdpCount() const { return all<nvdla::SdpOp>().size(); }

  nvdla::Loadable loadable;
  /// Of all DLA tasks.
  std::vector<nvdla::Operation> operations;
  ProgramCosts costs;
};

} // namespace dlac::nvdla_test
