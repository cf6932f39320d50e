#include "frontend/common/Wire.h"

#include <google/protobuf/message_lite.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/LEB128.h>

namespace dlac::importer {
namespace {

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
constexpr int kWireTypeBits = 3;
constexpr uint64_t kMaxFieldNumber = (1 << 29) - 1;

[[noreturn]] void refuseCorrupt() {
  refuse("the file is corrupt, or is of another format");
}

StringRef takeBytes(StringRef &rest, uint64_t count) {
  if (count > rest.size())
    refuse("the file is truncated or corrupt: a field needs ", count, " bytes, and ", rest.size(),
           " are left; download or copy it again");
  const StringRef taken = rest.take_front(count);
  rest = rest.drop_front(count);
  return taken;
}

uint64_t takeVarint(StringRef &rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = uint8_t(takeBytes(rest, 1)[0]);
    value |= uint64_t(byte & 0x7f) << shift;
    if (byte < 0x80)
      return value;
  }
  refuseCorrupt();
}

WireField takeField(StringRef &rest) {
  const StringRef start = rest;
  const uint64_t tag = takeVarint(rest);
  const uint64_t number = tag >> kWireTypeBits;
  if (number == 0 || number > kMaxFieldNumber)
    refuseCorrupt();
  WireField field{.number = int(number)};
  switch (tag - (number << kWireTypeBits)) {
  case kVarint:
    takeVarint(rest);
    break;
  case kFixed64:
    takeBytes(rest, 8);
    break;
  case kFixed32:
    takeBytes(rest, 4);
    break;
  case kDelimited:
    field.isDelimited = true;
    field.payload = takeBytes(rest, takeVarint(rest));
    break;
  default:
    refuseCorrupt();
  }
  field.whole = start.drop_back(rest.size());
  return field;
}

} // namespace

std::vector<WireField> splitFields(StringRef message) {
  std::vector<WireField> fields;
  while (!message.empty())
    fields.push_back(takeField(message));
  return fields;
}

std::vector<WireField> parseExcept(StringRef message, ArrayRef<int> numbers,
                                   google::protobuf::MessageLite &parsed) {
  std::vector<WireField> kept;
  std::string others;
  while (!message.empty()) {
    const WireField field = takeField(message);
    if (field.isDelimited && llvm::is_contained(numbers, field.number))
      kept.push_back(field);
    else
      others += field.whole;
  }
  if (!parsed.ParseFromString(others))
    refuseCorrupt();
  return kept;
}

StringRef findPayload(ArrayRef<WireField> fields, int number) {
  for (const WireField &field : llvm::reverse(fields))
    if (field.isDelimited && field.number == number)
      return field.payload;
  return {};
}

std::string delimitedHeader(int number, size_t payloadBytes) {
  std::string header;
  llvm::raw_string_ostream os(header);
  llvm::encodeULEB128(uint64_t(number) << kWireTypeBits | kDelimited, os);
  llvm::encodeULEB128(payloadBytes, os);
  return header;
}

} // namespace dlac::importer
