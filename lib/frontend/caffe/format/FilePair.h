// Finds the second of a model's two files.
#pragma once

#include "support/Error.h"

namespace dlac::importer::caffe {

/// The first extension of each is the usual one.
constexpr StringRef kPrototxtExtensions[] = {".prototxt", ".prototxt.txt"};
constexpr StringRef kCaffemodelExtension = ".caffemodel";

bool isCaffemodelName(StringRef path);

/// The one with the same stem, else the only one in the folder, else none. Refuses a choice.
std::string caffemodelBeside(StringRef prototxt);
/// Likewise, but a solver's is none, one called "deploy" goes before others, and none is refused.
std::string prototxtBeside(StringRef caffemodel);

} // namespace dlac::importer::caffe
