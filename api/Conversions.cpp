#include "api/Conversions.h"

#include "compile/OptionValues.h"
#include "run/Inputs.h"
#include "target/Registry.h"
#include "targets/Builtin.h"

#include <llvm/ADT/STLExtras.h>

#include <cstring>

namespace dlac {
namespace {

/// The choice that `value` spells in any letter case.
std::string chosen(StringRef option, StringRef value, ArrayRef<std::string> choices) {
  for (const std::string &choice : choices)
    if (value.equals_insensitive(choice))
      return choice;
  refuse("the option ", quoted(option), " cannot be ", quoted(value), "; choose one of ",
         joined(choices));
}

std::map<std::string, std::string> targetOptionsOf(const ModelOptions &options,
                                                   StringRef fallback) {
  std::vector<TargetOption> known = findTarget(options.target).options();
  if (!fallback.empty())
    llvm::append_range(known, findTarget(fallback).options());
  const auto bareName = [](const TargetOption &option) {
    return StringRef(option.name).ltrim('-');
  };

  std::map<std::string, std::string> values;
  for (const auto &given : options.targetOptions) {
    const auto option = llvm::find_if(
        known, [&](const TargetOption &entry) { return bareName(entry) == given.first; });
    if (option == known.end())
      refuse("the ", options.target, " target has no option ", quoted(given.first),
             known.empty() ? "" : "; it has ", joined(llvm::map_range(known, bareName)));
    const std::vector<std::string> choices =
        option->valueName.empty() ? std::vector<std::string>{"on"} : option->choices;
    values[option->name] =
        choices.empty() ? given.second : chosen(given.first, given.second, choices);
  }
  return values;
}

ImportOptions importOptionsOf(const ModelOptions &options) {
  ImportOptions import;
  for (const auto &[name, shape] : options.inputShapes) {
    const TensorType type{ElementType::F32, toShape(shape)};
    withContext(text("the shape of ", quoted(name)), [&] { checkLimits(type); });
    import.inputShapes[name] = type.sizes();
  }
  for (const auto &[name, range] : options.dims) {
    if (range.least < 0 || range.least > range.most || range.most > kMaxElements)
      refuse("the dimension ", quoted(name), " cannot be ", range.least, "..", range.most,
             "; give sizes from 0 to ", kMaxElements, ", the smaller first");
    import.dims[name] = {range.least, range.most};
  }
  import.maxDataDim = options.maxDataDim;
  if (import.maxDataDim < 0 || import.maxDataDim > kMaxElements)
    refuse("the largest size from data cannot be ", import.maxDataDim, "; give 1 to ",
           kMaxElements);
  // A copy, since a session may compile again after the caller has reused the buffer.
  for (const auto &[name, tensor] : options.constants)
    import.constants[name] = viewOf(tensor).clone();
  import.weightsFile = options.caffemodel;
  return import;
}

} // namespace

Tensor viewOf(const HostTensor &tensor) {
  if (!tensor.bytes().data())
    return {tensor.element(), tensor.shape()};
  return Tensor({unpackedType(tensor.element()), toShape(tensor.shape())},
                std::make_shared<HostTensor>(tensor), tensor.bytes().data())
      .packedAs(tensor.element());
}

PortValues viewsOf(ArrayRef<HostTensor> tensors) {
  PortValues values;
  for (const HostTensor &tensor : tensors)
    values.push_back({viewOf(tensor)});
  return values;
}

void copyInto(const Tensor &source, HostTensor &destination) {
  const std::vector<int64_t> shape = ArrayRef<int64_t>(source.sizes()).vec();
  if (destination.element() != source.element() || destination.shape() != shape)
    destination = HostTensor(source.element(), shape);
  if (!source.bytes().empty())
    std::memcpy(destination.bytes().data(), source.unpacked().bytes().data(),
                destination.bytes().size());
}

BuildOptions buildOptionsOf(const ModelOptions &options) {
  registerBuiltinTargets();
  BuildOptions build;
  build.target = findTarget(options.target).name().str();
  build.fallback = chosen("fallback", options.fallback, {"none", "c"}) == "c" ? "c" : "";
  build.ioLayout = parseIoLayout(options.ioLayout);
  build.import = importOptionsOf(options);
  if (!options.precision.empty())
    build.compile.precision = chosen("precision", options.precision, {"fp16", "int8"});
  build.compile.calibration = options.calibration;
  build.compile.targetOptions = targetOptionsOf(options, build.fallback);
  build.compile.targetOptions.emplace("--config", options.config);
  return build;
}

RunOptions runOptionsOf(const ModelOptions &options) {
  if (options.threads < 0 || options.threads > kMostThreads)
    refuse("the option 'threads' cannot be ", options.threads, "; give 0 to ", kMostThreads);
  if (!(options.tolerance.value_or(0) >= 0))
    refuse("the option 'tolerance' cannot be ", *options.tolerance,
           "; give a relative error such as 0.05");
  if (!options.runner.empty() && StringRef(options.target).equals_insensitive("reference"))
    refuse("the reference runs in this process, so it takes no runner");
  return {.threads = options.threads, .runner = options.runner, .seed = options.seed};
}

Port publicPort(const ModelPort &declared, const ImportOptions &options) {
  const ModelPort port = withGivenSizes(declared, options);
  Port result{port.name,         port.element,      std::nullopt,
              port.isSequence(), port.isOptional(), port.labels};
  if (port.shape) {
    result.shape.emplace();
    for (const DeclaredDim &dim : *port.shape)
      result.shape->push_back(dim.size < 0 ? Port::Axis{-1, dim.name} : Port::Axis{dim.size});
  }
  return result;
}

} // namespace dlac
