#include "targets/nvdla/ir/Geometry.h"

#include "support/Math.h"
#include "targets/nvdla/ir/Hardware.h"

#include <algorithm>
#include <utility>

namespace dlac::nvdla::backend {

Span intersection(Span a, Span b) {
  const int64_t begin = std::max(a.begin, b.begin);
  return {begin, std::max<int64_t>(std::min(a.end(), b.end()) - begin, 0)};
}

std::vector<Span> evenSpans(int64_t total, int64_t most, int64_t unit) {
  const int64_t units = ceilDiv(total, unit), count = ceilDiv(total, most);
  std::vector<Span> spans;
  for (int64_t i = 0, begin = 0; i < count; ++i) {
    const int64_t size = (units / count + (i < units % count)) * unit;
    spans.push_back({begin, std::min(size, total - begin)});
    begin += size;
  }
  return spans;
}

int64_t largestDivisor(int64_t value, int64_t most) {
  while (value % most != 0)
    --most;
  return most;
}

ReceptiveField WindowAxis::receptiveField(Span part, int64_t inputSize) const {
  const int64_t first = part.begin * stride - pad, size = inputsFor(part.size);
  const int64_t begin = std::clamp<int64_t>(first, 0, inputSize);
  const int64_t inside = std::clamp<int64_t>(first + size, 0, inputSize) - begin;
  const int64_t before = std::clamp<int64_t>(-first, 0, size);
  return {{begin, inside}, before, size - before - inside};
}

Window2d Window2d::tidied(int64_t stackedHeight, int64_t mostStride) const {
  Window2d tidy = *this;
  for (WindowAxis *windowAxis : {&tidy.rows, &tidy.columns}) {
    windowAxis->stride = windowAxis->outputs == 1 ? 1 : windowAxis->stride;
    windowAxis->dilation = windowAxis->kernel == 1 ? 1 : windowAxis->dilation;
  }
  const int64_t height = stackedHeight / images;
  const ReceptiveField receptiveField = rows.receptiveField(height);
  const int64_t stride = rows.outputs == 1 ? height : rows.stride;
  if (images > 1 && receptiveField.padBefore == 0 && receptiveField.padAfter == 0 &&
      rows.outputs * stride == height && stride <= mostStride) {
    tidy.rows.stride = stride;
    tidy.rows.outputs *= std::exchange(tidy.images, 1);
  }
  return tidy;
}

bool hasLegalPadding(const WindowAxis &windowAxis, int64_t inputSize) {
  const ReceptiveField receptiveField = windowAxis.receptiveField(inputSize);
  return receptiveField.input.size > 0 &&
         std::max(receptiveField.padBefore, receptiveField.padAfter) < windowAxis.extent() &&
         receptiveField.padBefore <= limit::kConvPadBefore &&
         receptiveField.padAfter <= limit::kConvPadAfter;
}

} // namespace dlac::nvdla::backend
