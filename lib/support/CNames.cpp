#include "support/CNames.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Format.h>

namespace dlac {

/// C99 promises string literals of 4,095 characters.
constexpr size_t kMostProseBytes = 500;

std::string escaped(StringRef prose) {
  std::string result;
  llvm::raw_string_ostream os(result);
  for (size_t i = 0; i < std::min(prose.size(), kMostProseBytes); ++i) {
    const char c = prose[i];
    const StringRef pair = i > 0 ? prose.substr(i - 1, 2) : "";
    const bool isSyntax = c == '"' || c == '\\' || pair == "??" || pair == "*/" || pair == "/*";
    if (isSyntax || !llvm::isPrint(c))
      os << llvm::format("\\%03o", uint8_t(c));
    else
      os << c;
  }
  return prose.size() > kMostProseBytes ? result + "..." : result;
}

bool isIdentifier(StringRef word) {
  return !word.empty() && !llvm::isDigit(word[0]) && identifierPart(word) == word;
}

std::string identifierPart(StringRef name) {
  std::string result = name.str();
  for (char &c : result)
    c = llvm::isAlnum(c) ? c : '_';
  return result;
}

void requireIdentifier(StringRef option, StringRef name) {
  if (!isIdentifier(name))
    refuse(option, " ", quoted(name),
           " is not a C identifier; use letters, digits and underscores");
}

std::string withPrefix(StringRef source, StringRef prefix) {
  std::string result;
  for (StringRef rest = source; !rest.empty();) {
    if (rest.consume_front("model_"))
      result += text(prefix, "_");
    else if (rest.consume_front("MODEL_"))
      result += prefix.upper() + "_";
    else
      result += std::exchange(rest, rest.drop_front()).front();
  }
  return result;
}

} // namespace dlac
