// The ways to choose a range. They work in units of a histogram's bins.
#include "quant/calibration/Histogram.h"
#include "support/Math.h"

#include <algorithm>
#include <numeric>

namespace dlac::quant {
namespace {

constexpr int64_t kSteps = 255;

/// The bins of one sign, up to the last that holds anything.
using Side = ArrayRef<int64_t>;

Side trimmed(Side side) {
  while (!side.empty() && side.back() == 0)
    side = side.drop_back();
  return side;
}

double total(Side side) {
  return double(std::accumulate(side.begin(), side.end(), int64_t(0)));
}

/// How many bins of each side the range covers.
struct Thresholds {
  size_t negative = 0, positive = 0;
};

Thresholds thresholdsByPercentile(Side negatives, Side positives, double percentile) {
  const double tails = negatives.empty() || positives.empty() ? 1 : 2;
  const double allowance = (total(negatives) + total(positives)) * (1 - percentile / 100) / tails;
  const auto kept = [&](Side side) {
    for (double dropped = 0; side.size() > 1 && (dropped += double(side.back())) <= allowance;)
      side = side.drop_back();
    return side.size();
  };
  return {kept(negatives), kept(positives)};
}

/// For each number of bins kept: the values within them, and the squared error of clipping the
/// rest.
struct Tail {
  double inside = 0, clippingError = 0;
};

std::vector<Tail> tailsOf(Side side) {
  std::vector<Tail> tails(side.size() + 1, {total(side)});
  double distances = 0;
  for (size_t kept = side.size(); kept-- > 0;) {
    const Tail &wider = tails[kept + 1];
    const double outside = tails.back().inside - wider.inside, count = double(side[kept]);
    tails[kept] = {wider.inside - count, wider.clippingError + 2 * distances + outside + count / 4};
    distances += outside + count / 2;
  }
  return tails;
}

Thresholds thresholdsByLeastSquares(Side negatives, Side positives) {
  const std::vector<Tail> below = tailsOf(negatives), above = tailsOf(positives);
  const auto errorOf = [&](Thresholds thresholds) {
    const Tail &low = below[thresholds.negative], &high = above[thresholds.positive];
    const double step = double(thresholds.negative + thresholds.positive) / kSteps;
    return low.clippingError + high.clippingError + (low.inside + high.inside) * step * step / 12;
  };
  // The ends interact only through the step, so a few rounds of one at a time settle them.
  Thresholds best{negatives.size(), positives.size()};
  for (int round = 0; round < 3; ++round)
    for (const auto end : {&Thresholds::negative, &Thresholds::positive})
      for (Thresholds thresholds = best; thresholds.*end > 1;) {
        --(thresholds.*end);
        if (errorOf(thresholds) < errorOf(best))
          best = thresholds;
      }
  return best;
}

/// The Kullback-Leibler divergence between the first `kept` bins, with the rest clipped into the
/// last of them, and those bins as `levels` levels can show them.
double divergence(Side bins, size_t kept, size_t levels) {
  const double all = total(bins), inside = total(bins.take_front(kept));
  double sum = 0;
  for (size_t level = 0; level < levels; ++level) {
    const size_t first = level * kept / levels, end = (level + 1) * kept / levels;
    const Side group = bins.slice(first, end - first);
    const auto occupied = double(group.size() - std::count(group.begin(), group.end(), 0));
    // Half a value stands in for none, so that clipping into an empty level has a finite cost.
    const double shown = std::max(total(group), 0.5) / std::max(occupied, 1.0) / inside;
    for (size_t bin = first; bin < end; ++bin)
      if (const double share = (double(bins[bin]) + (bin + 1 == kept ? all - inside : 0)) / all;
          share > 0)
        sum += share * std::log(share / shown);
  }
  return sum;
}

/// One threshold on the magnitudes, as in TensorRT.
Thresholds thresholdsByEntropy(Side negatives, Side positives) {
  std::vector<int64_t> magnitudes(std::max(negatives.size(), positives.size()));
  for (Side side : {negatives, positives})
    std::transform(side.begin(), side.end(), magnitudes.begin(), magnitudes.begin(), std::plus());
  const size_t levels = negatives.empty() || positives.empty() ? kSteps + 1 : ceilDiv(kSteps, 2);
  constexpr size_t kCandidateSpacing = 16;
  size_t best = magnitudes.size();
  double leastDivergence = INFINITY;
  for (size_t kept = best; kept >= 2 * levels; kept -= kCandidateSpacing)
    if (const double candidate = divergence(magnitudes, kept, levels);
        candidate < leastDivergence) {
      leastDivergence = candidate;
      best = kept;
    }
  return {best, best};
}

Thresholds thresholdsOf(Side negatives, Side positives, const RangeOptions &options) {
  switch (options.method) {
  case RangeMethod::Percentile:
    return thresholdsByPercentile(negatives, positives, options.percentile);
  case RangeMethod::Entropy:
    return thresholdsByEntropy(negatives, positives);
  case RangeMethod::LeastSquares:
    return thresholdsByLeastSquares(negatives, positives);
  case RangeMethod::MinMax:
    break;
  }
  return {negatives.size(), positives.size()};
}

} // namespace

ArrayRef<StringRef> spellings(RangeMethod) {
  static constexpr StringRef kWords[] = {"min-max", "percentile", "entropy", "least-squares"};
  return kWords;
}

RangeMethod parseRangeMethod(StringRef word) {
  const ArrayRef<StringRef> words = spellings(RangeMethod());
  const auto *found = std::ranges::find(words, word.lower());
  if (found == words.end())
    refuse(quoted(word), " is not a calibration method; they are ", joined(words));
  return RangeMethod(found - words.begin());
}

Range chooseRange(const Histogram &histogram, const RangeOptions &options) {
  const Thresholds thresholds =
      thresholdsOf(trimmed(histogram.negatives()), trimmed(histogram.positives()), options);
  const Range extremes = histogram.extremes();
  return {std::max(extremes.least, -double(thresholds.negative) * histogram.binWidth()),
          std::min(extremes.most, double(thresholds.positive) * histogram.binWidth())};
}

} // namespace dlac::quant
