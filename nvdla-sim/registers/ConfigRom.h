// The configuration ROM of the scalable design: a list of units, each with its sizes.
#pragma once

#include "loadable/Config.h"

#include <vector>

namespace dlac::nvdla::sim {

struct RomWord {
  std::string name;
  uint32_t value;
};

/// By index. The published RTL holds nv_small's words whatever it is built as; here the sizes are
/// the configuration's, and the other words are the RTL's.
std::vector<RomWord> configRom(const HardwareConfig &config);

} // namespace dlac::nvdla::sim
