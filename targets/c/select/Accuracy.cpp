#include "targets/c/select/Accuracy.h"

#include "analysis/WeightKind.h"

namespace dlac::tuned {

/// A larger bias would round away digits of each term that is added to it.
constexpr double kLargestUsualBias = 32;

Accuracy accuracyOf(const Node &layer, const Demands &demands) {
  const Demand demand = demands.of(layer.output());
  const WeightKind kind = weightKind(layer);
  // Exact sums can cancel any offset in the data. Data quantised to bytes has no large one.
  const bool mayCancelExactly = kind == WeightKind::Integers && !layer.input()->quantization;
  Accuracy accuracy{.allowsWinograd = !demand.forbidsSharedErrors() && !mayCancelExactly,
                    .isBounded = demand.absolute};
  if (demand.exact || mayCancelExactly)
    accuracy.largestEarlyBias = 0;
  else if (demand.precision || kind != WeightKind::Trained)
    accuracy.largestEarlyBias = kLargestUsualBias;
  return accuracy;
}

} // namespace dlac::tuned
