// The text that describes a network, in any of Caffe's three syntaxes.
#pragma once

#include "frontend/caffe/format/Fields.h"

namespace dlac::importer::caffe {

/// What a layer says of one of its learned blobs.
struct ParamSpec {
  /// Blobs of one name are shared. It may be empty.
  std::string name;
  /// Whether sharing needs only the same number of elements.
  bool isPermissive = false;
  /// Whether training leaves it as its filler made it.
  bool isFrozen = false;
};

/// A range of bytes in the text.
struct Span {
  size_t begin = 0, end = 0;
};

struct Layer {
  std::string name;
  /// As the file spells it: InnerProduct, INNER_PRODUCT or innerproduct.
  std::string type;
  std::vector<std::string> bottoms, tops;
  std::vector<ParamSpec> params;
  /// A Layer or a LayerV1 of net.proto.
  Fields fields;
  /// Each field that net.proto lacks and that may matter, as "'name' on line 12".
  std::vector<std::string> unknownFields = {};
  /// Where `input_param` stands, if the layer has it.
  std::optional<Span> inputParam = {};

  /// For messages: Convolution 'conv1'.
  std::string describe() const;
  /// Whether it has that type of today's syntax, however it is spelled.
  bool is(StringRef modernType) const;
  bool typeEndsWith(StringRef suffix) const;
};

struct Prototxt {
  std::string source;
  std::shared_ptr<const google::protobuf::Message> message;
  std::vector<Layer> layers;
  /// Where the net's own `input_shape` and `input_dim` fields stand.
  std::vector<Span> inputShapes;

  Fields net() const { return Fields(*message); }
};

/// Refuses text that is malformed, is cut short or has no layers.
Prototxt parsePrototxt(std::string source);

} // namespace dlac::importer::caffe
