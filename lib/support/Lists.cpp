#include "support/Lists.h"

#include "support/Affixes.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include <cmath>

namespace dlac {

std::vector<std::string> splitList(StringRef list) {
  list = list.trim(" \t\r\n[]()");
  const bool hasXAsItem = llvm::Regex("[,;] *[xX*]|[xX*] *[,;]").match(list);
  const bool isAllNumbers =
      !hasXAsItem && list.find_first_not_of("0123456789xX*\u00d7,; \t") == StringRef::npos;
  const bool keepsX =
      list.find_first_of(",;") != StringRef::npos || startsWith(list, "x") || endsWith(list, "x");
  SmallVector<StringRef> items;
  llvm::SplitString(list, items, isAllNumbers ? "xX*\u00d7,; \t" : keepsX ? ",; \t" : "x \t");
  return {items.begin(), items.end()};
}

std::vector<double> parseNumbers(StringRef list) {
  std::vector<double> numbers;
  for (const std::string &item : splitList(list))
    if (!llvm::to_float(item, numbers.emplace_back()) || !std::isfinite(numbers.back()))
      refuse(quoted(item), " is not a number; write them as in 0.485,0.456,0.406");
  return numbers;
}

} // namespace dlac
