// Folders of freestanding C that drive NVDLA without an operating system.
#pragma once

#include "support/system/OutputFile.h"
#include "targets/nvdla/export/Ports.h"

namespace dlac::nvdla::exporter {

struct BareMetalOptions {
  HardwareConfig config;
  /// As the user gave it: a name or a path.
  std::string configName;
  DescriptorLayout descriptors = DescriptorLayout::Y2019;
  /// The prefix of files, functions and macros.
  std::string name = "model";
  bool hasMain = false;
  /// Whether the program for the simulator makes each warning an error.
  bool isStrict = true;
};

/// A whole model. The loadable has passed the simulator's checks.
void writeBareMetal(const Loadable &loadable, ArrayRef<Port> ports, const BareMetalOptions &options,
                    StringRef folder);

/// The files of such a folder that make its program for the simulator.
std::vector<std::string> simulatorSources(StringRef name);

/// The device's side of a model with a fallback: for each part, `partSignature(NAME_N)`.
void addBareMetalParts(ArrayRef<const Loadable *> parts, const BareMetalOptions &options,
                       StringRef folder, OutputFiles &files);

/// The function that runs a part on raw buffers.
std::string partSignature(StringRef stem);

/// The text of dlac_board.h.
StringRef boardHeader();

/// dlac_convert.h, and what it includes under an operating system.
void addConversionHeaders(StringRef folder, OutputFiles &files);

/// A --config that holds in any working directory.
std::string configArgument(StringRef nameOrPath);

} // namespace dlac::nvdla::exporter
