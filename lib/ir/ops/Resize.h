#pragma once

#include "ir/Op.h"

namespace dlac {

enum class ResizeMode { Nearest, Linear, Cubic };
enum class ResizeCoordinates {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  AlignCorners,
  Asymmetric,
  TfHalfPixelForNn,
  TfCropAndResize,
  /// As AlignCorners, with the size that the scale gives before it is rounded down.
  AlignScaledCorners,
};
enum class NearestRounding { PreferFloor, PreferCeil, Floor, Ceil };

ArrayRef<StringRef> spellings(ResizeMode);
ArrayRef<StringRef> spellings(ResizeCoordinates);
ArrayRef<StringRef> spellings(NearestRounding);

/// ONNX's Resize: (x, roi?: f32[2 * rank], computedScales?: f32[count]). The roi is for
/// TfCropAndResize alone.
struct ResizeOp {
  static constexpr char kName[] = "resize";
  Shape shape;
  /// One for each axis, or none if each scale is the result's size over the operand's.
  std::vector<double> scales;
  ResizeMode mode = ResizeMode::Nearest;
  ResizeCoordinates coordinates = ResizeCoordinates::HalfPixel;
  NearestRounding rounding = NearestRounding::PreferFloor;
  double cubicCoefficient = -0.75;
  bool excludeOutside = false;
  bool antialias = false;
  double extrapolationValue = 0;
  /// The axes whose scales are those of the last operand.
  Ints computedAxes;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

} // namespace dlac
