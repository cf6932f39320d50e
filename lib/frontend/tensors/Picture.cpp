#include "frontend/tensors/Picture.h"

#include "frontend/common/FileKinds.h"

#include <llvm/Support/Endian.h>

#include <dlfcn.h>
#include <future>

#include <magick/api.h>

namespace dlac::importer {
namespace {

static_assert(QuantumDepth == 16, "GraphicsMagick must be built with 16 bits for each sample");

/// GraphicsMagick decodes these itself. For some others it would run programs or open files.
constexpr StringRef kPictureFormats[] = {"PNG", "JPEG", "TIFF", "WEBP", "BMP",
                                         "GIF", "PBM",  "PGM",  "PPM"};

/// What libjpeg warns of in whole pictures from webcams and phones.
constexpr StringRef kHarmlessWarnings[] = {"extraneous bytes", "Invalid SOS parameters",
                                           "JFIF revision"};

/// It is loaded for the first picture, since that takes longer than compiling a small model.
void *findFunction(const char *name) {
  static void *const library = [] {
    void *loaded = dlopen(DLAC_GRAPHICSMAGICK, RTLD_NOW | RTLD_LOCAL);
    if (!loaded)
      refuse("pictures are read by GraphicsMagick, which must be installed: ", dlerror());
    return loaded;
  }();
  return dlsym(library, name);
}

#define MAGICK(function) reinterpret_cast<decltype(&(function))>(findFunction(#function))

void initialize() {
  ExceptionInfo ignored{.signature = MagickSignature};
  MAGICK(InitializeMagickEx)(nullptr, MAGICK_OPT_NO_SIGNAL_HANDER, &ignored);
  MAGICK(SetMagickResourceLimit)(PixelsResource, kMaxPixels);
  MAGICK(SetMagickResourceLimit)(DiskResource, 0);
}

struct Problem : ExceptionInfo {
  Problem() { MAGICK(GetExceptionInfo)(this); }
  ~Problem() { MAGICK(DestroyExceptionInfo)(this); }
  Problem(const Problem &) = delete;
  Problem &operator=(const Problem &) = delete;
};

using ImagePointer = std::unique_ptr<Image, void (*)(Image *)>;

/// Of a JPEG that ends early there is only a warning, and the rest of the picture is grey.
void refuseIfSerious(const ExceptionInfo &problem) {
  const StringRef reason = problem.reason ? problem.reason : "";
  if (problem.severity == ResourceLimitError)
    refuse("the picture is too large: the limit is ", kMaxPixels, " pixels (", reason, ")");
  const bool isHarmless =
      llvm::any_of(kHarmlessWarnings, [&](StringRef words) { return reason.contains(words); });
  if (problem.severity >= ErrorException ||
      (problem.severity == CorruptImageWarning && !isHarmless))
    refuse("the picture is truncated or damaged (", reason, "); copy or save it again");
}

ImagePointer checked(Image *result, const Problem &problem) {
  ImagePointer image(result, MAGICK(DestroyImageList));
  refuseIfSerious(problem);
  if (!image)
    refuse("the picture is truncated or damaged; copy or save it again");
  refuseIfSerious(image->exception);
  return image;
}

std::string findFormat(StringRef file, bool isTga) {
  refuseFailedDownload(file);
  char format[MaxTextExtent] = "";
  Problem ignored;
  MAGICK(GetMagickFileFormat)(file.bytes_begin(), file.size(), format, sizeof format, &ignored);
  // Its first chunk has a flag for animation, which GraphicsMagick would report as damage.
  if (file.substr(8, 8) == "WEBPVP8X" && file.size() > 20 && (file[20] & 2) != 0)
    refuse("an animated WebP cannot be read; save one frame as a still picture");
  if (llvm::is_contained(kPictureFormats, format))
    return format;
  // checkSamples() could not tell floats and signed numbers in its wider directory.
  if (StringRef(format) == "BIGTIFF")
    refuse("a BigTIFF cannot be read; save it as an ordinary TIFF");
  if (!isTga)
    refuse("not a PNG, JPEG, TIFF, WebP, BMP, GIF, PNM or TGA picture; convert it to one");
  return "TGA";
}

/// Whether an end marker follows the start of the scans. Segments before them may hold a thumbnail.
bool hasJpegEnd(StringRef file) {
  for (StringRef rest = file.substr(2); (rest = rest.substr(rest.find('\xff'))).size() >= 4;) {
    const uint8_t marker = rest[1];
    if (marker == 0xda)
      return rest.contains("\xff\xd9");
    const bool isStray = marker == 0 || marker == 0xff;
    rest = rest.substr(isStray ? 1 : 2 + llvm::support::endian::read16be(rest.data() + 2));
  }
  return false;
}

ImagePointer readFirstFrame(StringRef file, StringRef format) {
  const std::unique_ptr<ImageInfo, void (*)(ImageInfo *)> info(MAGICK(CloneImageInfo)(nullptr),
                                                               MAGICK(DestroyImageInfo));
  // The prefix fixes the decoder. The file's own name, in which GraphicsMagick would find
  // commands and frame numbers, never reaches it.
  llvm::copy(text(format, ":", '\0'), info->filename);
  info->subrange = 1;
  Problem problem;
  return checked(MAGICK(BlobToImage)(info.get(), file.data(), file.size(), &problem), problem);
}

/// The first number of an EXIF tag, or 0.
int exifNumber(const Image &image, const char *key) {
  const ImageAttribute *attribute = MAGICK(GetImageAttribute)(&image, key);
  return attribute && attribute->value ? int(std::strtol(attribute->value, nullptr, 10)) : 0;
}

/// EXIF is a TIFF directory, which GraphicsMagick reads only after the header that JPEG gives it.
void setExif(Image &image, StringRef directory) {
  const StringRef header("Exif\0\0", 6);
  directory.consume_front(header);
  const std::string profile = text(header, directory);
  MAGICK(SetImageProfile)(&image, "EXIF", StringRef(profile).bytes_begin(), profile.size());
}

/// GraphicsMagick would clip floats to 0..1, and shift signed numbers.
void checkSamples(Image &image, StringRef file, StringRef format) {
  constexpr const char *kSampleFormat = "EXIF:#0153";
  if (format == "TIFF")
    setExif(image, file);
  if (image.depth > QuantumDepth || (format == "TIFF" && exifNumber(image, kSampleFormat) > 1))
    refuse("the picture holds floats, signed numbers or more than 16 bits, which have no scale "
           "from black to white; give them as an .npy file");
}

/// GraphicsMagick passes over this chunk.
StringRef findPngExif(StringRef file) {
  constexpr size_t kSignatureBytes = 8, kFrameBytes = 12;
  for (StringRef rest = file.substr(kSignatureBytes); rest.size() >= kFrameBytes;) {
    const size_t length = llvm::support::endian::read32be(rest.data());
    if (rest.substr(4, 4) == "eXIf")
      return rest.substr(8, length);
    rest = rest.substr(kFrameBytes + length);
  }
  return {};
}

OrientationType findOrientation(Image &image, StringRef file, StringRef format) {
  size_t length = 0;
  const unsigned char *profile = MAGICK(GetImageProfile)(&image, "EXIF", &length);
  const StringRef exif = profile ? StringRef(reinterpret_cast<const char *>(profile), length)
                         : format == "PNG" ? findPngExif(file)
                                           : "";
  if (image.orientation != UndefinedOrientation || exif.empty())
    return image.orientation;
  setExif(image, exif);
  const int tag = exifNumber(image, "EXIF:Orientation");
  return tag >= TopLeftOrientation && tag <= LeftBottomOrientation ? OrientationType(tag)
                                                                   : UndefinedOrientation;
}

Picture copyPixels(const Image &image, int bits) {
  Picture picture{bits};
  picture.pixels.reserve(image.columns * image.rows);
  for (long y = 0; y < long(image.rows); ++y) {
    Problem problem;
    const PixelPacket *row = MAGICK(AcquireImagePixels)(&image, 0, y, image.columns, 1, &problem);
    if (!row)
      throw std::bad_alloc();
    for (const PixelPacket &pixel : ArrayRef<PixelPacket>(row, image.columns))
      picture.pixels.push_back({pixel.red, pixel.green, pixel.blue,
                                uint16_t(image.matte ? MaxRGB - pixel.opacity : MaxRGB)});
  }
  return picture;
}

Picture decode(StringRef file, bool isTga, bool keepsAlpha,
               llvm::function_ref<PictureSize(PictureSize)> chooseSize) {
  static std::once_flag once;
  std::call_once(once, initialize);
  const std::string format = findFormat(file, isTga);
  // Only the first warning is reported, so a harmless one could hide that of a cut.
  if (format == "JPEG" && !hasJpegEnd(file))
    refuse("the picture is truncated: the JPEG has no end; copy or save it again");
  ImagePointer image = readFirstFrame(file, format);
  const OrientationType orientation = findOrientation(*image, file, format);
  checkSamples(*image, file, format);
  const int bits = std::max<int>(int(image->depth), 8);
  if (!IsRGBColorspace(image->colorspace) &&
      !MAGICK(TransformColorspace)(image.get(), RGBColorspace))
    refuse("the picture's colours cannot be turned into RGB; save it as RGB");
  image->matte = image->matte && keepsAlpha;

  Problem problem;
  if (orientation > TopLeftOrientation)
    image = checked(MAGICK(AutoOrientImage)(image.get(), orientation, &problem), problem);
  const PictureSize own{int64_t(image->columns), int64_t(image->rows)}, size = chooseSize(own);
  if (size.width == 0 || size.height == 0 || size.width > kMaxPixels / size.height)
    refuse("an image of ", size, " is outside 1..", kMaxPixels, " pixels");
  // A triangle filter is the bilinear resizing that training pipelines use.
  if (size != own)
    image = checked(
        MAGICK(ResizeImage)(image.get(), size.width, size.height, TriangleFilter, 1, &problem),
        problem);
  return copyPixels(*image, bits);
}

} // namespace

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, PictureSize size) {
  return os << size.width << "x" << size.height;
}

Picture decodePicture(StringRef file, bool isTga, bool keepsAlpha,
                      llvm::function_ref<PictureSize(PictureSize)> chooseSize) {
  // GraphicsMagick changes its thread's OpenMP settings, and a host such as Python must keep its.
  return std::async(std::launch::async, decode, file, isTga, keepsAlpha, chooseSize).get();
}

} // namespace dlac::importer
