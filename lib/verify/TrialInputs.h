// Inputs for verifying a program when the user gives none. A program is right only for the data
// that it was built for, so random numbers are brought into that range first.
#pragma once

#include "run/Inputs.h"

namespace dlac {

struct TrialInputs {
  PortValues values;
  bool areRandom = false;
};

/// As givenOrSampleInputs(). Random numbers stay within what the calibration table saw, and are
/// rounded to what the program's 8-bit ports hold.
TrialInputs trialInputs(ModelRunner &runner, const InputFiles &files, const RunOptions &options);

} // namespace dlac
