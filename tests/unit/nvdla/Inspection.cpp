#include "tests/unit/nvdla/Inspection.h"

#include "loadable/Codec.h"
#include "support/system/Files.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla_test {

Inspection::Inspection(const Model &model, const TargetOptions &options)
    : Inspection(compile(model.graph, options), options.count("--descriptors")
                                                    ? nvdla::DescriptorLayout::Y2018
                                                    : nvdla::DescriptorLayout::Y2019) {}

Inspection::Inspection(const CompiledModel &compiled, nvdla::DescriptorLayout layout)
    : costs(compiled.program->costs()) {
  const ScratchFolder folder;
  compiled.program->write(folder.file("model.nvdla"));
  loadable = nvdla::readLoadable(folder.file("model.nvdla"));
  for (size_t task = 0; task < loadable.tasks.size(); ++task)
    if (loadable.tasks[task].processor == nvdla::Processor::Dla)
      llvm::append_range(operations, nvdla::decodeDlaTask(loadable, task, layout).operations);
}

} // namespace dlac::nvdla_test
