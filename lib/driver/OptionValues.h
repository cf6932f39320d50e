// Values of options as people type them.
#pragma once

#include "import/Import.h"
#include "passes/IoLayout.h"

namespace dlac {

constexpr int kMostThreads = 1024;

/// The items of "1x3x224x224", "1,3,224,224" or "[1, 3, 224, 224]". An x separates nothing in a
/// list with commas, or at either end, so that names such as "max_len,3" and "index" can have one.
std::vector<std::string> splitList(StringRef list);

int64_t parseSize(StringRef digits);
Ints parseShape(StringRef list);
/// "4" or "1..8".
DimRange parseDimRange(StringRef range);
std::vector<double> parseNumbers(StringRef list);
IoLayout parseIoLayout(StringRef name);
/// A relative error, which may be "inf". Nothing for an empty string.
std::optional<double> parseTolerance(StringRef number);

/// The two sides of the last equals sign in "NAME=VALUE".
std::pair<std::string, std::string> splitAssignment(StringRef assignment);

/// Each NAME=VALUE that an option was given, by name.
template <class Parse>
auto parseAssignments(StringRef option, ArrayRef<std::string> assignments, Parse parse) {
  std::map<std::string, decltype(parse(""))> values;
  for (const std::string &assignment : assignments)
    withContext(text(option, " ", assignment), [&] {
      const auto [name, value] = splitAssignment(assignment);
      if (!values.emplace(name, parse(value)).second)
        refuse(quoted(name), " is given twice");
    });
  return values;
}

} // namespace dlac
