#include "support/Json.h"

#include <jansson.h>

namespace dlac {

[[noreturn]] static void refuseJson(StringRef contents, const json_error_t &error) {
  const auto code = json_error_code(&error);
  if (code == json_error_duplicate_key)
    refuse("line ", error.line, ": the key ",
           quoted(contents.take_front(error.position - 1).rsplit('"').second),
           " stands twice in one JSON object; remove one");
  if (code == json_error_stack_overflow)
    refuse("line ", error.line, ": the JSON is nested too deeply");
  refuse("not valid JSON: line ", error.line, ": ", error.text,
         code == json_error_invalid_utf8 ? "; save it as UTF-8"
         : code == json_error_numeric_overflow
             ? ""
             : "; JSON has no comments, trailing or decimal commas, single quotes or NaN");
}

llvm::json::Value parseJson(StringRef contents) {
  // LLVM's parser takes the last of two equal keys, and recurses without limit. Jansson refuses
  // both.
  json_error_t error;
  json_t *checked = json_loadb(
      contents.empty() ? "" : contents.data(), contents.size(),
      JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
  if (!checked)
    refuseJson(contents, error);
  json_decref(checked);
  llvm::Expected<llvm::json::Value> json = llvm::json::parse(contents);
  if (!json)
    refuse("not valid JSON: ", llvm::toString(json.takeError()));
  return std::move(*json);
}

llvm::json::Value jsonString(StringRef name) {
  std::string spelling = name.str();
  // Jansson takes no key with a zero byte, so that is replaced like a byte that is not UTF-8.
  std::replace(spelling.begin(), spelling.end(), '\0', '\xff');
  return llvm::json::isUTF8(spelling) ? spelling : llvm::json::fixUTF8(spelling);
}

} // namespace dlac
