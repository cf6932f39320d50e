#pragma once

#include "support/Error.h"

#include <llvm/Support/JSON.h>

namespace dlac {

/// Refuses text that is not JSON, has a key twice in one object, or is nested deeply enough to
/// exhaust the parser's stack.
llvm::json::Value parseJson(StringRef contents);

/// A name from a file as a JSON string, which must be valid UTF-8.
llvm::json::Value jsonString(StringRef name);

} // namespace dlac
