// ONNX models. docs/onnx.md says what becomes of what.
#pragma once

#include "frontend/common/FrontEnd.h"

namespace dlac {

const FrontEnd &onnxFrontEnd();

} // namespace dlac
