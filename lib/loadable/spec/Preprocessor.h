// As much of the C preprocessor as a .spec file uses.
#pragma once

#include "support/Error.h"

#include <map>

namespace dlac::nvdla {

struct Macro {
  std::string value;
  /// Of its first definition, from 1.
  int line = 0;
};

using Macros = std::map<std::string, Macro, std::less<>>;

struct Preprocessed {
  /// What projects.spec sees where it is included. Without that line, the same as `atEnd`.
  Macros atInclude, atEnd;
};

/// Refuses, with the line, what the preprocessor would, text that is no directive, and the
/// inclusion of any other file.
Preprocessed preprocess(StringRef contents);

} // namespace dlac::nvdla
