// Takes protobuf messages apart without copying. Protobuf's own parser copies every bytes field
// and stops at 2 GB, so the fields that lead to weights are split off before it sees the rest.
#pragma once

#include "support/Error.h"

#include <vector>

namespace google::protobuf {
class MessageLite;
} // namespace google::protobuf

namespace dlac::importer {

struct WireField {
  int number = 0;
  /// With its tag and length.
  StringRef whole;
  /// Whether it is a message, a string or a packed list, which `payload` then holds.
  bool isDelimited = false;
  StringRef payload;
};

/// Refuses a message that is cut short or malformed.
std::vector<WireField> splitFields(StringRef message);

/// Parses all but the delimited fields that have these numbers, and returns those.
std::vector<WireField> parseExcept(StringRef message, ArrayRef<int> numbers,
                                   google::protobuf::MessageLite &parsed);

/// The payload of the last delimited field that has this number, or nothing.
StringRef findPayload(ArrayRef<WireField> fields, int number);

/// The tag and length that go before a payload.
std::string delimitedHeader(int number, size_t payloadBytes);

} // namespace dlac::importer
