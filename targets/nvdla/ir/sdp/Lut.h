// Functions of one value, and their approximation by the hardware's pair of lookup tables.
#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace dlac {
class Graph;
}

namespace dlac::nvdla::backend {

using RealFunction = std::function<double(double)>;

/// Entry i is the value at start + i * 2^exponent, or at 2^(exponent + i) if it is exponential.
struct Table {
  bool isExponential = false;
  double start = 0;
  int exponent = 0;
  std::vector<double> entries;
  double slopeBelow = 0, slopeAbove = 0;

  double knot(size_t i) const;
  double end() const { return knot(entries.size() - 1); }
  bool hits(double x) const { return x > knot(0) && x < end(); }
  double operator()(double x) const;
};

/// The inner table counts wherever it hits, and the outer one everywhere else.
struct LutFit {
  /// The tables LE, of 65 entries, and LO, of 257.
  Table small, large;
  bool smallIsInner = true;
  /// The largest error for inputs of ordinary size, and the largest for any input.
  double error = 0, errorAnywhere = 0;
  /// The error stays under kUsableError for inputs up to this magnitude.
  double usableMagnitude = 0;
  /// Inputs and entries are stored integers, not real numbers.
  bool holdsIntegers = false;

  double operator()(double x) const;
};

constexpr double kUsableError = 0.02;
/// Inputs up to this many times the typical one are of ordinary size.
constexpr double kOrdinaryMagnitude = 8;

struct FitGoal {
  double typicalInput = 1;
  /// No input is negative.
  bool isPositive = false;
  /// Errors count against each value however small. Otherwise values under the function's typical
  /// size count as that size.
  bool isRelative = false;
  /// Minimise the worst error rather than the likely one, for a guess that will be refined.
  bool isSeed = false;
  /// No input is larger.
  double largestInput = INFINITY;
};

/// Chooses the ranges and entries with the least error in fp16. Where the function is NaN, anything
/// will do.
LutFit fitTables(const RealFunction &function, const FitGoal &goal);

struct LutFunction {
  std::string name;
  RealFunction function;
  LutFit fit;
  /// Its values are results, not guesses that later steps refine.
  bool isFinal = true;
  /// The function for the text form, if it has no tables yet: from one f32[1] to another.
  std::shared_ptr<const Graph> graph;
};

/// Evaluates such a graph.
RealFunction evaluatorOf(std::shared_ptr<const Graph> graph);

std::shared_ptr<const LutFunction> makeLutFunction(std::string name, RealFunction function,
                                                   const FitGoal &goal = {});

} // namespace dlac::nvdla::backend
