// A message of net.proto, read by the names of its fields.
#pragma once

#include "ir/Type.h"

#include <memory>
#include <vector>

namespace google::protobuf {
class Message;
} // namespace google::protobuf

namespace dlac::importer::caffe {

/// A view, which the message must outlive. A field that is not set has its default.
class Fields {
public:
  explicit Fields(const google::protobuf::Message &message) : message_(&message) {}

  bool has(StringRef name) const;
  int64_t integer(StringRef name) const;
  double number(StringRef name) const;
  bool flag(StringRef name) const { return integer(name) != 0; }
  /// A string, or the name of an enum's value.
  std::string word(StringRef name) const;
  Fields child(StringRef name) const;

  Ints integers(StringRef name) const;
  std::vector<double> numbers(StringRef name) const;
  std::vector<std::string> words(StringRef name) const;
  std::vector<Fields> children(StringRef name) const;

  /// Each field that is set with its values, in an order and a form that never change.
  std::string canonicalText() const;

private:
  const google::protobuf::Message *message_;
};

/// An empty message of a type in net.proto.
std::unique_ptr<google::protobuf::Message> newMessage(StringRef type);

} // namespace dlac::importer::caffe
