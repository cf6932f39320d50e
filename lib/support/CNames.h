// Names from a model or a user, in generated C.
#pragma once

#include "support/Error.h"

namespace dlac {

/// Any text, made safe inside a string literal or a comment of either kind.
std::string escaped(StringRef prose);
bool isIdentifier(StringRef word);
/// The name with each character that an identifier cannot hold replaced by an underscore.
std::string identifierPart(StringRef name);
/// Refuses the option's value unless it is an identifier.
void requireIdentifier(StringRef option, StringRef name);

/// With `model_` and `MODEL_` changed to the given prefix.
std::string withPrefix(StringRef source, StringRef prefix);

} // namespace dlac
