// Lines up a convolution's operands as the multiplier array meets them, which makes every mode a
// GEMM of positions by kernels. A position is an output pixel, or in Winograd mode a
// tile of 2x2.
#pragma once

#include "nvdla-sim/engines/ConvBuffer.h"
#include "nvdla-sim/math/Kernels.h"

namespace dlac::nvdla::sim {

/// Rows of operands, stored by step, then row, then lane. Unused lanes hold 0.
class OperandMatrix {
public:
  /// For a caller that sets every lane.
  void reshape(size_t stepCount, size_t rowCount) {
    rowCount_ = rowCount;
    elements_.resize(stepCount * rowCount * stepLanes);
  }

  void reset(size_t stepCount, size_t rowCount) {
    reshape(stepCount, rowCount);
    std::memset(elements_.data(), 0, elements_.size() * sizeof(uint16_t));
  }

  size_t rowCount() const { return rowCount_; }
  size_t size() const { return elements_.size(); }
  uint16_t *at(size_t step, size_t row = 0) {
    return &elements_[(step * rowCount_ + row) * stepLanes];
  }

private:
  size_t rowCount_ = 0;
  std::vector<uint16_t> elements_;
};

class ConvSequencer {
public:
  ConvSequencer(const ConvJob &job, const ConvBuffer &buffer, const Kernels &kernels);

  /// The lanes in use in each step. Integer sums are exact, so their steps are merged to full ones.
  ArrayRef<int> stepWidths() const { return stepWidths_; }

  int64_t positionCount() const { return positions_.pixelCount(); }
  /// 1, or 4 for a Winograd tile.
  int outputsPerPosition() const { return job_.mode == ConvJob::Mode::Winograd ? 4 : 1; }
  Pixel outputPixel(int64_t position, int output) const;

  /// These fill one row of a matrix that has been reset.
  void gatherData(int64_t position, OperandMatrix &matrix, size_t row) const;
  void gatherKernel(int32_t kernel, OperandMatrix &matrix, size_t row) const;

private:
  class RowWriter;

  const uint16_t *pixelOrPadding(int32_t image, int64_t y, int64_t x) const;
  void gatherDirect(Pixel output, RowWriter &writer) const;
  void gatherImage(Pixel output, RowWriter &writer) const;
  void gatherWinograd(Pixel tile, RowWriter &writer) const;

  const ConvJob &job_;
  const ConvBuffer &buffer_;
  const Kernels &kernels_;
  Shape positions_;
  std::vector<int> stepWidths_;
  std::vector<uint16_t> paddingPixel_;
};

} // namespace dlac::nvdla::sim
