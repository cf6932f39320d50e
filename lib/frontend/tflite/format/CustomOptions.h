#pragma once

#include "frontend/common/ImportOptions.h"

namespace dlac::importer::tflite {

/// The numbers, bools and strings of a custom operator's options, if those are a FlexBuffers map.
std::map<std::string, ForeignNode::Attribute> customAttributes(StringRef options);

} // namespace dlac::importer::tflite
