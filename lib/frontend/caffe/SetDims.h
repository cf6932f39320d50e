// Changes the sizes that a prototxt gives its inputs.
#pragma once

#include "frontend/common/FrontEnd.h"

namespace dlac::importer::caffe {

/// As FrontEnd::setDims. Comments and all other text stay as they are.
std::vector<std::string> setInputDims(const SourceFile &file, const DimChanges &changes,
                                      const ImportOptions &options, StringRef outputPath,
                                      llvm::raw_ostream &os);

} // namespace dlac::importer::caffe
