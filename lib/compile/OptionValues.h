// Values of options as people type them.
#pragma once

#include "frontend/common/ImportOptions.h"
#include "passes/IoLayout.h"
#include "support/Lists.h"

namespace dlac {

constexpr int kMostThreads = 1024;

int64_t parseSize(StringRef digits);
Ints parseShape(StringRef list);
/// "4" or "1..8".
DimRange parseDimRange(StringRef range);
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
