#include "tests/fuzz/Mutations.h"

#include <google/protobuf/unknown_field_set.h>
#include <llvm/ADT/StringExtras.h>

#include <bit>
#include <cmath>
#include <cstring>

namespace dlac {
namespace {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

/// Mostly a small one, else one beside a power of two.
int64_t awkwardInteger(std::mt19937 &random) {
  if (random() % 3 != 0)
    return int64_t(random() % 12) - 3;
  constexpr int kPowers[] = {4, 5, 6, 8, 13, 16, 31, 32, 62, 63};
  const uint64_t number = (uint64_t(1) << kPowers[random() % std::size(kPowers)]) - random() % 2;
  return int64_t(random() % 4 == 0 ? -number : number);
}

float awkwardFloat(std::mt19937 &random) {
  constexpr float kEdges[] = {NAN, INFINITY, -INFINITY, 1e38F, 1e-44F, 1e-8F, 0.5F, -0.0F};
  return random() % 2 ? kEdges[random() % std::size(kEdges)] : float(awkwardInteger(random));
}

template <class Number>
void overwriteOne(std::string &bytes, Number number, std::mt19937 &random) {
  if (const size_t count = bytes.size() / sizeof number; count > 0)
    std::memcpy(&bytes[random() % count * sizeof number], &number, sizeof number);
}

bool isMessage(const UnknownField &field) {
  return field.type() == UnknownField::TYPE_LENGTH_DELIMITED && !field.length_delimited().empty() &&
         UnknownFieldSet().ParseFromString(std::string(field.length_delimited()));
}

void change(UnknownField &field, std::mt19937 &random) {
  if (field.type() == UnknownField::TYPE_VARINT) {
    field.set_varint(awkwardInteger(random));
  } else if (field.type() == UnknownField::TYPE_FIXED32) {
    field.set_fixed32(std::bit_cast<uint32_t>(awkwardFloat(random)));
  } else if (field.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
    std::string bytes(field.length_delimited());
    if (isMessage(field))
      bytes = withOtherField(bytes, random);
    else if (random() % 2)
      overwriteOne(bytes, awkwardInteger(random), random);
    else
      overwriteOne(bytes, awkwardFloat(random), random);
    field.set_length_delimited(bytes);
  }
}

/// Names are passed over more often than not, since a wrong one only gets the file refused.
int chooseField(const UnknownFieldSet &fields, std::mt19937 &random) {
  std::vector<int> weights;
  for (int index = 0; index < fields.field_count(); ++index) {
    const UnknownField &field = fields.field(index);
    const bool isBytes = field.type() == UnknownField::TYPE_LENGTH_DELIMITED;
    weights.push_back(isMessage(field) ? 8 + int(field.length_delimited().size()) / 4
                      : isBytes && field.length_delimited().size() % 4 != 0 ? 1
                                                                            : 6);
  }
  return std::discrete_distribution<>(weights.begin(), weights.end())(random);
}

} // namespace

std::string withOtherNumber(std::string text, std::mt19937 &random) {
  constexpr char kDigits[] = "0123456789";
  const size_t start = text.find_first_of(kDigits, random() % (text.size() + 1));
  if (start != std::string::npos)
    text.replace(start, text.find_first_not_of(kDigits, start) - start,
                 std::to_string(awkwardInteger(random)));
  return text;
}

std::string withOtherWord(std::string bytes, std::mt19937 &random) {
  if (random() % 4 == 0)
    overwriteOne(bytes, awkwardFloat(random), random);
  else
    overwriteOne(bytes, int32_t(awkwardInteger(random)), random);
  return bytes;
}

std::string withOtherLine(std::string text, std::mt19937 &random) {
  auto lineStart = [&] { return text.rfind('\n', random() % (text.size() + 1)) + 1; };
  const size_t start = lineStart(), end = std::min(text.find('\n', start), text.size());
  const std::string line = text.substr(start, end + 1 - start);
  const size_t number = line.rfind("0x");
  if (const auto lot = random() % 8; lot < 3 || number == std::string::npos) {
    if (lot != 0)
      text.erase(start, line.size());
    if (lot != 1)
      text.insert(lineStart(), line);
    return text;
  }
  char *after = nullptr;
  const uint32_t old = std::strtoul(&line[number], &after, 16);
  const uint32_t value = random() % 4 == 0 ? awkwardInteger(random) : old ^ 1U << random() % 32;
  return text.replace(start + number, after - &line[number], "0x" + llvm::utohexstr(value));
}

std::string withOtherField(const std::string &message, std::mt19937 &random) {
  UnknownFieldSet fields;
  if (!fields.ParseFromString(message) || fields.empty())
    return message;
  const int index = chooseField(fields, random);
  if (const auto lot = random() % 32; lot == 0) {
    fields.DeleteSubrange(index, 1);
  } else if (lot == 1) {
    UnknownFieldSet copy;
    copy.AddField(fields.field(index));
    fields.MergeFrom(copy);
  } else {
    change(*fields.mutable_field(index), random);
  }
  std::string changed;
  return fields.SerializeToString(&changed) ? changed : message;
}

} // namespace dlac
