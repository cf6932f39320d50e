#include "targets/nvdla/NvdlaTarget.h"

#include "target/MachineIr.h"
#include "targets/nvdla/lower/Lowering.h"
#include "targets/nvdla/runtime/NvdlaProgram.h"
#include "targets/nvdla/runtime/fallback/NvdlaAccelerator.h"

namespace dlac {
namespace {

namespace backend = nvdla::backend;

class NetworkIr final : public MachineIr {
public:
  explicit NetworkIr(const backend::Settings &settings) : compiled_(settings) {}

  std::vector<Step> steps() const override {
    std::vector<Step> all{{backend::kLowerStep, "Turns the graph into layers"}};
    for (const backend::NetworkPass &pass : backend::networkPasses())
      all.push_back({pass.name, pass.summary});
    all.push_back({backend::kEmitStep, "Writes the loadable"});
    return all;
  }

  void parse(StringRef source) override { backend::parseNetwork(source, *compiled_.network); }
  std::string print(PrintedConstants constants) const override {
    return compiled_.print(constants);
  }

  void lower(const Graph &graph, PassManager &passes) override { compiled_.lower(graph, passes); }

  void run(StringRef step, PassManager &passes) override {
    // The schedule points into layers that the step may replace.
    compiled_.schedule = {};
    compiled_.run(*requireStepsBefore(step), passes);
  }

  std::unique_ptr<Program> emit(PassManager &passes) override {
    requireStepsBefore(backend::kEmitStep);
    // The text holds the order and the plans, from which the tiles follow.
    compiled_.schedule = backend::buildSchedule(*compiled_.network, compiled_.settings);
    backend::verifySchedule(*compiled_.network, compiled_.schedule);
    compiled_.emit(passes);
    return backend::makeProgram(std::move(compiled_));
  }

private:
  /// Gives the step's place in the list. An earlier one may be left out if it had nothing to add.
  const backend::NetworkPass *requireStepsBefore(StringRef step) const {
    const ArrayRef<backend::NetworkPass> passes = backend::networkPasses();
    const backend::NetworkPass *pass = passes.begin();
    for (auto form = backend::Form::Lowered; pass != passes.end() && pass->name != step; ++pass)
      if (std::exchange(form, pass->leaves) != pass->leaves)
        withContext(text(step, " needs ", pass->name, " first"),
                    [&] { backend::verifyNetwork(*compiled_.network, form); });
    return pass;
  }

  backend::Compiled compiled_;
};

class NvdlaTarget final : public Target {
public:
  StringRef name() const override { return "nvdla"; }
  bool choosesPrecision() const override { return true; }
  std::vector<TargetOption> options() const override { return backend::nvdlaOptions(); }

  bool borrows(StringRef option, const CompileOptions &options) const override {
    return options.option("--runtime") == "baremetal" && (option == "--name" || option == "--main");
  }

  std::vector<Pass> passes(const CompileOptions &options) const override {
    return backend::graphPasses(options);
  }

  std::unique_ptr<MachineIr> createMachineIr(const CompileOptions &options) const override {
    return std::make_unique<NetworkIr>(backend::readSettings(options));
  }

  void legalize(Graph &graph, const CompileOptions &options, PassManager &passes) const override {
    backend::legalizeGraph(graph, options, passes);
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
