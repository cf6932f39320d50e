#include "targets/c/emit/CText.h"

#include "kernels/Sources.h"

#include <llvm/ADT/StringExtras.h>

#include <charconv>
#include <cmath>

namespace dlac {
ArrayRef<EmbeddedFile> cTargetFiles();
}

namespace dlac::c {

constexpr size_t kColumns = 100;

template <class Real>
static std::string shortestLiteral(Real value, StringRef suffix) {
  if (!std::isfinite(value))
    return std::isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "-INFINITY";
  char buffer[32];
  const StringRef digits(buffer, std::to_chars(buffer, std::end(buffer), value).ptr - buffer);
  return text(digits, digits.find_first_of(".e") == StringRef::npos ? ".0" : "", suffix);
}

std::string realLiteral(double value) {
  return shortestLiteral(value, "");
}

std::string scalarLiteral(const Tensor &scalar) {
  if (scalar.element() == ElementType::F32)
    return shortestLiteral(scalar.data<float>()[0], "F");
  return isFloat(scalar.element()) ? realLiteral(scalar.numberAt(0)) : text(scalar.integerAt(0));
}

std::string fixedText(StringRef fileName, StringRef prefix) {
  return withPrefix(embeddedText(cTargetFiles(), fileName), prefix);
}

void CodeWriter::close(StringRef tail) {
  --depth_;
  line("}", tail);
}

void CodeWriter::lines(StringRef block) {
  for (; !block.empty(); block = block.split('\n').second)
    addLine(block.split('\n').first);
}

void CodeWriter::reopen(StringRef head) {
  --depth_;
  open("} ", head);
}

void CodeWriter::list(StringRef head, ArrayRef<std::string> items, StringRef tail) {
  std::string pending = head.str();
  for (const std::string &item : items) {
    const bool isFirst = &item == items.begin();
    if (!isFirst && 2 * depth_ + pending.size() + item.size() + tail.size() + 2 > kColumns) {
      addLine(pending + ",");
      pending = "    " + item;
    } else {
      pending += (isFirst ? "" : ", ") + item;
    }
  }
  line(pending, tail);
}

void CodeWriter::addLine(StringRef line) {
  text_.append(line.empty() ? 0 : 2 * depth_, ' ').append(line).push_back('\n');
}

} // namespace dlac::c
