#include "targets/nvdla/passes/Lattice.h"

#include <algorithm>
#include <cmath>

namespace dlac::nvdla::backend {

std::optional<Lattice> findLattice(ArrayRef<float> numbers) {
  // A few roundings to f32, at 255 steps.
  constexpr float kSlackSteps = 3e-4F;
  // Adding this and taking it off again rounds to a whole number, without a call.
  constexpr float kRounder = 0x1.8p23F;
  float least = 0, most = 0;
  for (const float number : numbers) {
    least = std::min(least, number);
    most = std::max(most, number);
  }
  const double magnitude = std::max(-least, most);
  for (int count = 1; count <= UINT8_MAX && magnitude > 0; ++count) {
    const auto perUnit = float(count / magnitude);
    const auto isWhole = [&](float number) {
      const float steps = number * perUnit;
      return std::abs(steps + kRounder - kRounder - steps) <= kSlackSteps;
    };
    if (std::all_of(numbers.begin(), numbers.end(), isWhole))
      return Lattice{magnitude / count, std::lround(least * perUnit), std::lround(most * perUnit)};
  }
  return std::nullopt;
}

} // namespace dlac::nvdla::backend
