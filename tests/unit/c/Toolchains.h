// Building generated files as a user would.
#pragma once

#include "support/system/Process.h"

#include <gtest/gtest.h>
#include <llvm/Support/Program.h>

namespace dlac::testing {

constexpr char kStrictFlags[] = "-std=c99 -Wall -Wextra -Wpedantic -Wshadow -Werror";

inline bool isInstalled(StringRef program) {
  return bool(llvm::sys::findProgramByName(program));
}

/// The output of the command that the parts spell, which must succeed.
template <class... Parts>
std::string succeed(const Parts &...parts) {
  const ProcessResult result = runProcess(splitCommand(text(parts...)), 120);
  EXPECT_EQ(result.status, 0) << text(parts..., "\n", result.output);
  return result.output;
}

} // namespace dlac::testing
