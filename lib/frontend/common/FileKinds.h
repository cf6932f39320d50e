// Recognises what people give in place of a model, to say what went wrong.
#pragma once

#include "support/Error.h"

namespace dlac::importer {

/// Refuses an empty file, a Git LFS pointer and a web page.
void refuseFailedDownload(StringRef bytes);

/// Refuses those too, and the files of other frameworks. Call it once the bytes have failed to
/// parse as a model: the signs are too weak to overrule one that parses.
void refuseOtherFormat(StringRef path, StringRef bytes);

} // namespace dlac::importer
