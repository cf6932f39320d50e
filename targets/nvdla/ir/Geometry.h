// Ranges along one axis, and the windows that slide over them.
#pragma once

#include <cstdint>
#include <vector>

namespace dlac::nvdla::backend {

struct Span {
  int64_t begin = 0, size = 0;

  int64_t end() const { return begin + size; }
  bool operator==(const Span &) const = default;
};

/// Its size is 0 if they have nothing in common.
Span intersection(Span a, Span b);

/// As few spans of at most `most` as cover `total`, nearly equal in size. Each starts at a multiple
/// of `unit`, which `most` must be too.
std::vector<Span> evenSpans(int64_t total, int64_t most, int64_t unit = 1);

/// The largest divisor of `value` that is at most `most`.
int64_t largestDivisor(int64_t value, int64_t most);

/// What some outputs of a window read: exactly these inputs and this much padding.
struct ReceptiveField {
  Span input;
  int64_t padBefore = 0, padAfter = 0;

  int64_t paddedSize() const { return padBefore + input.size + padAfter; }
};

/// Output o reads the inputs o * stride + t * dilation - pad for each tap t. What lies outside the
/// input is padding, so a negative pad crops and the far pad follows from the number of outputs.
struct WindowAxis {
  int64_t outputs = 1;
  int64_t kernel = 1, stride = 1, dilation = 1, pad = 0;

  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  /// The positions, padding included, that `count` outputs read.
  int64_t inputsFor(int64_t count) const { return (count - 1) * stride + extent(); }
  ReceptiveField receptiveField(Span part, int64_t inputSize) const;
  ReceptiveField receptiveField(int64_t inputSize) const {
    return receptiveField({0, outputs}, inputSize);
  }
};

/// Whether a convolution can pad an input of this size by itself.
bool hasLegalPadding(const WindowAxis &windowAxis, int64_t inputSize);

/// A window over each of several images that are stacked along the height.
struct Window2d {
  WindowAxis rows, columns;
  int64_t images = 1;

  /// The same work with 1 for each stride and dilation that has no effect, and as one tall image if
  /// no window would cross from one image into the next.
  Window2d tidied(int64_t stackedHeight, int64_t mostStride) const;
};

} // namespace dlac::nvdla::backend
