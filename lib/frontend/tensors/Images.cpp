// Lays a picture out as the input of a model.
#include "frontend/tensors/Picture.h"
#include "frontend/tensors/TensorFiles.h"
#include "support/system/Files.h"

#include <llvm/Support/Path.h>

#include <cmath>

namespace dlac {
namespace {

using namespace importer;

constexpr int64_t kAbsent = -1;
/// A matrix that is longer than this many times its height is more likely a batch of rows.
constexpr int64_t kMostAspectRatio = 4;
/// Pixels of 0..1 are never divided by this much, and those of 0..255 hardly by less.
constexpr double kLeastByteDeviation = 16;

bool isChannelCount(int64_t size) {
  return size == 1 || size == 3 || size == 4;
}

/// Where the pixels lie in an input.
class ImageLayout {
public:
  explicit ImageLayout(const ModelPort &port) : port_(port) {
    for (const DeclaredDim &dim : port.shape.value_or(std::vector<DeclaredDim>()))
      sizes_.push_back(dim.size);
    const auto rank = int64_t(sizes_.size());
    if (rank == 1 || rank == 2)
      return;
    if (rank == 3 || rank == 4) {
      const bool channelsFirst = isChannelCount(sizes_[rank - 3]);
      channelAxis_ = channelsFirst ? rank - 3 : rank - 1;
      heightAxis_ = channelsFirst ? rank - 2 : rank - 3;
      if (isChannelCount(sizes_[channelAxis_]))
        return;
    }
    refuseInput("which is not an image with 1, 3 or 4 channels");
  }

  /// Fixes the open sizes, and answers the size to which the picture is to be resized.
  PictureSize fit(PictureSize own) {
    const PictureSize size = isFlat(own) ? fitFlat(own) : fitPlane(own);
    for (int64_t &open : sizes_)
      open = open < 0 ? 1 : open;
    return size;
  }

  const Ints &sizes() const { return sizes_; }
  int channels() const { return channelAxis_ == kAbsent ? 1 : int(sizes_[channelAxis_]); }
  int64_t channelStride() const {
    return channelAxis_ == kAbsent ? 1 : rowMajorStrides(sizes_)[channelAxis_];
  }
  int64_t pixelStride() const { return channelAxis_ > heightAxis_ ? channels() : 1; }

private:
  [[noreturn]] void refuseInput(StringRef reason) const {
    refuse("the input ", quoted(port_.name), " is ", port_, ", ", reason,
           "; give an .npy or .pb file");
  }

  /// Whether one axis holds all the pixels, as in [784], [batch, 784] and [1, 784, 1].
  bool isFlat(PictureSize own) const {
    if (sizes_.size() == 1)
      return true;
    const int64_t height = sizes_[heightAxis_], width = sizes_[heightAxis_ + 1];
    if (sizes_.size() == 2 && height < 0)
      return width > 1 && width != own.width;
    return channels() == 1 && (height == 1) != (width == 1);
  }

  PictureSize fitFlat(PictureSize own) {
    int64_t &count = sizes_.size() == 1 || sizes_[heightAxis_ + 1] == 1 ? sizes_[heightAxis_]
                                                                        : sizes_[heightAxis_ + 1];
    if (count < 0 || count == own.width * own.height) {
      count = own.width * own.height;
      return own;
    }
    const auto side = int64_t(std::llround(std::sqrt(double(count))));
    if (side * side != count)
      refuseInput(text("which is flat, and ", count, " is neither the pixels of this picture of ",
                       own, " nor a square, so it does not tell a width or an order of colours"));
    return {side, side};
  }

  PictureSize fitPlane(PictureSize own) {
    int64_t &height = sizes_[heightAxis_], &width = sizes_[heightAxis_ + 1];
    if (sizes_.size() == 2 && height > 0 && width / kMostAspectRatio > height &&
        own != PictureSize{width, height})
      refuseInput(text("which may be a batch of flat rows, and the picture of ", own,
                       " does not have its size"));
    height = height < 0 ? own.height : height;
    width = width < 0 ? own.width : width;
    return {width, height};
  }

  const ModelPort &port_;
  /// An open size is negative.
  Ints sizes_;
  int64_t channelAxis_ = kAbsent;
  /// The width's axis is the next.
  int64_t heightAxis_ = 0;
};

std::vector<double> perChannel(ArrayRef<double> values, double fallback, int channels,
                               StringRef option) {
  if (values.size() <= 1)
    return std::vector<double>(channels, values.empty() ? fallback : values[0]);
  if (int(values.size()) != channels)
    refuse(option, " has ", values.size(), " values for ", channels, " channels");
  return values;
}

void checkNormalization(const ImageNormalization &normalization) {
  if (llvm::is_contained(normalization.deviation, 0))
    refuse("--std must not be 0");
  if (llvm::any_of(normalization.mean, [](double mean) { return mean > 1; }) ||
      llvm::any_of(normalization.deviation, [](double std) { return std >= kLeastByteDeviation; }))
    refuse("--mean and --std look made for pixels of 0..255, but pixels are scaled to 0..1 first; "
           "divide them by 255");
}

/// What white becomes in an integer input: the file's own number, or a byte's.
double whiteLevel(const ModelPort &port, ElementType element, int fileBits) {
  if (elementBits(element) == 8)
    return 255;
  if (fileBits > elementBits(element) - int(isSignedInteger(element)))
    refuse("the input ", quoted(port.name), " is ", port, ", which cannot hold pixels of ",
           fileBits, " bits; give an .npy file");
  return (1 << fileBits) - 1;
}

/// From 0 to 1. Grey is the luma of ITU-R 601.
double level(const std::array<uint16_t, 4> &pixel, int64_t channel, int channels) {
  return (channels == 1 ? (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2]) / 1000.0
                        : pixel[channel]) /
         Picture::kFullScale;
}

Tensor toInput(StringRef file, bool isTga, const ModelPort &port,
               const ImageNormalization &normalization) {
  const ElementType element = port.element.value_or(ElementType::F32);
  // A quantised input's range is that of the pixels, whatever real numbers they stand for.
  const bool isShifted = element == ElementType::I8 && port.quantization;
  if (element != ElementType::U8 && !isShifted && elementBits(element) < 16)
    refuse("the input ", quoted(port.name), " is ", port, ", which cannot hold pixels");
  ImageLayout layout(port);
  const int channels = layout.channels();
  const std::vector<double> mean = perChannel(normalization.mean, 0, channels, "--mean");
  const std::vector<double> deviation = perChannel(normalization.deviation, 1, channels, "--std");
  const Picture picture =
      decodePicture(file, isTga, channels == 4, [&](PictureSize own) { return layout.fit(own); });

  const TensorType type{element, toShape(layout.sizes())};
  checkLimits(type);
  Tensor tensor(type);
  const double white = isFloat(element) ? 1 : whiteLevel(port, element, picture.bits);
  const int64_t channelStride = layout.channelStride(), pixelStride = layout.pixelStride();
  for (int64_t i = 0; i < tensor.elementCount(); ++i) {
    const int64_t channel = i / channelStride % channels;
    const double x =
        level(picture.pixels[i / pixelStride % picture.pixels.size()], channel, channels);
    tensor.setNumber(i, isFloat(element) ? (x - mean[channel]) / deviation[channel]
                                         : std::round(x * white) - (isShifted ? 128 : 0));
  }
  return tensor;
}

} // namespace

bool isImageFile(StringRef path) {
  static constexpr StringRef kExtensions[] = {".png", ".jpg",  ".jpeg", ".jpe", ".jfif",
                                              ".tif", ".tiff", ".webp", ".bmp", ".gif",
                                              ".pbm", ".pgm",  ".ppm",  ".pnm", ".tga"};
  return llvm::is_contained(kExtensions, llvm::sys::path::extension(path).lower());
}

Tensor readImage(StringRef path, const ModelPort &port, const ImageNormalization &normalization) {
  checkNormalization(normalization);
  const MappedFile file = mapFile(path);
  const bool isTga = llvm::sys::path::extension(path).equals_insensitive(".tga");
  return withContext(path, [&] { return toInput(file.chars(), isTga, port, normalization); });
}

} // namespace dlac
