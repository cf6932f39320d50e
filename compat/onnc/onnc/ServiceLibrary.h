// The C target's output in ONNC's form: one C file that defines model_main, and a weight file.
#pragma once

#include "compile/Compile.h"

namespace dlac {

/// The source's path with the extension .weight.
std::string weightPathFor(StringRef sourcePath);

void writeServiceLibrary(StringRef modelPath, BuildOptions options, StringRef sourcePath);

} // namespace dlac
