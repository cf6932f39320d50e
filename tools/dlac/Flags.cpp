#include "tools/dlac/Flags.h"

#include "compile/OptionValues.h"
#include "support/system/Process.h"
#include "target/Registry.h"
#include "target/Support.h"

namespace dlac {

void ShapeFlags::addTo(Command &command) {
  command.repeated("--input-shape", inputShapes_, "The shape of an input")
      .valueName("NAME=1x3x224x224")
      .group("Shapes");
  command.repeated("--dim", dims_, "The size of a named dimension, or its range as in N=1..8")
      .valueName("NAME=4")
      .group("Shapes");
  command
      .option("--max-data-dim", maxDataDim_,
              "The largest size that the model may compute from its data")
      .valueName("N")
      .range(1, kMaxElements)
      .group("Shapes");
  command.repeated("--constant", constants_, "Makes an input a constant, from a .pb or .npy file")
      .valueName("NAME=FILE")
      .group("Shapes");
  command
      .option("--caffemodel", weightsFile_,
              "The weights of a .prototxt; by default those beside it")
      .valueName("FILE");
}

ImportOptions ShapeFlags::importOptions() const {
  return {.inputShapes = parseAssignments("--input-shape", inputShapes_, parseShape),
          .dims = parseAssignments("--dim", dims_, parseDimRange),
          .constants = parseAssignments("--constant", constants_, readTensorFile),
          .weightsFile = weightsFile_,
          .maxDataDim = maxDataDim_};
}

void BuildFlags::addTo(Command &command) {
  std::vector<std::string> targetNames;
  for (const auto &target : registeredTargets())
    targetNames.push_back(target->name().str());
  command.option("-t,--target", options_.target, "What computes the model").choices(targetNames);
  command
      .option("--io-layout", ioLayout_,
              "The layout of image inputs and outputs; by default the model's")
      .choices({"nchw", "nhwc"});
  command.option("--threads", threads_, "Threads that run the model; by default one for each CPU")
      .range(0, kMostThreads);
  addPassOptionsTo(command);
  choosesTarget_ = true;
  command.flag("--verify-each", options_.passes.verifyEach, "Verifies the IR after each pass")
      .group("Debugging");
}

void BuildFlags::addPassOptionsTo(Command &command) {
  CompileOptions &compile = options_.compile;
  command.option("--fallback", fallback_, "Where the nodes run that the target cannot")
      .choices({"none", "c"});
  command
      .option("--precision", compile.precision,
              "By default int8 for a quantised model or hardware without fp16, else fp16")
      .choices({"fp16", "int8"});
  command
      .option("--calibration", compile.calibration, "Ranges for int8 or fp16, from dlac calibrate")
      .valueName("TABLE");
  shapes_.addTo(command);
  for (const auto &target : registeredTargets())
    addTargetOptions(command, *target);

  PassOptions &passes = options_.passes;
  command.repeated("--print-after", passes.printAfter, "Prints the IR after a pass, or after all")
      .valueName("PASS")
      .group("Debugging");
  command.flag("--time-passes", passes.timePasses, "Prints the time that each pass took")
      .group("Debugging");
}

void BuildFlags::addTargetOptions(Command &command, const Target &target) {
  for (const TargetOption &option : target.options()) {
    TargetFlag &flag = targetFlags_.emplace_back(TargetFlag{&target, option, option.defaultValue});
    CommandOption added =
        option.valueName.empty()
            ? command.flag(option.name, flag.isSet, option.help)
            : command.option(option.name, flag.value, option.help).valueName(option.valueName);
    added.group(text("Target ", target.name()));
    if (!option.choices.empty())
      added.choices(option.choices);
  }
}

BuildOptions BuildFlags::buildOptions() const {
  BuildOptions options = options_;
  options.import = shapes_.importOptions();
  options.ioLayout = parseIoLayout(ioLayout_);
  options.fallback = fallback_ == "none" ? "" : fallback_;
  const auto given = llvm::make_filter_range(targetFlags_, [](const TargetFlag &flag) {
    return flag.isSet || flag.value != flag.option.defaultValue;
  });
  for (const TargetFlag &flag : given)
    options.compile.targetOptions[flag.option.name] = flag.isSet ? "on" : flag.value;
  for (const TargetFlag &flag : given) {
    if (!choosesTarget_ || flag.target->name() == options.target ||
        flag.target->name() == options.fallback)
      continue;
    const Target &chosen = findTarget(options.target);
    if (!chosen.borrows(flag.option.name, withDefaults(options.compile, chosen)))
      warn(text(flag.option.name, " applies to --target ", flag.target->name(), " only"));
  }
  return options;
}

void BuildFlags::addRunnerTo(Command &command) {
  command
      .option("--runner", runner_,
              "A command to run in nvdla-sim's place, or for the C target an emulator")
      .valueName("COMMAND");
  command.option("--seed", seed_, "The seed of the random numbers that the model draws")
      .valueName("N");
}

RunOptions BuildFlags::runOptions() const {
  if (!runner_.empty() && options_.target == "reference")
    refuse("--runner runs compiled models, so it needs --target nvdla or --target c");
  RunOptions options{.threads = threads_, .runner = splitCommand(runner_)};
  if (StringRef(seed_).trim().getAsInteger(10, options.seed))
    refuse("--seed ", seed_, ": write a whole number from 0 to ", UINT64_MAX);
  return options;
}

void InputFlags::addTo(Command &command) {
  command
      .list("-i,--input", inputs_,
            "An image, .npy or .pb file for each input, in order or by name; or one .npz file")
      .valueName("[NAME=]FILE");
  addNormalizationTo(command);
}

void InputFlags::addNormalizationTo(Command &command) {
  command.list("--mean", mean_, "Subtracted from each channel of an image, once scaled to 0..1")
      .valueName("R,G,B");
  command.list("--std", deviation_, "Then divides each channel").valueName("R,G,B");
}

InputFiles InputFlags::inputFiles() const {
  return {inputs_,
          {withContext("--mean", [&] { return parseNumbers(joined(mean_, ",")); }),
           withContext("--std", [&] { return parseNumbers(joined(deviation_, ",")); })}};
}

} // namespace dlac
