// The files that a compile writes beside NAME.c, NAME.h and NAME.weights: loadables, the device's
// sources, the example program. The header lists them, so that the next compile of that name can
// remove those that it does not replace.
#pragma once

#include "support/system/OutputFile.h"

namespace dlac {

/// The comment for the header's end, which lists all that `files` holds so far. Empty for none.
std::string listCompanions(const OutputFiles &files);

/// Those that the header at this path lists, unless somebody has changed them since, or another
/// header in the folder lists them too.
std::vector<std::string> findCompanions(StringRef headerPath);

} // namespace dlac
