#include "partition/MixedProgram.h"

#include "ir/text/Text.h"
#include "partition/MixedTrace.h"
#include "partition/Placement.h"
#include "partition/Split.h"
#include "quant/Quantize.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "target/Support.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {
namespace {

class MixedProgram final : public Program {
public:
  MixedProgram(std::unique_ptr<Graph> graph, std::unique_ptr<Accelerator> accelerator,
               const Target &host, const CompileOptions &options, PassManager &passes)
      : graph_(std::move(graph)), accelerator_(std::move(accelerator)) {
    passes.step("partition", [&] {
      partition_ = partitionGraph(*graph_, accelerator_->operators(), accelerator_->costs());
    });
    placement_.emplace(accelerator_->name(), partition_);
    HostGraph split = splitGraph(*graph_, partition_, *accelerator_, passes);
    callNames_ = std::move(split.callNames);
    quant::restoreRounding(*split.graph);
    // The precision is the accelerator's alone.
    CompileOptions hostOptions = options;
    hostOptions.precision = hostOptions.calibration = "";
    hostOptions.inputNotes = accelerator_->inputNotes();
    hostOptions.isReentrant = accelerator_->isReentrant();
    passes.step(
        "split", [&] { host.legalize(*split.graph, hostOptions, passes); },
        [&] { return printGraph(*split.graph, PrintedConstants::Small); });
    checkSupport(*split.graph, host, hostOptions);
    host_ = host.compile(std::move(split.graph), hostOptions, passes);
  }

  void write(StringRef folder) const override {
    if (fileExists(folder) && !isFolder(folder))
      refuse(folder, ": is a file, but a model with a fallback is written to a folder");
    OutputFiles files;
    accelerator_->addFiles(folder, files);
    host_->addFiles(folder, files);
    files.commit();
  }

  Tensors run(ArrayRef<Tensor> modelInputs, const RunOptions &options) override {
    const Tensors inputs = accelerator_->hostInputs(modelInputs, options);
    if (!options.keepFolder.empty())
      write(options.keepFolder);
    MixedTrace trace{accelerator_->tolerance()};
    const auto recordIn = [](llvm::StringMap<LayerResult> &layers) {
      return [&layers](const LayerResult &layer) { layers.try_emplace(layer.valueName, layer); };
    };
    RunOptions deviceOptions = options;
    if (options.onLayer)
      deviceOptions.onLayer = recordIn(trace.deviceLayers);
    Tensors outputs;
    accelerator_->serve(deviceOptions, [&](RunOptions hostOptions) {
      if (options.onLayer)
        hostOptions.onLayer = recordIn(trace.hostLayers);
      // The host would replace the folder's files with its own alone.
      hostOptions.keepFolder.clear();
      outputs = host_->run(inputs, hostOptions);
    });
    if (!options.keepFolder.empty())
      keepBuffers(options.keepFolder, inputs, outputs);
    if (options.onLayer)
      trace.replay(partition_, options.onLayer);
    return outputs;
  }

  Profile profile(ArrayRef<Tensor> inputs, const RunOptions &options) override {
    Profile profile;
    accelerator_->serve(options, [&](const RunOptions &hostOptions) {
      profile = host_->profile(accelerator_->hostInputs(inputs, {}), hostOptions);
    });
    for (size_t subgraph = 0; subgraph < callNames_.size(); ++subgraph) {
      const auto call = llvm::find_if(profile.layers, [&](const LayerProfile &layer) {
        return layer.name == callNames_[subgraph];
      });
      assert(call != profile.layers.end());
      if (const std::optional<Profile> inner = accelerator_->profile(subgraph))
        profile.expand(call - profile.layers.begin(), *inner);
      else
        call->engine = accelerator_->name();
    }
    return profile;
  }

  void bench(ArrayRef<Tensor> inputs, const RunOptions &options, llvm::raw_ostream &os) override {
    printProfile(profile(inputs, options), os);
    printPlacement(*placement_, os << "\n");
  }

  double tolerance() const override {
    return std::max(host_->tolerance(), callNames_.empty() ? 0 : accelerator_->tolerance());
  }

  ProgramCosts costs() const override { return host_->costs() + accelerator_->programCosts(); }

  const Placement *placement() const override { return &*placement_; }

private:
  std::unique_ptr<Graph> graph_;
  std::unique_ptr<Accelerator> accelerator_;
  Partition partition_;
  std::optional<Placement> placement_;
  std::vector<std::string> callNames_;
  std::unique_ptr<Program> host_;
};

} // namespace

std::unique_ptr<Program> compileMixed(std::unique_ptr<Graph> graph,
                                      std::unique_ptr<Accelerator> accelerator, const Target &host,
                                      const CompileOptions &options, PassManager &passes) {
  graph->eraseDeadCode();
  return std::make_unique<MixedProgram>(std::move(graph), std::move(accelerator), host,
                                        withDefaults(options, host), passes);
}

} // namespace dlac
