// Running other programs. No shell is involved, so arguments stay text.
#pragma once

#include "support/Error.h"

#include <vector>

namespace dlac {

struct ProcessResult {
  /// The exit status, or a negative number after a signal or the time limit.
  int status = 0;
  /// Standard output and standard error, interleaved.
  std::string output;
};

/// Runs `arguments[0]`, looked up on PATH. Refuses if it cannot be started.
/// A time limit of 0 means none. Its TMPDIR is a folder that goes when it ends.
ProcessResult runProcess(ArrayRef<std::string> arguments, unsigned timeLimitSeconds = 0);

/// Splits a command that a user typed into words, honouring quotes and backslashes.
std::vector<std::string> splitCommand(StringRef command);

/// The variable's value, or `fallback` if it is unset or empty.
std::string environment(const char *variable, StringRef fallback = {});

/// The number of CPUs that this process may use.
int availableCpus();

} // namespace dlac
