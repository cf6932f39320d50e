// Closed intervals of real numbers, whose ends may be infinite.
#pragma once

#include <algorithm>
#include <cmath>

namespace dlac {

struct Interval {
  double least = 0;
  double most = 0;

  double magnitude() const { return std::max(std::abs(least), std::abs(most)); }
  bool isFinite() const { return std::isfinite(least) && std::isfinite(most); }
  bool contains(double number) const { return least <= number && number <= most; }
  bool operator==(const Interval &) const = default;
};

constexpr Interval kAnyNumber{-INFINITY, INFINITY};

inline Interval hull(Interval a, Interval b) {
  return {std::min(a.least, b.least), std::max(a.most, b.most)};
}

/// What is left of `a` within `bounds`.
inline Interval clamped(Interval a, Interval bounds) {
  return {std::clamp(a.least, bounds.least, bounds.most),
          std::clamp(a.most, bounds.least, bounds.most)};
}

inline Interval operator-(Interval a) {
  return {-a.most, -a.least};
}

inline Interval operator+(Interval a, Interval b) {
  const Interval sum{a.least + b.least, a.most + b.most};
  return sum.least <= sum.most ? sum : kAnyNumber;
}

/// An infinite end stands for large numbers, so 0 times it is 0.
inline Interval operator*(Interval a, Interval b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [least, most] = std::minmax({times(a.least, b.least), times(a.least, b.most),
                                          times(a.most, b.least), times(a.most, b.most)});
  return {least, most};
}

inline Interval operator*(Interval a, double factor) {
  return a * Interval{factor, factor};
}

} // namespace dlac
