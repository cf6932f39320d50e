// The names of the format's codes.
#include "loadable/Loadable.h"

namespace dlac::nvdla {

#define DEFINE_NAMES(Enum, ...)                                                                    \
  const char *name(Enum code) {                                                                    \
    static constexpr const char *names[] = {__VA_ARGS__};                                          \
    return size_t(code) < std::size(names) ? names[size_t(code)] : "?";                            \
  }

DEFINE_NAMES(Engine, "bdma", "conv", "sdp", "pdp", "cdp", "rubik")
DEFINE_NAMES(Precision, "int8", "int16", "fp16")
DEFINE_NAMES(PixelFormat, "R8", "R10", "R12", "R16", "R16_I", "R16_F", "A16B16G16R16",
             "X16B16G16R16", "A16B16G16R16_F", "A16Y16U16V16", "V16U16Y16A16", "A16Y16U16V16_F",
             "A8B8G8R8", "A8R8G8B8", "B8G8R8A8", "R8G8B8A8", "X8B8G8R8", "X8R8G8B8", "B8G8R8X8",
             "R8G8B8X8", "A2B10G10R10", "A2R10G10B10", "B10G10R10A2", "R10G10B10A2", "A2Y10U10V10",
             "V10U10Y10A2", "A8Y8U8V8", "V8U8Y8A8", "Y8_U8V8", "Y8_V8U8", "Y10_U10V10",
             "Y10_V10U10", "Y12_U12V12", "Y12_V12U12", "Y16_U16V16", "Y16_V16U16", "feature",
             "feature_x8")
DEFINE_NAMES(Location, "dram", "sram", "on_the_fly")
DEFINE_NAMES(ConvMode, "direct", "winograd")
DEFINE_NAMES(WeightFormat, "uncompressed", "compressed")
DEFINE_NAMES(PixelSign, "unsigned", "signed")
DEFINE_NAMES(AluOp, "max", "min", "sum", "equal")
DEFINE_NAMES(StageType, "none", "mul", "alu", "both")
DEFINE_NAMES(OperandMode, "per_layer", "per_channel", "per_element")
DEFINE_NAMES(Activation, "none", "relu", "lut", "prelu")
DEFINE_NAMES(PoolMode, "average", "max", "min")
DEFINE_NAMES(RubikMode, "contract", "split", "merge")
DEFINE_NAMES(LutMethod, "exponential", "linear")
DEFINE_NAMES(LutChoice, "le", "lo")
DEFINE_NAMES(Event, "none", "completed", "programmed", "enabled", "weights_fetched", "data_fetched")
DEFINE_NAMES(EmuKind, "power", "softmax")
DEFINE_NAMES(EmuFormat, "int8", "int8_x8", "int16", "fp16")
DEFINE_NAMES(Processor, "none", "dla", "emu")
DEFINE_NAMES(BlobRole, "data", "network", "dependencies", "operations", "surfaces", "luts")
DEFINE_NAMES(MemoryDomain, "dram", "sram")
DEFINE_NAMES(TensorOrder, "unknown", "nchw", "nhwc")
DEFINE_NAMES(TensorType, "unknown", "fp32", "fp16", "int16", "int8")
DEFINE_NAMES(TensorCategory, "image", "weight", "feature", "planar", "bias")

#undef DEFINE_NAMES

} // namespace dlac::nvdla
