#include "frontend/caffe/format/Fields.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <bit>

namespace dlac::importer::caffe {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

constexpr StringRef kSchemaDigits =
#include "CaffeSchema.inc"
    ;

void inheritFields(pb::FileDescriptorProto &file, StringRef heirName, StringRef sourceName) {
  const auto find = [&](StringRef name) -> pb::DescriptorProto & {
    return *llvm::find_if(*file.mutable_message_type(),
                          [&](const pb::DescriptorProto &type) { return type.name() == name; });
  };
  pb::DescriptorProto &heir = find(heirName);
  for (const pb::FieldDescriptorProto &field : find(sourceName).field())
    if (llvm::none_of(heir.field(), [&](const auto &own) { return own.name() == field.name(); }))
      *heir.add_field() = field;
}

/// Generated classes would register themselves with the process's protobuf library, which aborts
/// if a second copy of dlac does the same.
struct Schema {
  Schema() {
    pb::FileDescriptorSet files;
    files.ParseFromString(llvm::fromHex(kSchemaDigits));
    pb::FileDescriptorProto &file = *files.mutable_file(0);
    inheritFields(file, "LayerV1", "Layer");
    pool.BuildFile(file);
  }

  pb::DescriptorPool pool;
  pb::DynamicMessageFactory factory;
};

const Field &fieldOf(const pb::Message &message, StringRef name) {
  const Field *field = message.GetDescriptor()->FindFieldByName(name.str());
  assert(field && "net.proto lacks the field");
  return *field;
}

int countOf(const pb::Message &message, const Field &field) {
  const pb::Reflection &access = *message.GetReflection();
  return field.is_repeated() ? access.FieldSize(message, &field) : access.HasField(message, &field);
}

#define DLAC_FIELD_VALUE(Type)                                                                     \
  (field.is_repeated() ? message.GetReflection()->GetRepeated##Type(message, &field, index)        \
                       : message.GetReflection()->Get##Type(message, &field))

int64_t integerAt(const pb::Message &message, const Field &field, int index = 0) {
  switch (field.cpp_type()) {
  case Field::CPPTYPE_BOOL:
    return DLAC_FIELD_VALUE(Bool);
  case Field::CPPTYPE_INT32:
    return DLAC_FIELD_VALUE(Int32);
  case Field::CPPTYPE_UINT32:
    return DLAC_FIELD_VALUE(UInt32);
  default:
    return DLAC_FIELD_VALUE(Int64);
  }
}

double numberAt(const pb::Message &message, const Field &field, int index = 0) {
  if (field.cpp_type() == Field::CPPTYPE_FLOAT)
    return DLAC_FIELD_VALUE(Float);
  return field.cpp_type() == Field::CPPTYPE_DOUBLE ? DLAC_FIELD_VALUE(Double)
                                                   : double(integerAt(message, field, index));
}

std::string wordAt(const pb::Message &message, const Field &field, int index = 0) {
  return field.enum_type() ? std::string(DLAC_FIELD_VALUE(Enum)->name()) : DLAC_FIELD_VALUE(String);
}

Fields childAt(const pb::Message &message, const Field &field, int index = 0) {
  return Fields(DLAC_FIELD_VALUE(Message));
}

#undef DLAC_FIELD_VALUE

template <class List, class Read>
List listOf(const pb::Message &message, StringRef name, Read read) {
  const Field &field = fieldOf(message, name);
  List list;
  for (int index = 0, count = countOf(message, field); index < count; ++index)
    list.push_back(read(message, field, index));
  return list;
}

std::string canonicalValue(const pb::Message &message, const Field &field, int index) {
  if (field.message_type())
    return text("{", childAt(message, field, index).canonicalText(), "}");
  if (field.enum_type() || field.cpp_type() == Field::CPPTYPE_STRING)
    return wordAt(message, field, index);
  return text(std::bit_cast<uint64_t>(numberAt(message, field, index)));
}

} // namespace

bool Fields::has(StringRef name) const {
  return countOf(*message_, fieldOf(*message_, name)) > 0;
}

int64_t Fields::integer(StringRef name) const {
  return integerAt(*message_, fieldOf(*message_, name));
}

double Fields::number(StringRef name) const {
  return numberAt(*message_, fieldOf(*message_, name));
}

std::string Fields::word(StringRef name) const {
  return wordAt(*message_, fieldOf(*message_, name));
}

Fields Fields::child(StringRef name) const {
  return childAt(*message_, fieldOf(*message_, name));
}

Ints Fields::integers(StringRef name) const {
  return listOf<Ints>(*message_, name, integerAt);
}

std::vector<double> Fields::numbers(StringRef name) const {
  return listOf<std::vector<double>>(*message_, name, numberAt);
}

std::vector<std::string> Fields::words(StringRef name) const {
  return listOf<std::vector<std::string>>(*message_, name, wordAt);
}

std::vector<Fields> Fields::children(StringRef name) const {
  return listOf<std::vector<Fields>>(*message_, name, childAt);
}

std::string Fields::canonicalText() const {
  std::vector<const Field *> fields;
  message_->GetReflection()->ListFields(*message_, &fields);
  std::vector<std::string> lines;
  for (const Field *field : fields) {
    const std::string name(field->name());
    lines.push_back(
        text(name, ":", joined(listOf<std::vector<std::string>>(*message_, name, canonicalValue))));
  }
  llvm::sort(lines);
  return joined(lines, ";");
}

std::unique_ptr<pb::Message> newMessage(StringRef type) {
  static Schema schema;
  const pb::Descriptor *descriptor = schema.pool.FindMessageTypeByName(type.str());
  assert(descriptor && "net.proto lacks the message");
  return std::unique_ptr<pb::Message>(schema.factory.GetPrototype(descriptor)->New());
}

} // namespace dlac::importer::caffe
