#include "ir/Dim.h"

#include "ir/text/Scanner.h"
#include "support/Math.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <mutex>
#include <numeric>

namespace dlac {
// It has a name, because DimExpression holds its types.
inline namespace polynomials {

/// Longer expressions come only from files that are built to exhaust memory.
constexpr size_t kMaxKeyLength = 1 << 14;

enum class AtomKind { Symbol, FloorDiv, Min, Max };

/// A factor that polynomial arithmetic does not look into.
struct Atom {
  AtomKind kind;
  std::string name;
  Dim a, b;
  int64_t least, most;
  /// Identifies the atom, and orders atoms the same way in every run.
  std::string key;
};

/// Factors in the order of their keys. None is the constant term.
using Monomial = std::vector<const Atom *>;

bool keyIsLess(const Atom *a, const Atom *b) {
  return a->key < b->key;
}

/// Highest degree first, then by factors: an order that multiplication preserves.
struct LeadingFirst {
  bool operator()(const Monomial &a, const Monomial &b) const {
    if (a.size() != b.size())
      return a.size() > b.size();
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(), keyIsLess);
  }
};

/// The coefficient of each monomial, none of them zero.
using Polynomial = std::map<Monomial, int64_t, LeadingFirst>;

/// The one lasting copy of `item`, so that equal items have equal addresses.
template <class T>
const T *intern(T item) {
  if (item.key.size() > kMaxKeyLength)
    refuse("a symbolic size is too involved; fix its dimensions with --dim NAME=SIZE");
  static std::mutex mutex;
  static auto &items = *new std::map<std::string, T>;
  const std::lock_guard lock(mutex);
  const std::string key = item.key;
  return &items.try_emplace(key, std::move(item)).first->second;
}

int64_t floorQuotient(int64_t a, int64_t divisor) {
  return a / divisor - (a % divisor < 0);
}

int64_t saturated(__int128 value) {
  return int64_t(std::clamp<__int128>(value, -INT64_MAX, INT64_MAX));
}

void addTerm(Polynomial &sum, const Monomial &monomial, int64_t coefficient) {
  if ((sum[monomial] = checkedAdd(sum[monomial], coefficient)) == 0)
    sum.erase(monomial);
}

} // namespace polynomials

struct DimExpression {
  Polynomial terms;
  int64_t least = 0, most = 0;
  std::string key;

  static Polynomial termsOf(Dim dim) {
    if (!dim.isStatic())
      return dim.expression_->terms;
    return dim.value_ == 0 ? Polynomial{} : Polynomial{{{}, dim.value_}};
  }

  static std::string keyOf(Dim dim) {
    return dim.isStatic() ? text(dim.value_) : dim.expression_->key;
  }

  static Dim of(Polynomial terms) {
    if (terms.empty())
      return 0;
    if (terms.begin()->first.empty())
      return terms.begin()->second;
    DimExpression expression{std::move(terms)};
    for (const auto &[monomial, coefficient] : expression.terms)
      expression.describeTerm(monomial, coefficient);
    Dim dim;
    dim.expression_ = intern(std::move(expression));
    return dim;
  }

  void describeTerm(const Monomial &monomial, int64_t coefficient) {
    // It has no negative, which printing and dividing need.
    if (coefficient == INT64_MIN)
      refuseOverflow();
    __int128 low = coefficient, high = coefficient;
    key += text("+", coefficient);
    for (const Atom *atom : monomial) {
      const auto [lowest, highest] =
          std::minmax({low * atom->least, low * atom->most, high * atom->least, high * atom->most});
      low = saturated(lowest);
      high = saturated(highest);
      key += "*" + atom->key;
    }
    least = saturated(least + low);
    most = saturated(most + high);
  }
};

namespace {

Polynomial termsOf(Dim dim) {
  return DimExpression::termsOf(dim);
}
Dim dimOf(Polynomial terms) {
  return DimExpression::of(std::move(terms));
}
Dim dimOf(const Atom *atom) {
  return dimOf({{{atom}, 1}});
}

Dim makeAtom(AtomKind kind, StringRef name, Dim a, Dim b, int64_t least, int64_t most) {
  if (least == most)
    return least;
  std::string key = kind == AtomKind::Symbol ? text(name.size(), ":", name, least, "..", most)
                                             : text(name, "(", DimExpression::keyOf(a), ",",
                                                    DimExpression::keyOf(b), ")");
  return dimOf(intern(Atom{kind, name.str(), a, b, least, most, std::move(key)}));
}

/// The atom, if the polynomial is just that atom.
const Atom *loneAtom(const Polynomial &terms) {
  if (terms.size() != 1 || terms.begin()->first.size() != 1 || terms.begin()->second != 1)
    return nullptr;
  return terms.begin()->first[0];
}

std::optional<Dim> exactQuotient(Dim dividend, Dim divisor) {
  const auto [divisorLead, divisorCoefficient] = *termsOf(divisor).begin();
  Dim quotient = 0;
  while (dividend != 0) {
    const auto [lead, coefficient] = *termsOf(dividend).begin();
    Monomial rest;
    std::set_difference(lead.begin(), lead.end(), divisorLead.begin(), divisorLead.end(),
                        std::back_inserter(rest), keyIsLess);
    if (rest.size() + divisorLead.size() != lead.size() || coefficient % divisorCoefficient != 0)
      return std::nullopt;
    const Dim step = dimOf({{rest, coefficient / divisorCoefficient}});
    quotient = quotient + step;
    dividend = dividend - step * divisor;
  }
  return quotient;
}

Dim floorDivAtom(Dim a, Dim divisor) {
  const int64_t smallest = std::max<int64_t>(divisor.least(), 1), largest = divisor.most();
  return makeAtom(AtomKind::FloorDiv, "floordiv", a, divisor,
                  floorQuotient(a.least(), a.least() < 0 ? smallest : largest),
                  floorQuotient(a.most(), a.most() < 0 ? largest : smallest));
}

/// Takes out whole multiples and common factors, and merges nested divisions, so that the same
/// size reached through different layers has one form.
Dim floorDivByNumber(Dim a, int64_t divisor) {
  Polynomial whole, rest;
  int64_t offset = 0, common = divisor;
  for (const auto &[monomial, coefficient] : termsOf(a)) {
    if (monomial.empty()) {
      offset = coefficient;
    } else if (coefficient % divisor == 0) {
      whole[monomial] = coefficient / divisor;
    } else {
      rest[monomial] = coefficient;
      common = std::gcd(common, coefficient);
    }
  }
  for (auto &term : rest)
    term.second /= common;
  offset = floorQuotient(offset, common);
  divisor /= common;

  const Atom *inner = loneAtom(rest);
  if (inner && inner->kind == AtomKind::FloorDiv && inner->b.isStatic())
    return dimOf(whole) + floorDiv(inner->a + inner->b * offset, inner->b * divisor);
  const int64_t carried = floorQuotient(offset, divisor);
  return dimOf(whole) + carried + floorDivAtom(dimOf(rest) + (offset - carried * divisor), divisor);
}

Dim extremum(AtomKind kind, Dim a, Dim b) {
  const bool isMin = kind == AtomKind::Min;
  if (a.most() <= b.least() || (a.least() < b.most() && (a - b).most() <= 0))
    return isMin ? a : b;
  if (a.least() >= b.most() || (a - b).least() >= 0)
    return isMin ? b : a;
  if (DimExpression::keyOf(b) < DimExpression::keyOf(a))
    std::swap(a, b);
  const auto pick = [&](int64_t x, int64_t y) { return isMin ? std::min(x, y) : std::max(x, y); };
  return makeAtom(kind, isMin ? "min" : "max", a, b, pick(a.least(), b.least()),
                  pick(a.most(), b.most()));
}

Dim substituteAtom(const Atom *atom, llvm::function_ref<Dim(Dim)> replace) {
  if (atom->kind == AtomKind::Symbol)
    return replace(dimOf(atom));
  const Dim a = atom->a.substitute(replace), b = atom->b.substitute(replace);
  return atom->kind == AtomKind::FloorDiv ? floorDiv(a, b) : extremum(atom->kind, a, b);
}

} // namespace

Dim Dim::symbol(StringRef name, int64_t least, int64_t most) {
  if (least > most)
    refuse("dimension ", quoted(name), " has the empty range ", least, "..", most);
  return makeAtom(AtomKind::Symbol, name, 0, 0, least, most);
}

int64_t Dim::least() const {
  return isStatic() ? value_ : expression_->least;
}
int64_t Dim::most() const {
  return isStatic() ? value_ : expression_->most;
}

int64_t Dim::refuseSymbolic() const {
  refuse("the size ", *this, " is not known until run time, and a fixed size is needed here");
}

StringRef Dim::symbolName() const {
  const Atom *atom = isStatic() ? nullptr : loneAtom(expression_->terms);
  return atom && atom->kind == AtomKind::Symbol ? StringRef(atom->name) : StringRef();
}

SmallVector<Dim, 2> Dim::symbols() const {
  SmallVector<Dim, 2> found;
  substitute([&](Dim symbol) {
    if (!llvm::is_contained(found, symbol))
      found.push_back(symbol);
    return symbol;
  });
  return found;
}

Dim Dim::substitute(llvm::function_ref<Dim(Dim)> replace) const {
  if (isStatic())
    return *this;
  Dim sum = 0;
  for (const auto &[monomial, coefficient] : expression_->terms) {
    Dim term = coefficient;
    for (const Atom *atom : monomial)
      term = term * substituteAtom(atom, replace);
    sum = sum + term;
  }
  return sum;
}

std::string Dim::format(llvm::function_ref<std::string(Dim)> spell, StringRef prefix) const {
  if (isStatic())
    return text(value_);
  std::string result;
  for (const auto &[monomial, coefficient] : expression_->terms) {
    SmallVector<std::string> factors;
    if (monomial.empty() || std::abs(coefficient) != 1)
      factors.push_back(text(std::abs(coefficient)));
    for (const Atom *atom : monomial)
      factors.push_back(atom->kind == AtomKind::Symbol
                            ? spell(dimOf(atom))
                            : text(prefix, atom->name, "(", atom->a.format(spell, prefix), ",",
                                   atom->b.format(spell, prefix), ")"));
    result += text(coefficient < 0 ? "-" : result.empty() ? "" : "+", joined(factors, "*"));
  }
  return result;
}

Dim operator+(Dim a, Dim b) {
  if (a.isStatic() && b.isStatic())
    return checkedAdd(a.value(), b.value());
  Polynomial sum = termsOf(a);
  for (const auto &[monomial, coefficient] : termsOf(b))
    addTerm(sum, monomial, coefficient);
  return dimOf(std::move(sum));
}

Dim operator-(Dim a, Dim b) {
  return a + b * -1;
}

Dim operator*(Dim a, Dim b) {
  if (a.isStatic() && b.isStatic())
    return checkedMul(a.value(), b.value());
  Polynomial product;
  for (const auto &[left, leftCoefficient] : termsOf(a)) {
    for (const auto &[right, rightCoefficient] : termsOf(b)) {
      Monomial factors;
      std::merge(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(factors),
                 keyIsLess);
      addTerm(product, factors, checkedMul(leftCoefficient, rightCoefficient));
    }
  }
  return dimOf(std::move(product));
}

Dim floorDiv(Dim a, Dim divisor) {
  if (divisor.most() <= 0)
    refuse("the size ", a, " cannot be divided by ", divisor);
  if (divisor.isStatic())
    return a.isStatic() ? Dim(floorQuotient(a.value(), divisor.value()))
                        : floorDivByNumber(a, divisor.value());
  const std::optional<Dim> exact = exactQuotient(a, divisor);
  return exact ? *exact : floorDivAtom(a, divisor);
}

Dim ceilDiv(Dim a, Dim divisor) {
  return floorDiv(a - 1, divisor) + 1;
}
Dim minDim(Dim a, Dim b) {
  return extremum(AtomKind::Min, a, b);
}
Dim maxDim(Dim a, Dim b) {
  return extremum(AtomKind::Max, a, b);
}

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, Dim dim) {
  return os << dim.format([](Dim symbol) { return spellName(symbol.symbolName()); }, "");
}

} // namespace dlac
