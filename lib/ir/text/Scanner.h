// The words of the text form: names, numbers, sizes and types.
#pragma once

#include "ir/Type.h"

#include <map>

namespace dlac {

/// The name as it is if it is an identifier, else as a string.
std::string spellName(StringRef name);
/// In double quotes, with \XX for the bytes that would not read back.
std::string spellString(StringRef string);
/// The fewest digits that read back as the same number.
std::string spellNumber(double value);
std::string spellNumber(float value);

/// Skips white space and // comments, and refuses what it does not expect.
class Scanner {
public:
  explicit Scanner(StringRef source) : rest_(source), uncounted_(source) {}

  bool atEnd();
  bool peek(StringRef token);
  bool accept(StringRef token);
  void expect(StringRef token);
  int64_t lineNumber() const;

  /// An identifier, a run of digits, or a string.
  std::string name();
  int64_t integer();
  double number();
  /// The position of the next name among `words`.
  int choice(ArrayRef<StringRef> words);
  Dim dim();
  TensorType type();
  /// Calls `item` for each item between the brackets, which commas separate.
  void list(StringRef open, StringRef close, llvm::function_ref<void()> item);

  void declareSymbol(const std::string &name, int64_t least, int64_t most);

  /// Held while parsing something that can nest. It refuses before the stack runs out.
  class Nesting {
  public:
    explicit Nesting(Scanner &scanner);
    ~Nesting() { --scanner_.depth_; }

  private:
    Scanner &scanner_;
  };

private:
  [[noreturn]] void refuseUnexpected(StringRef wanted);
  void skipSpace();
  Dim term();
  Dim factor();

  StringRef rest_;
  /// The text from where lineNumber() last counted, and that line.
  mutable StringRef uncounted_;
  mutable int64_t line_ = 1;
  std::map<std::string, Dim> symbols_;
  int depth_ = 0;
};

} // namespace dlac
