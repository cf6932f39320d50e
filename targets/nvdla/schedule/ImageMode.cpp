#include "targets/nvdla/schedule/ImageMode.h"

namespace dlac::nvdla::backend {
namespace {

/// The RTL asserts that it never pads more, and its counters overflow at twice as much.
constexpr int64_t kMostPaddingAtoms = 7;
/// The RTL of every configuration asserts that pixels stay within nv_full's 15 banks of 256.
constexpr int64_t kMostImageEntries = 3840;

int64_t rowLanes(const Layer &layer) {
  return layer.as<Convolution>()->window2d.columns.kernel * layer.input.feature->pixels->components;
}

/// A kernel row takes a step for each `atomicC` lanes. Rows of four steps or more fail only at some
/// widths of the output, but padding them all costs nothing, and holds for any tile.
bool hasMiscountedStep(const Layer &layer, const Hardware &hardware) {
  const int64_t lanes = rowLanes(layer), stepLanes = hardware.config.atomicC;
  const int64_t steps = ceilDiv(lanes, stepLanes), left = lanes % stepLanes;
  return (steps >= 3 && left == 1) || (steps >= 4 && left != 0);
}

/// A step that jumps to two entries at once gets a wrong first one where the buffer wraps around.
bool jumpsAcrossEntries(const Layer &layer, const Hardware &hardware) {
  const int64_t lanes =
      layer.as<Convolution>()->window2d.columns.stride * layer.input.feature->pixels->components;
  return lanes > hardware.config.atomicC && lanes % hardware.config.atomicC != 0;
}

} // namespace

bool suitsImageMode(const Layer &layer, const Hardware &hardware) {
  const Window2d &window2d = layer.as<Convolution>()->window2d;
  const ReceptiveField columns = window2d.columns.receptiveField(layer.input.columns.size);
  const int64_t paddingBytes =
      std::max(columns.padBefore, columns.padAfter) * layer.input.feature->pixels->bytes();
  return window2d.rows.dilation == 1 && window2d.columns.dilation == 1 &&
         layer.input.columns.begin == 0 && window2d.columns.pad >= 0 &&
         rowLanes(layer) <= limit::kImageKernelChannels && !hasMiscountedStep(layer, hardware) &&
         !jumpsAcrossEntries(layer, hardware) &&
         paddingBytes <= kMostPaddingAtoms * hardware.atomBytes();
}

int64_t mostImageBanks(int64_t sliceEntries, const Hardware &hardware) {
  const int64_t bankEntries = hardware.config.bankEntries;
  return std::max(kMostImageEntries / bankEntries, ceilDiv(sliceEntries, bankEntries));
}

void padKernelForImageMode(Layer &layer, const Hardware &hardware) {
  if (!hasMiscountedStep(layer, hardware))
    return;
  Convolution &conv = *layer.as<Convolution>();
  const int64_t padded = roundUp(rowLanes(layer), int64_t(hardware.config.atomicC)) /
                         layer.input.feature->pixels->components;
  const int64_t width = std::exchange(conv.window2d.columns.kernel, padded);
  std::vector<int64_t> taps(conv.window2d.rows.kernel * padded, Filter::kZeroTap);
  for (int64_t i = 0; i < conv.filter.tapCount(); ++i)
    taps[i / width * padded + i % width] = conv.filter.taps[i];
  conv.filter.taps = std::move(taps);
}

} // namespace dlac::nvdla::backend
