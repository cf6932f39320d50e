#include "targets/nvdla/ir/sdp/Lut.h"

#include "kernels/Evaluator.h"
#include "support/Half.h"

#include <algorithm>

namespace dlac::nvdla::backend {
namespace {

constexpr size_t kSmallIntervals = 64, kLargeIntervals = 256;

double representable(double value) {
  return std::isnan(value) ? 0 : std::clamp<double>(value, -kHalfMax, kHalfMax);
}

double tableNumber(double value) {
  return roundedToHalf(representable(value));
}

struct Sample {
  double x = 0, y = 0;
  /// What an error is measured against, and how likely the input is.
  double scale = 1, likelihood = 0;
  bool isOrdinary = false;

  /// An error of 100% is as bad as any larger one.
  double errorOf(double approximation) const {
    return std::min(std::abs(representable(approximation) - y) / scale, 1.0);
  }
};

double typicalValue(const RealFunction &function, double typicalInput) {
  constexpr int kCount = 16;
  double sum = 0;
  for (int i = -kCount; i < kCount; ++i)
    sum += std::abs(representable(function((i + 0.5) / kCount * typicalInput)));
  return sum / (2 * kCount);
}

/// Inputs of rising magnitude, evenly spread over the octaves of fp16.
std::vector<Sample> samplesOf(const RealFunction &function, const FitGoal &goal, int perOctave) {
  // Below the normal numbers, fp16 itself loses digits.
  const double floor = !goal.isRelative ? typicalValue(function, goal.typicalInput)
                       : goal.isSeed    ? 0
                                        : kHalfLeastNormal;
  std::vector<Sample> samples;
  for (int i = 0; i < 30 * perOctave; ++i) {
    const double magnitude = std::ldexp(1 + double(i % perOctave) / perOctave, i / perOctave - 14);
    for (double sign : {1, -1}) {
      const double x = sign * magnitude * goal.typicalInput, y = function(x);
      // A chord cuts the corner where a function saturates, which says nothing of the rest.
      const bool isAtCorner = goal.isRelative && !goal.isSeed && std::abs(y / kHalfMax - 1) < 0.05;
      if (std::isnan(y) || isAtCorner || std::abs(x) > goal.largestInput ||
          (goal.isPositive && sign < 0))
        continue;
      // Inputs near the typical size are the most likely, with a long tail beyond.
      const double likelihood = goal.isSeed ? 1 : magnitude / (1 + std::pow(magnitude, 3));
      const double value = representable(y);
      samples.push_back({x, value, std::max({std::abs(value), floor, 0x1p-24}), likelihood,
                         magnitude <= kOrdinaryMagnitude});
    }
  }
  return samples;
}

/// Each entry leans towards the function between its neighbours, which balances the error of the
/// chords. The value at 0 stays exact, as so many inputs are 0.
void fillTable(Table &table, size_t intervals, const RealFunction &function, double farInput) {
  std::vector<double> exact, sag;
  for (size_t i = 0; i <= intervals; ++i)
    exact.push_back(representable(function(table.knot(i))));
  for (size_t i = 0; i < intervals; ++i)
    sag.push_back(representable(function((table.knot(i) + table.knot(i + 1)) / 2)) -
                  (exact[i] + exact[i + 1]) / 2);
  for (size_t i = 0; i <= intervals; ++i) {
    const bool leans = i > 0 && i < intervals && table.knot(i) != 0 && sag[i - 1] * sag[i] > 0;
    const double lean = leans ? std::min(std::abs(sag[i - 1]), std::abs(sag[i])) * 2 / 3 : 0;
    table.entries.push_back(tableNumber(exact[i] + (leans && sag[i] < 0 ? -lean : lean)));
  }
  auto slopeFrom = [&](size_t i, double far) {
    const double y = function(far), run = far - table.knot(i);
    return std::isnan(y) || run * far <= 0 ? 0 : tableNumber((y - exact[i]) / run);
  };
  table.slopeBelow = slopeFrom(0, -farInput);
  table.slopeAbove = slopeFrom(intervals, farInput);
}

/// A table, with its error at each sample and whether it hits there.
struct Candidate {
  Table table;
  std::vector<float> errors;
  std::vector<uint8_t> hits;
};

std::vector<Candidate> candidatesOf(size_t intervals, const RealFunction &function,
                                    const FitGoal &goal, const std::vector<Sample> &samples) {
  std::vector<Table> tables;
  const int typicalExponent = std::ilogb(goal.typicalInput);
  for (int widthExponent = -4; widthExponent <= 12; ++widthExponent)
    for (int quartersBelowZero = 0; quartersBelowZero <= (goal.isPositive ? 0 : 4);
         ++quartersBelowZero) {
      const int exponent = typicalExponent + widthExponent;
      tables.push_back({.start = std::ldexp(-quartersBelowZero, exponent - 2),
                        .exponent = exponent - std::ilogb(intervals)});
    }
  if (goal.isPositive && intervals == kSmallIntervals)
    tables.push_back({.isExponential = true, .exponent = typicalExponent - 26});

  std::vector<Candidate> candidates;
  for (Table &table : tables) {
    fillTable(table, intervals, function, kHalfMax / 2 * goal.typicalInput);
    Candidate &candidate = candidates.emplace_back(Candidate{table});
    for (const Sample &sample : samples) {
      candidate.errors.push_back(float(sample.errorOf(table(sample.x))));
      candidate.hits.push_back(table.hits(sample.x));
    }
  }
  return candidates;
}

bool liesWithin(const Table &inner, const Table &outer) {
  return inner.start >= outer.start && inner.end() <= outer.end();
}

/// The likely error, with a little of the worst so that rare inputs are not given up.
double scoreOf(const Candidate &inner, const Candidate &outer, const std::vector<Sample> &samples) {
  double squares = 0, total = 0, worst = 0, worstOrdinary = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    const double error = inner.hits[i] ? inner.errors[i] : outer.errors[i];
    squares += samples[i].likelihood * error * error;
    total += samples[i].likelihood;
    worst = std::max(worst, error);
    worstOrdinary = samples[i].isOrdinary ? worst : worstOrdinary;
  }
  const double likely = total > 0 ? std::sqrt(squares / total) : 0;
  const double nearRefusal = std::max(worstOrdinary - kUsableError / 4, 0.0);
  return likely + 0.02 * worstOrdinary + nearRefusal + 0.01 * worst;
}

void measure(LutFit &fit, const std::vector<Sample> &samples) {
  for (const Sample &sample : samples) {
    fit.errorAnywhere = std::max(fit.errorAnywhere, sample.errorOf(fit(sample.x)));
    if (sample.isOrdinary)
      fit.error = fit.errorAnywhere;
    if (fit.errorAnywhere <= kUsableError)
      fit.usableMagnitude = std::abs(sample.x);
  }
}

} // namespace

double Table::knot(size_t i) const {
  return isExponential ? std::ldexp(1, exponent + int(i)) : start + std::ldexp(i, exponent);
}

double Table::operator()(double x) const {
  if (x <= knot(0))
    return entries.front() + (x - knot(0)) * slopeBelow;
  if (x >= end())
    return entries.back() + (x - end()) * slopeAbove;
  const auto i =
      size_t(isExponential ? std::ilogb(x) - exponent : std::ldexp(x - start, -exponent));
  return std::lerp(entries[i], entries[i + 1], (x - knot(i)) / (knot(i + 1) - knot(i)));
}

double LutFit::operator()(double x) const {
  const Table &inner = smallIsInner ? small : large, &outer = smallIsInner ? large : small;
  return inner.hits(x) ? inner(x) : outer(x);
}

LutFit fitTables(const RealFunction &function, const FitGoal &goal) {
  // An odd count keeps the samples from falling in step with the knots.
  const std::vector<Sample> samples = samplesOf(function, goal, 11);
  const std::vector<Candidate> smalls = candidatesOf(kSmallIntervals, function, goal, samples);
  const std::vector<Candidate> larges = candidatesOf(kLargeIntervals, function, goal, samples);
  LutFit best;
  double bestScore = INFINITY;
  auto consider = [&](const Candidate &small, const Candidate &large, bool smallIsInner) {
    const double score =
        smallIsInner ? scoreOf(small, large, samples) : scoreOf(large, small, samples);
    if (score < bestScore) {
      bestScore = score;
      best = {small.table, large.table, smallIsInner};
    }
  };
  for (const Candidate &small : smalls)
    for (const Candidate &large : larges) {
      // Near a pole at 0 the exponential table is the finer one, and it misses nothing else.
      if (small.table.isExponential || liesWithin(small.table, large.table))
        consider(small, large, true);
      if (liesWithin(large.table, small.table))
        consider(small, large, false);
    }
  // These do fall on the knots and midway between them, where the errors peak.
  measure(best, samplesOf(function, goal, 256));
  return best;
}

RealFunction evaluatorOf(std::shared_ptr<const Graph> graph) {
  return [graph = std::move(graph)](double x) {
    const Tensor input = Tensor::ofFloats({1}, {float(x)});
    return evaluateGraph(*graph, {input}, {.threads = 1}).front().numberAt(0);
  };
}

std::shared_ptr<const LutFunction> makeLutFunction(std::string name, RealFunction function,
                                                   const FitGoal &goal) {
  LutFit fit = fitTables(function, goal);
  return std::make_shared<LutFunction>(
      LutFunction{std::move(name), std::move(function), std::move(fit), !goal.isSeed});
}

} // namespace dlac::nvdla::backend
