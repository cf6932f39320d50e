#include "compile/OptionValues.h"

namespace dlac {

int64_t parseSize(StringRef digits) {
  int64_t size = 0;
  if (digits.trim().getAsInteger(10, size) || size < 0 || size > kMaxElements)
    refuse(quoted(digits), " is not a size: a whole number from 0 to ", kMaxElements);
  return size;
}

Ints parseShape(StringRef list) {
  Ints shape;
  for (const std::string &item : splitList(list))
    shape.push_back(parseSize(item));
  return shape;
}

DimRange parseDimRange(StringRef range) {
  if (!range.contains(".."))
    return {parseSize(range), parseSize(range)};
  const auto [least, most] = range.split("..");
  const DimRange result{parseSize(least), parseSize(most)};
  if (result.least > result.most)
    refuse("the range ", quoted(range), " is empty; write the smaller size first, as in 1..8");
  return result;
}

std::optional<double> parseTolerance(StringRef number) {
  if (number.empty())
    return std::nullopt;
  double tolerance = 0;
  if (number.trim().getAsDouble(tolerance) || !(tolerance >= 0))
    refuse("--tolerance ", number, ": write a relative error such as 5e-3");
  return tolerance;
}

IoLayout parseIoLayout(StringRef name) {
  if (name.empty())
    return IoLayout::Model;
  if (!name.equals_insensitive("nchw") && !name.equals_insensitive("nhwc"))
    refuse("the layout ", quoted(name), " is neither nchw nor nhwc");
  return name.equals_insensitive("nchw") ? IoLayout::Nchw : IoLayout::Nhwc;
}

std::pair<std::string, std::string> splitAssignment(StringRef assignment) {
  if (!assignment.contains('='))
    refuse("the value needs the form NAME=VALUE");
  const auto [name, value] = assignment.rsplit('=');
  return {name.trim().str(), value.trim().str()};
}

} // namespace dlac
