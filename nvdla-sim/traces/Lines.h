// What the readers of traces, of their data and of the register protocol share.
#pragma once

#include "support/Error.h"

#include <llvm/ADT/StringExtras.h>

namespace dlac::nvdla::sim {

inline bool isLineEnd(char c) {
  return c == '\n' || c == '\r';
}

/// Calls `visit(line, number)` for each line that has anything before `comment`, trimmed, and puts
/// the place before any refusal.
void forEachLine(StringRef path, StringRef contents, StringRef comment, auto visit) {
  size_t number = 0;
  try {
    while (!contents.empty()) {
      StringRef line = contents.take_until(isLineEnd);
      contents = contents.substr(line.size());
      contents = contents.substr(contents.startswith("\r\n") ? 2 : 1);
      ++number;
      if (line = line.split(comment).first.trim(); !line.empty())
        visit(line, number);
    }
  } catch (const Error &error) {
    refuse(path, ":", number, ": ", error.what());
  }
}

inline SmallVector<StringRef, 32> wordsOf(StringRef line) {
  SmallVector<StringRef, 32> words;
  llvm::SplitString(line, words);
  return words;
}

/// The start of a text, for a message.
inline std::string excerpt(StringRef word) {
  return quoted(word.take_front(80));
}

/// Hexadecimal after 0x, and else in `radix`; a radix of 0 insists on 0x.
inline uint64_t parseNumber(StringRef word, int bits, unsigned radix) {
  StringRef digits = word;
  if (digits.consume_front_insensitive("0x"))
    radix = 16;
  uint64_t value = 0;
  if (radix == 0 || digits.getAsInteger(radix, value) || (bits < 64 && value >> bits != 0))
    refuse(excerpt(word), " is not a number of ", bits, " bits",
           radix == 0 ? " that starts with 0x" : "");
  return value;
}

} // namespace dlac::nvdla::sim
