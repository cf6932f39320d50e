#include "targets/nvdla/export/Export.h"

#include "loadable/Codec.h"
#include "support/CNames.h"
#include "support/system/Files.h"
#include "targets/nvdla/export/BareMetal.h"
#include "targets/nvdla/export/traces/Trace.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::exporter {
namespace {

/// dlac's loadables record the name of their configuration, and those of others do not.
std::string chooseConfig(const Loadable &loadable, const std::string &given) {
  const std::string recorded = readAnnotations(loadable).config;
  if (!given.empty() || recorded.empty())
    return given.empty() ? HardwareConfig().name : given;
  if (!isBuiltInConfig(recorded))
    refuse("it was built for ", quoted(recorded), "; give that file to --config");
  return recorded;
}

void exportTrace(const Loadable &loadable, const sim::Options &options,
                 const ExportArguments &arguments) {
  std::vector<std::vector<uint8_t>> inputs;
  for (const std::string &path : arguments.inputs)
    inputs.push_back(mapFile(path).bytes.vec());
  if (inputs.empty() && !loadable.inputs().empty()) {
    inputs = randomInputs(loadable);
    llvm::outs() << "The inputs are random numbers. Give --input to test with your data.\n";
  }
  writeTrace(loadable, std::vector<ArrayRef<uint8_t>>(inputs.begin(), inputs.end()), options,
             arguments.format == "cfg" ? TraceFormat::Cfg : TraceFormat::Txn, arguments.name,
             arguments.folder);
}

void exportChecked(const Loadable &loadable, const ExportArguments &arguments) {
  const std::string configName = chooseConfig(loadable, arguments.config);
  std::optional<DescriptorLayout> layout;
  if (!arguments.descriptors.empty())
    layout = DescriptorLayout(std::stoi(arguments.descriptors));
  sim::Options options{loadConfig(configName), decodableLayout(loadable, layout)};
  options.runtime = Runtime::BareMetal;
  const std::vector<std::string> warnings = sim::check(loadable, options);
  llvm::for_each(warnings, warn);
  if (arguments.format != "baremetal")
    return exportTrace(loadable, options, arguments);
  writeBareMetal(loadable, portsOf(loadable, options.config),
                 {options.config, configName, options.descriptors, arguments.name,
                  arguments.hasMain, warnings.empty()},
                 arguments.folder);
}

} // namespace

void exportLoadable(const ExportArguments &arguments) {
  requireIdentifier("--name", arguments.name);
  if (fileExists(arguments.folder) && !isFolder(arguments.folder))
    refuse(arguments.folder, ": is a file, but -o names a folder");
  if (arguments.format == "baremetal" && !arguments.inputs.empty())
    warn("--input applies to traces only; bare-metal code takes its inputs when it runs");
  if (arguments.format != "baremetal" && arguments.hasMain)
    warn("--main applies to --format baremetal only");
  const Loadable loadable = readLoadable(arguments.loadable);
  withContext(arguments.loadable, [&] { exportChecked(loadable, arguments); });
}

} // namespace dlac::nvdla::exporter
