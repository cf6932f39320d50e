// Keeps a result that fp16 or int8 has spoilt from reaching the user. A program is built for a
// range of data, and only a run can show that the data has left it.
#pragma once

#include "verify/Verify.h"

namespace dlac {

/// Runs the program, and holds its outputs to the float model's unless it computes in f32. Throws
/// WrongResult. A `tolerance` takes the place of the usual bounds, and an infinite one checks
/// nothing.
Tensors runGuarded(ModelRunner &runner, const PortValues &inputs, const RunOptions &options,
                   std::optional<double> tolerance);

/// What would help a run on these inputs that is too far off, as sentences.
std::string remedy(ModelRunner &runner, const PortValues &inputs, const Verification &verification,
                   int threads);

} // namespace dlac
