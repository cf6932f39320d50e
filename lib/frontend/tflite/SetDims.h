#pragma once

#include "frontend/common/FrontEnd.h"

namespace dlac::importer::tflite {

/// See FrontEnd::setDims.
std::vector<std::string> setDims(const SourceFile &file, const DimChanges &changes,
                                 const ImportOptions &options, StringRef outputPath,
                                 llvm::raw_ostream &os);

} // namespace dlac::importer::tflite
