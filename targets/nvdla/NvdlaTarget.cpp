#include "targets/nvdla/NvdlaTarget.h"

#include "passes/Passes.h"
#include "targets/nvdla/legalize/Rewrites.h"
#include "targets/nvdla/legalize/fp16/Fp16.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"
#include "targets/nvdla/lower/Lowering.h"
#include "targets/nvdla/runtime/NvdlaProgram.h"
#include "targets/nvdla/runtime/fallback/NvdlaAccelerator.h"

namespace dlac {
namespace {

namespace backend = nvdla::backend;

class NvdlaTarget final : public Target {
public:
  StringRef name() const override { return "nvdla"; }
  bool choosesPrecision() const override { return true; }
  std::vector<TargetOption> options() const override { return backend::nvdlaOptions(); }

  void legalize(Graph &graph, const CompileOptions &options, PassManager &passes) const override {
    backend::quantizeGraph(graph, options, passes);
    const backend::Settings settings = backend::readSettings(options);
    // Rewritten nodes would have no grids.
    if (settings.hardware.precision != nvdla::Precision::Fp16)
      return;
    if (passes.run(backend::rewrites(), graph))
      simplifyGraph(graph, passes);
    backend::fitIntoFp16(graph, settings, options.hasFallback, passes);
  }

  std::vector<OperatorSupport> operators(const CompileOptions &options) const override {
    return backend::supportedOperators(backend::readSettings(options).hardware);
  }

  std::unique_ptr<Program> compile(std::unique_ptr<Graph> graph, const CompileOptions &options,
                                   PassManager &passes) const override {
    return backend::makeProgram(
        backend::buildLoadable(*graph, backend::readSettings(options), passes));
  }

  std::unique_ptr<Accelerator> createAccelerator(const CompileOptions &options) const override {
    return backend::createAccelerator(*this, options);
  }
};

} // namespace

std::unique_ptr<Target> createNvdlaTarget() {
  return std::make_unique<NvdlaTarget>();
}

} // namespace dlac
