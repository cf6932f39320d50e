// Both kinds of trace, parsed and played.
#pragma once

#include "support/Error.h"

namespace dlac {

/// `format` is "cfg" or "txn". What follows a form feed in `contents` is every .dat file.
void playTrace(StringRef format, StringRef contents);

} // namespace dlac
