#include "nvdla-sim/plan/Plan.h"

#include "loadable/Annotations.h"
#include "loadable/Codec.h"
#include "nvdla-sim/memory/Tensors.h"
#include "nvdla-sim/plan/ChainPlanner.h"
#include "nvdla-sim/plan/Scheduler.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::sim {
namespace {

/// Over all submitted tasks.
constexpr int64_t maxOperations = 1 << 18;

/// Files from before the format for 8-byte atoms have only their strides to tell by.
bool hasOtherAtoms(const TensorDescriptor &tensor, const HardwareConfig &config) {
  if (config.atomBytes != 8)
    return tensor.pixelFormat == PixelFormat::FeatureX8;
  return tensor.pixelFormat == PixelFormat::Feature && tensor.lineStride >= 32 * int64_t(tensor.w);
}

class LoadablePlanner {
public:
  LoadablePlanner(const Loadable &loadable, const HardwareConfig &config, const Options &options)
      : loadable_(loadable), config_(config), layout_(options.descriptors),
        runtime_(options.runtime), annotations_(readAnnotations(loadable)), memory_(loadable),
        hazards_(loadable), chains_(hazards_, "the loadable") {}

  Plan run() {
    checkMemories();
    if (runtime_ == Runtime::Linux)
      checkDriverLimits(loadable_, plan_.warnings);
    for (const std::vector<uint16_t> &tasks : loadable_.submits)
      for (size_t task : tasks) {
        const TaskContext context{
            config_,          runtime_, memory_, plan_.warnings, text("task ", task, ", "),
            addressesOf(task)};
        if (loadable_.tasks[task].processor == Processor::Dla)
          planDlaTask(task, context);
        else
          planEmuTask(task, context);
      }
    chains_.checkEnd(plan_.warnings);
    checkOutputs();
    return std::move(plan_);
  }

private:
  void checkMemories() {
    for (const TensorDescriptor &tensor : loadable_.tensors)
      if (hasOtherAtoms(tensor, config_))
        plan_.warnings.push_back(text("tensor ", quoted(tensor.name), ": pixel_format ",
                                      name(tensor.pixelFormat), " does not have the ",
                                      config_.atomBytes, "-byte atoms of ", config_.name));
    for (const Blob &blob : loadable_.blobs)
      if (runtime_ == Runtime::Linux && blob.processor == Processor::Dla &&
          blob.role == BlobRole::Dependencies && !StringRef(blob.name).contains("dep_graph"))
        plan_.warnings.push_back(
            text("blob ", quoted(blob.name),
                 ": its name must contain "
                 "'dep_graph', or the runtime does not restore it for a second run"));
  }

  void checkOutputs() {
    for (uint16_t memory : loadable_.outputs()) {
      const std::optional<Cube> cube = tensorCube(loadable_, memory);
      if (!cube || cube->extent().joined().runCount() > maxTransferRuns)
        continue;
      if (const auto byte = hazards_.firstUnwritten(cube->extent()))
        plan_.warnings.push_back(
            text("output ", quoted(loadable_.tensors[loadable_.memories[memory].tensor].name),
                 " has bytes that were never written, from byte ", *byte));
    }
  }

  std::string label(size_t task, size_t index, StringRef kind) {
    if (++operationCount_ > maxOperations)
      refuse("the submitted tasks have more than the simulator's limit of ", maxOperations,
             " operations");
    return text(kind, " ", index, annotations_.operationSuffix(task, index));
  }

  std::vector<MemoryOffset> addressesOf(size_t task) const {
    std::vector<MemoryOffset> addresses;
    for (uint16_t id : loadable_.tasks[task].addresses)
      addresses.push_back(
          {loadable_.addresses[id].memory, int64_t(loadable_.addresses[id].offset)});
    return addresses;
  }

  void planDlaTask(size_t task, const TaskContext &context) {
    DlaProgram program = decodeDlaTask(loadable_, task, layout_);
    std::vector<std::string> labels, graphWarnings;
    if (!plannedDlaTasks_.insert(task).second)
      graphWarnings.push_back(
          "the submit list names it again, when its dependency counts are spent");
    for (const Operation &operation : program.operations)
      labels.push_back(label(task, labels.size(), name(operation.engine())));
    const std::vector<FusedChain> chains =
        withContext(text("task ", task), [&] { return schedule(program, labels, graphWarnings); });
    for (const std::string &warning : graphWarnings)
      plan_.warnings.push_back(text("task ", task, ", ", warning));

    chains_.setLuts(program.luts);
    hazards_.startTask();
    for (const FusedChain &chain : chains) {
      FusedOperations layer{task};
      for (const ScheduledOperation &order : chain)
        layer.operations.push_back(
            {order.index, labels[order.index], program.operations[order.index]});
      chains_.plan(layer.operations, chain, context);
      plan_.layers.push_back(std::move(layer));
    }
  }

  void planEmuTask(size_t task, const TaskContext &context) {
    size_t index = 0;
    for (const EmuOp &op : decodeEmuTask(loadable_, task, layout_)) {
      PlannedOperation next{index, label(task, index, name(op.kind)), op};
      const Checker checker(context, next, 0);
      next.job = planEmu(op, checker);
      if (checker.hasFirmware() && index == 1 && layout_ == DescriptorLayout::Y2018)
        checker.warn("the 2018 runtime executes only the first operation of a CPU task");
      hazards_.startTask();
      chains_.account(next, {index++}, checker);
      plan_.layers.push_back({task, {std::move(next)}});
    }
  }

  const Loadable &loadable_;
  const HardwareConfig &config_;
  const DescriptorLayout layout_;
  const Runtime runtime_;
  const Annotations annotations_;
  const SimulatedMemory memory_;
  HazardTracker hazards_;
  ChainPlanner chains_;
  std::set<size_t> plannedDlaTasks_;
  int64_t operationCount_ = 0;
  Plan plan_;
};

/// A loadable does not name its configuration, but it breaks fewest rules on its own.
std::optional<HardwareConfig> betterConfig(const Loadable &loadable, const Options &options,
                                           size_t warningCount) {
  std::optional<HardwareConfig> best;
  const auto builtFor = readAnnotations(loadable).config;
  if (builtFor == options.config.name)
    return best;
  // Several may suit it equally, and then the one that dlac noted comes first.
  std::vector<HardwareConfig> configs = builtInConfigs();
  std::stable_partition(configs.begin(), configs.end(),
                        [&](auto &config) { return config.name == builtFor; });
  for (const HardwareConfig &config : configs) {
    if (config.name == options.config.name ||
        llvm::any_of(loadable.tensors, [&](auto &tensor) { return hasOtherAtoms(tensor, config); }))
      continue;
    try {
      const size_t count = LoadablePlanner(loadable, config, options).run().warnings.size();
      if (count < warningCount) {
        warningCount = count;
        best = config;
      }
    } catch (const Error &) {
      continue;
    }
  }
  return best;
}

std::string configHint(const HardwareConfig &better, const Options &options) {
  return text("the loadable was evidently built for ", better.name, ", not ", options.config.name,
              "; pass --config ", better.name);
}

Plan planOrHint(const Loadable &loadable, const Options &options) {
  try {
    return LoadablePlanner(loadable, options.config, options).run();
  } catch (const Error &error) {
    if (const auto better = betterConfig(loadable, options, SIZE_MAX))
      refuse(error.what(), "\n  ", configHint(*better, options));
    throw;
  }
}

bool hasConvolution(const Loadable &loadable, DescriptorLayout layout) {
  for (size_t task = 0; task < loadable.tasks.size(); ++task)
    if (loadable.tasks[task].processor == Processor::Dla &&
        decodeDlaTask(loadable, task, layout).network.opHead[size_t(Engine::Conv)] != none)
      return true;
  return false;
}

[[noreturn]] void refuseWarnings(ArrayRef<std::string> warnings) {
  constexpr size_t mostShown = 50;
  refuse("the loadable breaks ", warnings.size(), warnings.size() == 1 ? " rule" : " rules",
         " of the hardware:\n  ", joined(warnings.take_front(mostShown), "\n  "),
         warnings.size() > mostShown ? "\n  ..." : "");
}

} // namespace

Plan makePlan(const Loadable &loadable, const Options &options) {
  verifyContainer(loadable);
  if (const auto layout = evidentLayout(loadable); layout && *layout != options.descriptors)
    refuse("the loadable evidently has ", int(*layout), " descriptors; pass --descriptors ",
           int(*layout));
  readAnnotations(loadable).requireLayoutOf(
      options.config, [&] { return hasConvolution(loadable, options.descriptors); });
  Plan plan = planOrHint(loadable, options);
  if (plan.warnings.empty())
    return plan;
  if (const auto better = betterConfig(loadable, options, plan.warnings.size())) {
    // With atoms of another size, every result would be wrong.
    if (better->atomBytes != options.config.atomBytes)
      refuse(plan.warnings.front(), "\n  ", configHint(*better, options));
    plan.warnings.insert(plan.warnings.begin(), configHint(*better, options));
  }
  if (options.strict)
    refuseWarnings(plan.warnings);
  return plan;
}

} // namespace dlac::nvdla::sim
