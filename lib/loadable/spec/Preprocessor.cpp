#include "loadable/spec/Preprocessor.h"

#include <llvm/ADT/StringExtras.h>

#include <optional>

namespace dlac::nvdla {
namespace {

/// Takes a name or a number off the front, or nothing.
StringRef takeWord(StringRef &rest) {
  rest = rest.ltrim();
  const StringRef word = rest.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
  rest = rest.drop_front(word.size());
  return word;
}

bool take(StringRef &rest, StringRef token) {
  rest = rest.ltrim();
  return rest.consume_front(token);
}

StringRef takeName(StringRef &rest) {
  const StringRef name = takeWord(rest);
  if (name.empty() || llvm::isDigit(name.front()))
    refuse("a macro's name is missing");
  return name;
}

/// The condition of an #if or an #elif.
class Condition {
public:
  Condition(StringRef source, const Macros &macros) : rest_(source), macros_(macros) {}

  bool holds() {
    const int64_t value = binary(0);
    if (!rest_.trim().empty())
      refuseRest();
    return value != 0;
  }

private:
  struct Operator {
    StringRef token;
    int precedence;
    bool (*apply)(int64_t, int64_t);
  };

  [[noreturn]] void refuseRest() const {
    refuse("cannot read the condition at ", quoted(rest_.trim().take_front(40)),
           "; use numbers, macros, defined, parentheses, !, &&, || and comparisons");
  }

  void step() {
    constexpr int kMostSteps = 500;
    if (++steps_ > kMostSteps)
      refuse("the condition has more than ", kMostSteps, " terms, or a macro that names itself");
  }

  int64_t binary(int leastPrecedence) {
    static constexpr Operator operators[] = {{"||", 0, [](int64_t a, int64_t b) { return a || b; }},
                                             {"&&", 1, [](int64_t a, int64_t b) { return a && b; }},
                                             {"==", 2, [](int64_t a, int64_t b) { return a == b; }},
                                             {"!=", 2, [](int64_t a, int64_t b) { return a != b; }},
                                             {"<=", 3, [](int64_t a, int64_t b) { return a <= b; }},
                                             {">=", 3, [](int64_t a, int64_t b) { return a >= b; }},
                                             {"<", 3, [](int64_t a, int64_t b) { return a < b; }},
                                             {">", 3, [](int64_t a, int64_t b) { return a > b; }}};
    for (int64_t value = term();;) {
      const Operator *next = llvm::find_if(operators, [&](const Operator &candidate) {
        return candidate.precedence >= leastPrecedence && take(rest_, candidate.token);
      });
      if (next == std::end(operators))
        return value;
      value = next->apply(value, binary(next->precedence + 1));
    }
  }

  int64_t closed(int64_t value) {
    if (!take(rest_, ")"))
      refuseRest();
    return value;
  }

  int64_t term() {
    step();
    if (take(rest_, "!"))
      return !term();
    if (take(rest_, "("))
      return closed(binary(0));
    const StringRef start = rest_, word = takeWord(rest_);
    if (word == "defined")
      return take(rest_, "(") ? closed(macros_.contains(takeName(rest_)))
                              : macros_.contains(takeName(rest_));
    if (!word.empty() && !llvm::isDigit(word.front()))
      return valueOf(word);
    int64_t number = 0;
    if (word.rtrim("uUlL").getAsInteger(0, number)) {
      rest_ = start;
      refuseRest();
    }
    return number;
  }

  /// Only a value that is one term means the same wherever it is put.
  int64_t valueOf(StringRef name) {
    const auto macro = macros_.find(name);
    if (macro == macros_.end())
      return 0;
    if (macro->second.value.empty())
      refuse(name, " has no value; write defined(", name, ")");
    const StringRef after = std::exchange(rest_, macro->second.value);
    const int64_t value = term();
    if (!rest_.trim().empty())
      refuse("put the value of ", name, " in parentheses");
    rest_ = after;
    return value;
  }

  StringRef rest_;
  const Macros &macros_;
  int steps_ = 0;
};

class Preprocessor {
public:
  explicit Preprocessor(StringRef contents) : rest_(contents) {}

  Preprocessed run() {
    while (!rest_.empty()) {
      const std::string directive = nextLine();
      if (!StringRef(directive).trim().empty())
        withContext(text("line ", line_), [&] { obey(directive); });
    }
    if (!groups_.empty())
      refuse("line ", groups_.back().line, ": this condition has no #endif");
    return {atInclude_.value_or(macros_), macros_};
  }

private:
  /// From an #if to its #endif.
  struct Group {
    int line;
    bool isActive = false, isDecided = false, hasElse = false;
  };

  bool takeLineEnd() {
    const bool found =
        rest_.consume_front("\r\n") || rest_.consume_front("\n") || rest_.consume_front("\r");
    nextLine_ += found;
    return found;
  }

  bool takeContinuation() {
    const StringRef start = rest_;
    if (rest_.consume_front("\\") && (rest_ = rest_.ltrim(" \t"), takeLineEnd()))
      return true;
    rest_ = start;
    return false;
  }

  void skipBlockComment() {
    const int start = nextLine_;
    while (!rest_.consume_front("*/")) {
      if (rest_.empty())
        refuse("line ", start, ": this comment has no */");
      if (!takeLineEnd())
        rest_ = rest_.drop_front();
    }
  }

  /// Without comments, and joined with its continuations.
  std::string nextLine() {
    std::string line;
    bool isComment = false, isQuoted = false;
    while (!rest_.empty() && !takeLineEnd()) {
      if (takeContinuation())
        continue;
      if (!isComment && !isQuoted && rest_.consume_front("/*")) {
        skipBlockComment();
        line += line.empty() ? "" : " ";
        continue;
      }
      isComment |= !isQuoted && rest_.startswith("//");
      isQuoted ^= rest_.front() == '"';
      if (line.empty())
        line_ = nextLine_;
      if (!isComment && !(line.empty() && llvm::isSpace(rest_.front())))
        line += rest_.front();
      rest_ = rest_.drop_front();
    }
    return line;
  }

  bool isActive() const { return groups_.empty() || groups_.back().isActive; }

  /// Says whether the directive is one of a group's.
  bool obeyCondition(StringRef directive, StringRef rest) {
    if (directive == "if" || directive == "ifdef" || directive == "ifndef")
      groups_.push_back({.line = line_, .isDecided = !isActive()});
    else if (directive != "elif" && directive != "else" && directive != "endif")
      return false;
    if (groups_.empty())
      refuse("#", directive, " has no #if");
    Group &group = groups_.back();
    if (directive == "endif") {
      groups_.pop_back();
      return true;
    }
    if (std::exchange(group.hasElse, directive == "else"))
      refuse("#", directive, " follows the #else");
    group.isActive =
        !group.isDecided &&
        (directive.endswith("def") ? macros_.contains(takeName(rest)) == (directive == "ifdef")
                                   : group.hasElse || Condition(rest, macros_).holds());
    group.isDecided |= group.isActive;
    return true;
  }

  void include(StringRef operand) {
    if (!operand.trim().rtrim("\">").endswith("projects.spec"))
      refuse("only projects.spec may be included; copy the lines of ", printable(operand.trim()),
             " here");
    if (!atInclude_)
      atInclude_ = macros_;
  }

  void obey(const StringRef line) {
    StringRef rest = line;
    const bool isDirective = take(rest, "#");
    const StringRef directive = takeWord(rest);
    if ((isDirective && obeyCondition(directive, rest)) || !isActive() || line.trim() == "#")
      return;
    if (!isDirective || !llvm::is_contained(kDirectives, directive))
      refuse(quoted(line.trim().take_front(60)),
             " is no directive; write #define NAME, and start a comment with //");
    if (directive == "define") {
      Macro &macro = macros_.try_emplace(takeName(rest).str(), Macro{.line = line_}).first->second;
      macro.value = rest.trim().str();
    } else if (directive == "undef") {
      macros_.erase(takeName(rest).str());
    } else if (directive == "include") {
      include(rest);
    } else if (directive == "error") {
      refuse("#error ", printable(rest.trim()));
    }
  }

  static constexpr StringRef kDirectives[] = {"define", "undef",   "include",
                                              "error",  "warning", "pragma"};

  StringRef rest_;
  /// Where the current directive starts, and where `rest_` does.
  int line_ = 0, nextLine_ = 1;
  std::vector<Group> groups_;
  Macros macros_;
  std::optional<Macros> atInclude_;
};

} // namespace

Preprocessed preprocess(StringRef contents) {
  return Preprocessor(contents).run();
}

} // namespace dlac::nvdla
