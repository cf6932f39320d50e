// ONNX Runtime's .ort files, which hold an optimised graph of ONNX's operators and its own.
#pragma once

#include "frontend/common/FrontEnd.h"

namespace dlac {

const FrontEnd &ortFrontEnd();

} // namespace dlac
