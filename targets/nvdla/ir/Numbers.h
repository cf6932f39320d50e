// Real numbers as the hardware stores them.
#pragma once

#include "ir/Graph.h"
#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {

using Bytes = std::vector<uint8_t>;

/// Rounded to the nearest, and saturated as the hardware's own results are.
uint16_t saturatedHalf(float value);
/// As fp16, little-endian. The values are within its range.
void appendHalves(ArrayRef<float> values, Bytes &bytes);
/// Rounded to the nearest. The values are within its range.
void appendInt8s(ArrayRef<float> values, Bytes &bytes);

/// Where a lane of a pixel lies, in bytes from the start of the feature that owns the memory.
class Addressing {
public:
  Addressing(const Network &network, Feature &feature);

  int64_t operator()(int64_t lane, int64_t pixel) const;

private:
  Box box_;
  int64_t atomLanes_, elementBytes_, pixelBytes_, lineBytes_, startBytes_ = 0;
};

/// The memory of a feature that owns it, given the view's elements in row-major order. What the
/// view leaves out is 0.
Bytes packElements(const Network &network, const View &view, ArrayRef<float> elements);
/// The view's elements, from the memory of the feature that owns them.
void unpackElements(const Network &network, const View &view, ArrayRef<uint8_t> memory,
                    MutableArrayRef<float> elements);

/// A weight or a factor is stored as an fp16 number times a power of two that is one too.
constexpr double kLargestFactor = 0x1p29;

/// Whether it is 0 or a normal fp16 number.
bool holdsWithAllDigits(double magnitude);

/// If the operand is a constant, it is finite and its magnitude is at most `most`.
std::string rangeViolation(const Value *operand, StringRef what, double most);

/// Multiplies by a factor that may be outside fp16's range, with all its digits if the SDP can.
SdpSteps scaleInFp16(double factor, const Hardware &hardware);

/// The integers with which numbers can be stored exactly, with no factor common to them all.
struct IntegerRange {
  double scale = 1;
  int64_t least = 0, most = 0;

  int64_t magnitude() const { return std::max(-least, most); }
  /// As they are, or negated.
  bool fitsInt8() const { return magnitude() <= -INT8_MIN && most - least <= UINT8_MAX; }
};

/// For numbers that are integers times `quantScale`. With 0 they are plain floats, such as a mask,
/// and get a scale only if one rounds none of them. Nothing if all are 0, or an integer would pass
/// 255.
std::optional<IntegerRange> integerRangeOf(ArrayRef<float> numbers, float quantScale);

/// With no zero point, and exact if the constant's numbers allow it. Masks such as -65504 saturate.
QuantParams quantParamsOfConstant(const Feature &constant);

/// In int8, whatever type the graph stores it in.
QuantParams quantParamsOf(const Quantization &quantization);

} // namespace dlac::nvdla::backend
