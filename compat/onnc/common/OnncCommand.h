// The part of ONNC's command line that onnc and onni share.
#pragma once

#include "support/CommandLine.h"

namespace dlac {

class OnncCommand : public Command {
public:
  OnncCommand(StringRef name, StringRef description);

  /// Like runProgram, but as in ONNC the number of an option's dashes does not matter.
  int run(int argc, const char *const *argv);

  int64_t verbosity() const;
  /// The target for the quadruple: "nvdla" or "c". Refuses an unknown one.
  std::string target() const;

private:
  std::string quadruple_;
  std::vector<std::string> levels_;
  int64_t verboseFlagCount_ = 0;
  bool isQuiet_ = false;
  bool ignoredFlag_ = false;
  std::string ignoredValue_;
};

} // namespace dlac
