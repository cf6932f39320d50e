// Pieces of C syntax.
#pragma once

#include "ir/Tensor.h"
#include "support/CNames.h"

namespace dlac::c {

std::string realLiteral(double value);
/// The only element of a tensor of an arithmetic type.
std::string scalarLiteral(const Tensor &scalar);

/// A file from emit/text or kernels, with `model_` and `MODEL_` changed to the given prefix.
std::string fixedText(StringRef fileName, StringRef prefix = "model");

/// Indented lines of C.
class CodeWriter {
public:
  template <class... Parts>
  void line(const Parts &...parts) {
    addLine(dlac::text(parts...));
  }
  /// A line that ends in an opening brace.
  template <class... Parts>
  void open(const Parts &...parts) {
    line(parts..., sizeof...(parts) ? " {" : "{");
    ++depth_;
  }
  void close(StringRef tail = {});
  /// Indents text that is already broken into lines.
  void lines(StringRef block);
  /// Closes a block and opens another on the same line: `} else {`.
  void reopen(StringRef head);
  /// `head` + the items with commas between + `tail`, over as many lines as they need.
  void list(StringRef head, ArrayRef<std::string> items, StringRef tail);

  const std::string &text() const { return text_; }

private:
  void addLine(StringRef line);

  std::string text_;
  size_t depth_ = 0;
};

} // namespace dlac::c
