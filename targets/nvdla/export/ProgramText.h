// A register program as the C tables that dlac_nvdla.c plays, and its weight file.
#pragma once

#include "targets/nvdla/export/registers/RegisterProgram.h"

namespace dlac::nvdla::exporter {

struct ProgramText {
  /// Defines the static dlac_program NAME_program. It needs dlac_nvdla.h.
  std::string source;
  std::vector<uint8_t> weights;
};

ProgramText programText(const RegisterProgram &program, StringRef name);

/// Assembly that links NAME.weights into a program, as NAME_weights.
std::string weightsAssembly(ArrayRef<std::string> names);

} // namespace dlac::nvdla::exporter
