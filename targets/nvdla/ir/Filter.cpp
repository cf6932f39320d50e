#include "targets/nvdla/ir/Filter.h"

#include <llvm/ADT/DenseMap.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace dlac::nvdla::backend {

Lanes identityLanes(int64_t count) {
  Lanes lanes(count);
  std::iota(lanes.begin(), lanes.end(), 0);
  return lanes;
}

Filter Filter::selecting(const Lanes &from, const Lanes &to) {
  Filter filter{.values = Tensor::ofFloats({1}, {1.0F}), .onlySelects = true};
  filter.lanes.resize(std::ranges::max(from) + 1);
  filter.kernels.resize(std::ranges::max(to) + 1);
  for (size_t i = 0; i < from.size(); ++i)
    filter.kernels[to[i]].group = filter.lanes[from[i]].group = from[i];
  return filter;
}

Filter Filter::computed(int64_t kernels, int64_t lanes, int64_t taps) {
  return {Tensor(ElementType::F32, {0}), std::vector(kernels, Line{0, 0}),
          std::vector(lanes, Line{0, 0}), std::vector<int64_t>(taps)};
}

void Filter::gather(int64_t kernel, Span someLanes, float *weights) const {
  const Line line = kernels[kernel];
  const float scale = scales.empty() ? 1 : scales[kernel];
  const float *data = values.data<float>().data();
  const int64_t present = std::min(someLanes.size, int64_t(lanes.size()) - someLanes.begin);
  const Line *firstLane = lanes.data() + someLanes.begin;
  std::fill_n(weights, tapCount() * someLanes.size, 0.0F);
  if (line.group < 0)
    return;
  for (int64_t tap : taps) {
    for (int64_t i = 0; tap != kZeroTap && i < present; ++i)
      if (firstLane[i].group == line.group)
        weights[i] = scale * data[line.offset + tap + firstLane[i].offset];
    weights += someLanes.size;
  }
}

void Filter::forEachKernel(llvm::function_ref<void(int64_t, ArrayRef<float>)> visit) const {
  const Connectivity connectivity(*this);
  std::vector<float> weights;
  for (int64_t kernel = 0; kernel < kernelCount(); ++kernel) {
    const Span read = connectivity.lanesOf({kernel, 1}, 1);
    weights.resize(read.size * tapCount());
    gather(kernel, read, weights.data());
    std::erase(weights, 0.0F);
    visit(kernel, weights);
  }
}

Filter Filter::copyOf(Span someKernels) const {
  const auto laneCount = int64_t(lanes.size()), size = laneCount * tapCount();
  Filter copy{Tensor(ElementType::F32, {someKernels.size * size}), {}, lanes, taps};
  for (int64_t k = 0; k < someKernels.size; ++k) {
    gather(someKernels.begin + k, {0, laneCount}, &copy.values.mutableData<float>()[k * size]);
    copy.kernels.push_back({k * size, kernels[someKernels.begin + k].group});
    if (!quantScales.empty())
      copy.quantScales.push_back(quantScales[someKernels.begin + k]);
  }
  for (int64_t lane = 0; lane < laneCount; ++lane)
    copy.lanes[lane].offset = lane;
  for (int64_t tap = 0; tap < tapCount(); ++tap)
    copy.taps[tap] = tap * laneCount;
  return copy;
}

WeightStatistics measureWeights(ArrayRef<float> values) {
  // As integers, magnitudes keep their order, NaN is the largest, and the loop is vectorised.
  int32_t largest = 0;
  int64_t nonZero = 0;
  constexpr size_t kBlock = 64;
  auto scan = [&](const float *block, size_t count) {
    int32_t blockNonZero = 0;
    for (size_t i = 0; i < count; ++i) {
      const int32_t magnitude = std::bit_cast<int32_t>(block[i]) & INT32_MAX;
      largest = std::max(largest, magnitude);
      blockNonZero += magnitude != 0;
    }
    nonZero += blockNonZero;
  };
  size_t done = 0;
  for (; done + kBlock <= values.size(); done += kBlock)
    scan(values.data() + done, kBlock);
  scan(values.data() + done, values.size() - done);
  return {std::bit_cast<float>(largest),
          double(nonZero) / double(std::max<size_t>(values.size(), 1))};
}

Connectivity::Connectivity(const Filter &filter) {
  llvm::DenseMap<int32_t, Extent> byGroup;
  for (int64_t lane = 0; lane < int64_t(filter.lanes.size()); ++lane) {
    if (filter.lanes[lane].group < 0)
      continue;
    Extent &extent = byGroup[filter.lanes[lane].group];
    extent = {std::min(extent.first, lane), lane, extent.count + 1};
  }
  for (const Filter::Line &kernel : filter.kernels)
    byKernel_.push_back(byGroup.lookup(kernel.group));
}

Span Connectivity::lanesOf(Span kernels, int64_t atomLanes) const {
  int64_t first = INT64_MAX, last = 0;
  for (int64_t k = kernels.begin; k < kernels.end(); ++k) {
    first = std::min(first, byKernel_[k].first);
    last = std::max(last, byKernel_[k].last);
  }
  first = std::min(first, last) / atomLanes * atomLanes;
  return {first, last + 1 - first};
}

int64_t Connectivity::connections(Span kernels) const {
  int64_t count = 0;
  for (int64_t k = kernels.begin; k < kernels.end(); ++k)
    count += byKernel_[k].count;
  return count;
}

} // namespace dlac::nvdla::backend
