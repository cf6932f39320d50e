#include "support/Json.h"

#include <llvm/ADT/StringSet.h>

#include <optional>

namespace dlac {

constexpr size_t kMostDepth = 64;

/// One key can be spelt with and without escapes.
static std::string unescaped(StringRef spelling) {
  if (!spelling.contains('\\'))
    return spelling.str();
  llvm::Expected<llvm::json::Value> key = llvm::json::parse(text('"', spelling, '"'));
  if (key)
    return key->getAsString()->str();
  llvm::consumeError(key.takeError());
  return spelling.str();
}

/// Finds what LLVM's parser lets pass. It refuses deep nesting, and returns the first key that
/// stands twice in one object, which means something only if the text is valid.
static std::optional<StringRef> scanStructure(StringRef contents) {
  std::vector<llvm::StringSet<>> keysByLevel;
  std::optional<StringRef> repeatedKey;
  StringRef lastString;
  for (size_t position = 0; position < contents.size(); ++position) {
    const char c = contents[position];
    if (c == '"') {
      const size_t start = ++position;
      while (position < contents.size() && contents[position] != '"')
        position += contents[position] == '\\' ? 2 : 1;
      lastString = contents.slice(start, position);
    } else if (c == '[' || c == '{') {
      if (keysByLevel.size() == kMostDepth)
        refuse("the JSON is nested more than ", kMostDepth, " deep");
      keysByLevel.emplace_back();
    } else if (keysByLevel.empty()) {
      continue;
    } else if (c == ']' || c == '}') {
      keysByLevel.pop_back();
    } else if (c == ':' && !repeatedKey &&
               !keysByLevel.back().insert(unescaped(lastString)).second) {
      repeatedKey = lastString;
    }
  }
  return repeatedKey;
}

llvm::json::Value parseJson(StringRef contents) {
  const std::optional<StringRef> repeatedKey = scanStructure(contents);
  llvm::Expected<llvm::json::Value> json = llvm::json::parse(contents);
  if (!json)
    refuse("not valid JSON: ", llvm::toString(json.takeError()),
           llvm::json::isUTF8(contents)
               ? "; JSON has no comments, trailing or decimal commas, single quotes or NaN"
               : "; save it as UTF-8");
  if (repeatedKey)
    refuse("line ", contents.take_front(repeatedKey->data() - contents.data()).count('\n') + 1,
           ": the key ", quoted(*repeatedKey), " stands twice in one JSON object; remove one");
  return std::move(*json);
}

llvm::json::Value jsonString(StringRef name) {
  return llvm::json::isUTF8(name) ? name.str() : llvm::json::fixUTF8(name);
}

} // namespace dlac
