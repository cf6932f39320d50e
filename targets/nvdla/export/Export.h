// `dlac export`: from a loadable of any compiler to bare-metal C or a testbench's trace.
#pragma once

#include <string>
#include <vector>

namespace dlac::nvdla::exporter {

/// As typed. An empty one is left to the loadable.
struct ExportArguments {
  std::string loadable, format, folder, config, descriptors;
  std::vector<std::string> inputs;
  std::string name = "model";
  bool hasMain = false;
};

void exportLoadable(const ExportArguments &arguments);

} // namespace dlac::nvdla::exporter
