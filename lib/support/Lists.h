// Lists as people type them.
#pragma once

#include "support/Error.h"

#include <vector>

namespace dlac {

/// The items of "1x3x224x224", "1,3,224,224" or "[1, 3, 224, 224]". An x separates nothing in a
/// list with commas, or at either end, so that names such as "max_len,3" and "index" can have one.
std::vector<std::string> splitList(StringRef list);

std::vector<double> parseNumbers(StringRef list);

} // namespace dlac
