#include "report/Report.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Path.h>

namespace dlac {

Report makeReport(ModelRunner &runner, const PortValues &inputs, const RunOptions &options,
                  bool checksLayers) {
  const CompiledModel &model = runner.specialize(inputs);
  Report report{.modelName = llvm::sys::path::filename(runner.path()).str(),
                .targetName = runner.options().target,
                .outputNames = model.outputNames,
                .placement = model.program->placement()};
  for (auto [port, tensors] : llvm::zip(runner.ports().inputs, inputs))
    for (size_t index = 0; index < tensors.size(); ++index)
      report.inputNames.push_back(tensors.size() == 1 ? port.name : text(port.name, ".", index));
  report.profile = withContext(runner.path(), [&] {
    return model.program->profile(model.programInputs(flattened(inputs)), options);
  });
  if (checksLayers)
    report.verification = verify(runner, inputs, options);
  return report;
}

} // namespace dlac
