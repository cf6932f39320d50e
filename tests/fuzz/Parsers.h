// The parsers that we wrote, each with the code that trusts what it returns.
#pragma once

#include "support/Error.h"

namespace dlac {

/// Gives `contents` to the parser "onnx", "ir", "loadable", "spec", "cfg", "txn", "table" or
/// "tensor", and says whether it accepted them. Anything but acceptance or a refusal is a fault.
bool feedParser(StringRef parser, StringRef contents);

} // namespace dlac
