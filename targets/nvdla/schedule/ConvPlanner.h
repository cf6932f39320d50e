// Finds the cheapest way to run one convolution through the convolution buffer (CBUF).
#pragma once

#include "targets/nvdla/schedule/overlap/Handover.h"

namespace dlac::nvdla::backend {

/// Whether the descriptor can express this kernel size and dilation.
bool hasLegalTaps(const WindowAxis &windowAxis);
bool suitsWinograd(const WindowAxis &windowAxis);
/// Whether it may be worth a try, once its rows need no padding.
bool mayStackRows(const Layer &layer, const Settings &settings);

/// In direct mode, with stacked rows if that is faster, or in image mode if the input is an image.
/// Nothing if no tiling makes it fit.
std::optional<ConvPlan> planConvolution(const Layer &layer, const Settings &settings);
/// Nothing if Winograd mode does not apply, or if its whole blocks would not fit the output.
std::optional<ConvPlan> planWinograd(const Layer &layer, const Settings &settings);

struct BankSplit {
  int64_t data = 0, weights = 0;

  bool operator==(const BankSplit &) const = default;
  bool operator<(const BankSplit &other) const {
    return std::pair(data, weights) < std::pair(other.data, other.weights);
  }
};

/// A plan, with what it offers to the layers before and after.
struct ConvVariant {
  ConvPlan plan;
  /// Its cycles with the burden of its tiles.
  int64_t price = 0;
  ConvEnd first, last;
};

/// The layer's own plan, and then others with its mode and kernels, for these banks and with other
/// tiles.
std::vector<ConvVariant> variantsOf(const Layer &layer, const Settings &settings,
                                    ArrayRef<BankSplit> splits);

} // namespace dlac::nvdla::backend
