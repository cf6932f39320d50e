// Finds the cheapest way to run one convolution through the convolution buffer (CBUF).
#pragma once

#include "targets/nvdla/Settings.h"
#include "targets/nvdla/schedule/Tiling.h"

namespace dlac::nvdla::backend {

/// Whether the descriptor can express this kernel size and dilation.
bool hasLegalTaps(const WindowAxis &windowAxis);
bool suitsWinograd(const WindowAxis &windowAxis);

/// In direct mode, or in image mode if the input is an image. Nothing if no tiling makes it fit.
std::optional<ConvPlan> planConvolution(const Layer &layer, const Settings &settings);
/// Nothing if Winograd mode does not apply, or if its whole blocks would not fit the output.
std::optional<ConvPlan> planWinograd(const Layer &layer, const Settings &settings);

} // namespace dlac::nvdla::backend
