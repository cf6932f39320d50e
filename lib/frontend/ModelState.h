// What a model keeps from one run to the next, in a format that has such a thing.
#pragma once

#include "frontend/common/ImportOptions.h"

namespace dlac {

/// The names of the last inputs, which hold the state and start as zeros. As many of the last
/// outputs give its next values.
std::vector<std::string> stateInputs(StringRef path, const ImportOptions &options);

} // namespace dlac
