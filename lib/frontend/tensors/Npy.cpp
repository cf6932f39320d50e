#include "frontend/common/FileKinds.h"
#include "frontend/tensors/Numpy.h"
#include "support/Math.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Endian.h>

#include <numeric>

namespace dlac::importer {
namespace {

using enum ElementType;

constexpr llvm::StringLiteral kMagic = "\x93NUMPY";
constexpr int64_t kHeaderAlignment = 64;

constexpr std::pair<StringRef, ElementType> kTypes[] = {
    {"f4", F32}, {"f8", F64}, {"f2", F16}, {"i8", I64}, {"i4", I32}, {"i2", I16},
    {"i1", I8},  {"u8", U64}, {"u4", U32}, {"u2", U16}, {"u1", U8},  {"b1", Bool}};

/// Takes the magic, the version and the header's dictionary off the bytes, and returns the last.
StringRef takeHeader(StringRef &bytes) {
  if (bytes.take_front(kMagic.size()) != kMagic) {
    refuseFailedDownload(bytes);
    refuse("not a NumPy array; the name of a TensorProto file must end in .pb");
  }
  const size_t lengthOffset = kMagic.size() + 2;
  const bool isVersion1 = bytes.substr(kMagic.size(), 1) == "\1";
  const size_t start = lengthOffset + (isVersion1 ? 2 : 4);
  size_t length = 0;
  if (bytes.size() >= start)
    length = isVersion1 ? llvm::support::endian::read16le(bytes.data() + lengthOffset)
                        : llvm::support::endian::read32le(bytes.data() + lengthOffset);
  if (bytes.size() < start + length)
    refuse("the .npy file is truncated");
  const StringRef header = bytes.substr(start, length);
  bytes = bytes.drop_front(start + length);
  return header;
}

/// The header from the value of `key` on.
StringRef valueOf(StringRef header, StringRef key) {
  const size_t position = header.find(key);
  if (position == StringRef::npos)
    refuse("the .npy header is corrupt: it has no '", key, "'");
  return header.substr(position).split(':').second.ltrim();
}

ElementType parseElement(StringRef descriptor) {
  for (const auto &[code, element] : kTypes)
    if (code == descriptor.substr(1))
      return element;
  refuse("the NumPy type ", quoted(descriptor), " is not supported; save an array of numbers");
}

Ints parseSizes(StringRef tuple) {
  SmallVector<StringRef> words;
  tuple.substr(1).split(')').first.split(words, ',');
  Ints sizes;
  for (const StringRef word : words)
    if (!word.trim().empty() && word.trim().rtrim('L').getAsInteger(10, sizes.emplace_back()))
      refuse("the .npy header is corrupt: ", quoted(word), " is not a size");
  return sizes;
}

Tensor swapBytes(const Tensor &bigEndian) {
  Tensor swapped = bigEndian.clone();
  const int64_t width = elementBytes(swapped.element());
  const MutableArrayRef<uint8_t> bytes = swapped.mutableBytes();
  for (uint8_t *element = bytes.begin(); element != bytes.end(); element += width)
    std::reverse(element, element + width);
  return swapped;
}

Tensor reverseAxes(const Tensor &tensor) {
  Ints permutation(tensor.rank());
  std::iota(permutation.rbegin(), permutation.rend(), 0);
  return tensor.transposed(permutation);
}

} // namespace

Tensor readNpy(StringRef bytes,
               llvm::function_ref<Tensor(const TensorType &, StringRef)> readElements) {
  const StringRef header = takeHeader(bytes);
  const StringRef descriptor =
      valueOf(header, "descr").substr(1).take_until([](char c) { return c == '\'' || c == '"'; });
  const bool isColumnMajor = valueOf(header, "fortran_order").take_front(4) == "True";
  Ints sizes = parseSizes(valueOf(header, "shape"));
  if (isColumnMajor)
    std::reverse(sizes.begin(), sizes.end());
  const TensorType type{parseElement(descriptor), toShape(sizes)};
  checkLimits(type);
  if (int64_t(bytes.size()) < type.mostBytes())
    refuse("the .npy file is truncated: it has ", bytes.size(), " bytes for ", type);
  Tensor tensor = readElements(type, bytes);
  if (descriptor[0] == '>')
    tensor = swapBytes(tensor);
  return isColumnMajor ? reverseAxes(tensor) : tensor;
}

} // namespace dlac::importer

std::string dlac::encodeNpy(const Tensor &tensor) {
  using namespace importer;
  const auto *type =
      llvm::find_if(kTypes, [&](const auto &entry) { return entry.second == tensor.element(); });
  if (type == std::end(kTypes))
    refuse("NumPy has no type for ", tensor.element(), "; write a .pb file");
  std::string header = text("{'descr': '", elementBytes(tensor.element()) == 1 ? "|" : "<",
                            type->first, "', 'fortran_order': False, 'shape': (",
                            joined(tensor.sizes()), tensor.rank() == 1 ? "," : "", "), }");
  const auto prefixBytes = int64_t(kMagic.size() + 4);
  const int64_t length =
      roundUp(prefixBytes + int64_t(header.size()) + 1, kHeaderAlignment) - prefixBytes;
  header.resize(length - 1, ' ');
  return text(kMagic, '\1', '\0', char(length & 0xff), char(length >> 8), header, "\n") +
         llvm::toStringRef(tensor.bytes()).str();
}
