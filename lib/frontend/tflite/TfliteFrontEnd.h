#pragma once

#include "frontend/common/FrontEnd.h"

namespace dlac {

const FrontEnd &tfliteFrontEnd();

/// See stateInputs().
std::vector<std::string> tfliteStateInputs(const importer::SourceFile &file);

} // namespace dlac
