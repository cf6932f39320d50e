// Where the elements of a tensor lie in a feature. Reshaping, transposing, slicing and
// broadcasting only change a view; data moves when a layer needs an order that it does not have.
#pragma once

#include "targets/nvdla/ir/Filter.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <optional>

namespace dlac::nvdla::backend {

struct Feature;

/// One digit of an element's row-major index. It either selects a channel or steps over pixels.
struct Factor {
  int64_t size = 1;
  bool isChannel = false;
  /// In pixels, counted row by row over the feature. 0 for a channel factor and for a broadcast.
  int64_t stride = 0;

  static Factor channel(int64_t size) { return {size, true}; }
  static Factor pixel(int64_t size, int64_t stride) { return {size, false, stride}; }
  bool isBroadcast() const { return !isChannel && stride == 0; }
  bool operator==(const Factor &) const = default;
};

/// Outermost first. They know nothing of a shape, so a reshape leaves them as they are.
using Factors = SmallVector<Factor, 4>;

/// The digits of the channel factors, read as one number, are the element's channel.
struct View {
  Feature *feature = nullptr;
  Factors factors;
  Lanes lanes{0};
  int64_t firstPixel = 0;
};

/// An arrangement that fills a feature of this height and width.
struct Layout {
  Factors factors;
  int64_t height = 1, width = 1;

  int64_t channels() const;
};

/// No axis of a shape is stored as channels.
constexpr int64_t kNoAxis = -1;

/// One axis is the channels. The others, in `pixelOrder`, are the pixels, the last one as columns.
Layout layoutOf(ArrayRef<int64_t> shape, int64_t channelAxis, ArrayRef<int64_t> pixelOrder);
/// The same with the pixel axes in their own order.
Layout layoutOf(ArrayRef<int64_t> shape, int64_t channelAxis);
/// The axis that holds channels by ONNX's convention.
int64_t usualChannelAxis(int64_t rank);
Ints axesExcept(int64_t rank, int64_t axis);

/// Without factors of size 1, and with neighbours joined where that changes nothing.
Factors simplified(const Factors &factors);
/// The same factors, with the pixel factors dense in their own order.
Factors withDensePixels(Factors factors);
/// Splits the factors of both until their sizes agree. Says whether they can.
bool refineTogether(Factors &a, Factors &b);
/// The factors of each axis, if no factor has to be cut unevenly.
std::optional<std::vector<Factors>> factorsByAxis(const Factors &factors, ArrayRef<int64_t> shape);
/// Whether this axis holds all the channel factors and nothing else.
bool isChannelAxis(const View &view, ArrayRef<int64_t> shape, int64_t axis);
/// The axis that does, or failing that the usual one.
int64_t channelAxisOf(const View &view, ArrayRef<int64_t> shape);

/// The sums of one digit times its step for each size, in row-major order of the digits.
Ints offsetsOf(ArrayRef<int64_t> sizes, ArrayRef<int64_t> steps);

/// These give nothing if the factors do not line up with the axes.
std::optional<View> transposed(const View &view, ArrayRef<int64_t> shape,
                               ArrayRef<int64_t> permutation);
std::optional<View> expanded(const View &view, ArrayRef<int64_t> shape, ArrayRef<int64_t> to);

/// Along an axis, the indices start + step * i for i below `count`, each taken `repeat` times.
struct Run {
  int64_t start = 0, count = 1, step = 1, repeat = 1;

  int64_t size() const { return count * repeat; }
};

std::optional<View> sliced(const View &view, ArrayRef<int64_t> shape, int64_t axis, Run run);

/// Calls `visit` with the lane and the pixel of each element, in row-major order.
void forEachElement(const View &view, llvm::function_ref<void(int64_t lane, int64_t pixel)> visit);

} // namespace dlac::nvdla::backend
