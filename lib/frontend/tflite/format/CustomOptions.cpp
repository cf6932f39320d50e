#include "frontend/tflite/format/CustomOptions.h"

#include <flatbuffers/flexbuffers.h>

namespace dlac::importer::tflite {

std::map<std::string, ForeignNode::Attribute> customAttributes(StringRef options) {
  // The copy is aligned, and ends in a 0 for a key that has none.
  std::vector<uint8_t> bytes(options.bytes_begin(), options.bytes_end()), visited;
  const size_t size = bytes.size();
  bytes.push_back(0);
  std::map<std::string, ForeignNode::Attribute> attributes;
  if (size >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flexbuffers::VerifyBuffer(bytes.data(), size, &visited))
    return attributes;
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes.data(), size).AsMap();
  for (size_t i = 0; i < std::min(map.size(), map.Keys().size()); ++i) {
    const flexbuffers::Reference value = map.Values()[i];
    const std::string key = map.Keys()[i].AsKey();
    if (value.IsIntOrUint() || value.IsBool())
      attributes[key] = value.AsInt64();
    else if (value.IsFloat())
      attributes[key] = value.AsDouble();
    else if (value.IsString())
      attributes[key] = value.AsString().str();
  }
  return attributes;
}

} // namespace dlac::importer::tflite
