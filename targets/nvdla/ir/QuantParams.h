// The real numbers that an int8 feature's bytes stand for.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace dlac::nvdla::backend {

/// real = scale * (stored - zeroPoint)
struct QuantParams {
  enum class Source {
    Unknown,
    /// The worst case of a sum of many terms, which is far too wide to store anything on.
    LooseBound,
    /// A calibration table, or the parameters of its neighbours.
    Range,
    /// The model rounds to it, so the rounding may be neither skipped nor moved.
    Model,
  };

  double scale = 1;
  int32_t zeroPoint = 0;
  Source source = Source::Unknown;

  explicit operator bool() const { return source != Source::Unknown; }
  bool isSameAs(const QuantParams &other) const {
    return scale == other.scale && zeroPoint == other.zeroPoint;
  }

  double real(int64_t stored) const { return scale * double(stored - zeroPoint); }
  double least() const { return real(INT8_MIN); }
  double most() const { return real(INT8_MAX); }
  double magnitude() const { return std::max(-least(), most()); }
  /// As ONNX's QuantizeLinear does it, in f32. NaN gives the least.
  int8_t stored(double value) const {
    const float steps = std::rint(float(value) / float(scale)) + float(zeroPoint);
    return int8_t(std::fmin(std::fmax(steps, float(INT8_MIN)), float(INT8_MAX)));
  }

  static QuantParams symmetric(double magnitude) {
    return {magnitude > 0 ? magnitude / INT8_MAX : 1, 0, Source::Range};
  }
};

} // namespace dlac::nvdla::backend
