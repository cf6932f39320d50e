#include "ir/text/Scanner.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <charconv>

namespace dlac {
namespace {

constexpr int kMaxNesting = 100;

bool isNameCharacter(char c) {
  return llvm::isAlnum(c) || c == '_';
}

template <class Float>
std::string shortestDigits(Float value) {
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), value).ptr};
}

} // namespace

std::string spellName(StringRef name) {
  const bool isIdentifier =
      !name.empty() && !llvm::isDigit(name[0]) && llvm::all_of(name, isNameCharacter);
  return isIdentifier ? name.str() : spellString(name);
}

std::string spellString(StringRef string) {
  std::string result = "\"";
  for (const char c : string)
    result += llvm::isPrint(c) && c != '"' && c != '\\' ? std::string(1, c)
                                                        : "\\" + llvm::toHex(StringRef(&c, 1));
  return result + "\"";
}

std::string spellNumber(double value) {
  return shortestDigits(value);
}
std::string spellNumber(float value) {
  return shortestDigits(value);
}

Scanner::Nesting::Nesting(Scanner &scanner) : scanner_(scanner) {
  if (++scanner.depth_ > kMaxNesting)
    refuse("nesting is past the limit of ", kMaxNesting, " levels");
}

void Scanner::skipSpace() {
  for (rest_ = rest_.ltrim(); rest_.consume_front("//"); rest_ = rest_.ltrim())
    rest_ = rest_.substr(rest_.find('\n'));
}

bool Scanner::atEnd() {
  skipSpace();
  return rest_.empty();
}

bool Scanner::peek(StringRef token) {
  skipSpace();
  const bool wordGoesOn = isNameCharacter(token.back()) && rest_.size() > token.size() &&
                          isNameCharacter(rest_[token.size()]);
  return rest_.take_front(token.size()) == token && !wordGoesOn;
}

bool Scanner::accept(StringRef token) {
  return peek(token) && rest_.consume_front(token);
}

void Scanner::expect(StringRef token) {
  if (!accept(token))
    refuseUnexpected(quoted(token));
}

int64_t Scanner::lineNumber() const {
  line_ += uncounted_.drop_back(rest_.size()).count('\n');
  uncounted_ = rest_;
  return line_;
}

void Scanner::refuseUnexpected(StringRef wanted) {
  refuse("expected ", wanted, ", found ",
         atEnd() ? "the end" : quoted(rest_.take_front(20).split('\n').first));
}

std::string Scanner::name() {
  if (!accept("\"")) {
    const StringRef word = rest_.take_while(isNameCharacter);
    if (word.empty())
      refuseUnexpected("a name");
    rest_ = rest_.drop_front(word.size());
    return word.str();
  }
  std::string result;
  while (!rest_.consume_front("\"")) {
    unsigned code = rest_.empty() ? 0 : uint8_t(rest_[0]);
    if (rest_.empty() || (code == '\\' && rest_.substr(1, 2).getAsInteger(16, code)))
      refuseUnexpected("a closing quote or two hexadecimal digits");
    result += char(code);
    rest_ = rest_.substr(rest_[0] == '\\' ? 3 : 1);
  }
  return result;
}

int64_t Scanner::integer() {
  skipSpace();
  int64_t value = 0;
  if (rest_.consumeInteger(10, value))
    refuseUnexpected("an integer");
  return value;
}

double Scanner::number() {
  skipSpace();
  double value = 0;
  const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
  if (error != std::errc())
    refuseUnexpected("a number");
  rest_ = rest_.drop_front(end - rest_.begin());
  return value;
}

int Scanner::choice(ArrayRef<StringRef> words) {
  const std::string word = name();
  const auto *found = llvm::find(words, word);
  if (found == words.end())
    refuse(quoted(word), " is not one of ", joined(words));
  return int(found - words.begin());
}

Dim Scanner::dim() {
  const Nesting nesting(*this);
  Dim sum = accept("-") ? 0 - term() : term();
  while (peek("+") || peek("-"))
    sum = accept("+") ? sum + term() : (expect("-"), sum - term());
  return sum;
}

Dim Scanner::term() {
  Dim result = factor();
  while (accept("*"))
    result = result * factor();
  return result;
}

Dim Scanner::factor() {
  if (!atEnd() && llvm::isDigit(rest_[0]))
    return integer();
  const std::string word = name();
  if (accept("(")) {
    const Dim a = dim();
    expect(",");
    const Dim b = dim();
    expect(")");
    if (word != "floordiv" && word != "min" && word != "max")
      refuse(quoted(word), " is not one of floordiv, min, max");
    return word == "floordiv" ? floorDiv(a, b) : word == "min" ? minDim(a, b) : maxDim(a, b);
  }
  const auto found = symbols_.find(word);
  if (found == symbols_.end())
    refuse("the size ", quoted(word), " is not declared; add a line such as: symbol N 1..8");
  return found->second;
}

TensorType Scanner::type() {
  TensorType result{ElementType(choice(spellings(ElementType())))};
  list("[", "]", [&] { result.shape.push_back(dim()); });
  checkLimits(result);
  return result;
}

void Scanner::list(StringRef open, StringRef close, llvm::function_ref<void()> item) {
  expect(open);
  if (accept(close))
    return;
  do
    item();
  while (accept(","));
  expect(close);
}

void Scanner::declareSymbol(const std::string &name, int64_t least, int64_t most) {
  if (name.empty() || least < 0 || !symbols_.emplace(name, Dim::symbol(name, least, most)).second)
    refuse("the symbol ", quoted(name),
           " needs a name of its own and bounds that are not negative");
}

} // namespace dlac
