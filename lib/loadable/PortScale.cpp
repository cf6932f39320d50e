#include "loadable/PortScale.h"

#include <numeric>

namespace dlac::nvdla {

PortScale PortScale::shortened() const {
  const std::size_t count = scales.size();
  const auto agree = [&](std::size_t a, std::size_t b) {
    return scales[a] == scales[b] && offsets[a] == offsets[b];
  };
  std::size_t run = count;
  for (std::size_t i = 1; i < count; ++i)
    if (!agree(i - 1, i))
      run = std::gcd(run, i);
  const auto repeatsAfter = [&](std::size_t period) {
    for (std::size_t i = period; i < count; i += run)
      if (!agree(i - period, i))
        return false;
    return true;
  };
  std::size_t period = run;
  while (period < count && (count % period != 0 || !repeatsAfter(period)))
    period += run;

  PortScale result{period == run ? 1 : stride * int64_t(run)};
  for (std::size_t i = 0; i < period; i += run) {
    result.scales.push_back(scales[i]);
    result.offsets.push_back(offsets[i]);
  }
  return result;
}

} // namespace dlac::nvdla
