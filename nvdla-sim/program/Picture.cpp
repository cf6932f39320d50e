#include "nvdla-sim/program/Picture.h"

#include "support/Affixes.h"
#include "support/system/Files.h"

#include <llvm/ADT/ScopeExit.h>

#include <csetjmp>
#include <cstdio>

#include <jpeglib.h>

namespace dlac::nvdla::sim {
namespace {

void requireSize(const Picture &picture, int64_t width, int64_t height) {
  if (width != picture.width || height != picture.height)
    refuse("the image is ", width, "x", height, " but the input is ", picture.width, "x",
           picture.height, "; resize it first");
}

void readPgm(StringRef rest, Picture &picture) {
  auto number = [&] {
    for (rest = rest.ltrim(); startsWith(rest, "#");)
      rest = rest.split('\n').second.ltrim();
    uint32_t value = 0;
    if (rest.consumeInteger(10, value) || rest.empty())
      refuse("the PGM's header is damaged");
    return value;
  };
  const uint32_t width = number(), height = number(), largest = number();
  requireSize(picture, width, height);
  if (largest > 255)
    refuse("the PGM has 16-bit samples; convert it to 8 bits");
  const StringRef samples = rest.substr(1, size_t(width) * height);
  if (samples.size() < size_t(width) * height)
    refuse("the PGM is truncated");
  picture.channels = 1;
  picture.samples.assign(samples.begin(), samples.end());
}

struct JpegErrors : jpeg_error_mgr {
  std::jmp_buf escape;
};

void readJpeg(ArrayRef<uint8_t> bytes, Picture &picture) {
  jpeg_decompress_struct jpeg{};
  JpegErrors errors;
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = [](j_common_ptr info) {
    std::longjmp(static_cast<JpegErrors *>(info->err)->escape, 1);
  };
  // libjpeg only warns of a truncated file, and fills the rest with grey.
  errors.emit_message = [](j_common_ptr info, int level) {
    if (level < 0)
      info->err->error_exit(info);
  };
  const auto cleanUp = llvm::make_scope_exit([&] { jpeg_destroy_decompress(&jpeg); });
  if (setjmp(errors.escape)) {
    char message[JMSG_LENGTH_MAX];
    errors.format_message(reinterpret_cast<j_common_ptr>(&jpeg), message);
    refuse("the JPEG is damaged: ", StringRef(message));
  }
  jpeg_create_decompress(&jpeg);
  jpeg_mem_src(&jpeg, bytes.data(), bytes.size());
  jpeg_read_header(&jpeg, TRUE);
  requireSize(picture, jpeg.image_width, jpeg.image_height);
  if (jpeg.num_components > maxPictureChannels)
    refuse("the JPEG has ", jpeg.num_components, " components; convert it to grey or RGB");
  jpeg_start_decompress(&jpeg);
  picture.channels = jpeg.output_components;
  const size_t rowBytes = size_t(picture.width) * picture.channels;
  picture.samples.resize(rowBytes * picture.height);
  while (jpeg.output_scanline < jpeg.output_height) {
    JSAMPROW row = &picture.samples[jpeg.output_scanline * rowBytes];
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
}

} // namespace

Picture readPicture(StringRef path, int32_t width, int32_t height) {
  const MappedFile file = mapFile(path);
  Picture picture{width, height};
  withContext(path, [&] {
    if (startsWith(file.chars(), "P5"))
      readPgm(file.chars().drop_front(2), picture);
    else if (startsWith(file.chars(), "\xff\xd8"))
      readJpeg(file.bytes, picture);
    else
      refuse("neither a binary PGM nor a JPEG; `dlac run` reads more kinds of image");
  });
  return picture;
}

} // namespace dlac::nvdla::sim
