#include "nvdla-sim/traces/DataFiles.h"

#include "nvdla-sim/traces/Lines.h"

namespace dlac::nvdla::sim {

static void addBytes(MemoryImage &image, uint64_t offset, ArrayRef<StringRef> words,
                     unsigned radix) {
  std::vector<MemoryImage::Piece> &pieces = image.pieces;
  if (pieces.empty() || pieces.back().offset + pieces.back().bytes.size() != offset)
    pieces.push_back({offset});
  for (StringRef word : words)
    pieces.back().bytes.push_back(parseNumber(word, 8, radix));
  image.endOffset = std::max(image.endOffset, offset + words.size());
}

MemoryImage parseCfgData(StringRef name, StringRef contents) {
  MemoryImage image;
  forEachLine(name, contents, "#", [&](StringRef line, size_t) {
    SmallVector<StringRef, 3> fields;
    line.ltrim("{ \t").rtrim("}, \t").split(fields, ',', -1, false);
    if (fields.empty())
      return;
    // The testbench goes by position, and NVIDIA's files spell the keys in several ways.
    if (fields.size() != 3 || !fields[0].contains_insensitive("offset"))
      refuse("expected {offset:0x20, size:2, payload:0x01 0x02}, not ", excerpt(line));
    auto field = [&](int index) { return fields[index].split(':').second.trim(); };
    const SmallVector<StringRef, 32> payload = wordsOf(field(2));
    if (parseNumber(field(1), 32, 10) != payload.size() || payload.empty())
      refuse("the size is ", field(1), ", but the payload has ", payload.size(), " bytes");
    addBytes(image, parseNumber(field(0), 32, 10), payload, 10);
  });
  if (image.pieces.empty())
    refuse(name, ": it holds no bytes");
  return image;
}

MemoryImage parseTxnData(StringRef name, StringRef contents) {
  constexpr size_t lineBytes = 32;
  MemoryImage image;
  forEachLine(name, contents, "#", [&](StringRef line, size_t) {
    if (!line.startswith_insensitive("0x"))
      return;
    const SmallVector<StringRef, 32> words = wordsOf(line);
    if (words.size() != lineBytes)
      refuse("a line of data must have ", lineBytes, " bytes, not ", words.size());
    addBytes(image, image.endOffset, words, 0);
  });
  return image;
}

std::shared_ptr<const MemoryImage> DataFiles::operator[](StringRef name) {
  std::shared_ptr<const MemoryImage> &image = images_[name];
  if (!image)
    image = std::make_shared<const MemoryImage>(parse_(printable(name), read_(name)));
  return image;
}

} // namespace dlac::nvdla::sim
