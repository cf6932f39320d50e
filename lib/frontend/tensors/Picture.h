// A decoded picture. Only Picture.cpp sees GraphicsMagick.
#pragma once

#include "support/Error.h"

#include <llvm/ADT/STLExtras.h>

#include <array>
#include <vector>

namespace dlac::importer {

constexpr int64_t kMaxPixels = int64_t(1) << 28;

struct PictureSize {
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const PictureSize &) const = default;
};

/// Prints as 400x300.
llvm::raw_ostream &operator<<(llvm::raw_ostream &os, PictureSize size);

struct Picture {
  static constexpr double kFullScale = 65535;

  /// Of a sample in the file.
  int bits = 8;
  /// Red, green, blue and alpha on a scale of 16 bits, row by row.
  std::vector<std::array<uint16_t, 4>> pixels;
};

/// The file's first frame, turned upright and resized bilinearly to what `chooseSize` answers for
/// its upright size. Without `keepsAlpha` it is opaque. The contents tell the format; `isTga` names
/// the one that has no signature. Refuses a file that is damaged or cut short.
Picture decodePicture(StringRef file, bool isTga, bool keepsAlpha,
                      llvm::function_ref<PictureSize(PictureSize)> chooseSize);

} // namespace dlac::importer
