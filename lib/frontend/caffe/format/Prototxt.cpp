#include "frontend/caffe/format/Prototxt.h"

#include "frontend/caffe/format/OldestSyntax.h"
#include "frontend/common/FileKinds.h"
#include "support/Affixes.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <llvm/ADT/STLExtras.h>

namespace dlac::importer::caffe {
namespace {

namespace pb = google::protobuf;
using Locations = pb::TextFormat::ParseInfoTree;

constexpr int kMostNesting = 64;
constexpr size_t kMostTextBytes = size_t(1) << 30;

/// Fields that cannot change what a network computes: they concern training, a library's choice of
/// algorithm, NVCaffe's choice of precision, or files that a layer writes on the side.
constexpr StringRef kIdleFields[] = {"backward_math",
                                     "backward_type",
                                     "conv_algos_override",
                                     "cudnn_convolution_algo_seeker",
                                     "cudnn_math_override",
                                     "debug",
                                     "debug_info",
                                     "default_backward_math",
                                     "default_backward_type",
                                     "default_conv_algos_override",
                                     "default_cudnn_math_override",
                                     "default_forward_math",
                                     "default_forward_type",
                                     "diff",
                                     "double_diff",
                                     "eltwise_mem_sharing",
                                     "engine",
                                     "force_backward",
                                     "force_nd_im2col",
                                     "forward_math",
                                     "forward_type",
                                     "global_grad_scale",
                                     "global_grad_scale_adaptive",
                                     "loss_param",
                                     "loss_weight",
                                     "mem_param",
                                     "moving_average_fraction",
                                     "name",
                                     "propagate_down",
                                     "random_seed",
                                     "reduce_buckets",
                                     "save_file",
                                     "save_output_param",
                                     "stable_prod_grad",
                                     "visualize",
                                     "visualize_threshold",
                                     "weight_decay"};
/// Likewise all that net.proto lacks of these messages.
constexpr StringRef kIdleMessages[] = {"Filler", "Param"};

struct Remark {
  int line = 0, column = 0;
  std::string message;
};

class Remarks : public pb::io::ErrorCollector {
public:
  std::optional<Remark> error;
  /// Among them one for each unknown field.
  std::vector<Remark> warnings;

#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, int column, const std::string &message) override {
    error = error.value_or(Remark{line, column, message});
  }
  void AddWarning(int line, int column, const std::string &message) override {
    warnings.push_back({line, column, message});
  }
#else
  void RecordError(int line, int column, absl::string_view message) override {
    error = error.value_or(Remark{line, column, std::string(message)});
  }
  void RecordWarning(int line, int column, absl::string_view message) override {
    warnings.push_back({line, column, std::string(message)});
  }
#endif
};

/// Turns protobuf's lines and columns into offsets.
class TextPlaces {
public:
  explicit TextPlaces(StringRef source) {
    constexpr int kTabWidth = 8;
    int line = 0, column = 0;
    for (size_t offset = 0; offset < source.size(); ++offset) {
      column += source[offset] == '\t' ? kTabWidth - column % kTabWidth : 1;
      if (source[offset] == '\n') {
        ++line;
        column = 0;
      }
      if (source[offset] == '\n' || source[offset] == '\t')
        anchors_.push_back({{line, column}, offset + 1});
    }
  }

  size_t offsetOf(int line, int column) const {
    const Anchor &anchor = *std::prev(llvm::partition_point(
        anchors_, [&](const Anchor &next) { return next.first <= std::pair(line, column); }));
    return anchor.second + column - anchor.first.second;
  }

  /// One for each time that the field's name stands in the text.
  std::vector<Span> spansOf(const Locations &tree, const pb::FieldDescriptor &field) const {
    std::vector<Span> spans;
    while (field.is_repeated() || spans.empty()) {
      const auto range = tree.GetLocationRange(&field, field.is_repeated() ? spans.size() : -1);
      if (range.start.line < 0)
        break;
      spans.push_back({offsetOf(range.start.line, range.start.column),
                       offsetOf(range.end.line, range.end.column)});
    }
    return spans;
  }

private:
  using Anchor = std::pair<std::pair<int, int>, size_t>;
  /// The places behind each line end and tab.
  std::vector<Anchor> anchors_{{{0, 0}, 0}};
};

[[noreturn]] void refuseMalformed(StringRef source, const Remark &error) {
  if (source.contains('\0'))
    refuse("a prototxt is text, but this file holds binary data; it is damaged, or misnamed");
  const bool isAtEnd = error.line >= 0 && size_t(error.line) >= source.rtrim().count('\n');
  refuse("line ", error.line + 1, ", column ", error.column + 1, ": ",
         printable(StringRef(error.message).take_front(200).rtrim('.')),
         isAtEnd ? "; the prototxt seems truncated, so download or copy it again"
                 : "; the prototxt is malformed there");
}

std::vector<ParamSpec> paramsOf(Fields layer) {
  std::vector<ParamSpec> params;
  for (const Fields &param : layer.children("param"))
    params.push_back({param.word("name"), param.word("share_mode") == "PERMISSIVE",
                      param.number("lr_mult") == 0});
  return params;
}

std::vector<ParamSpec> paramsOfV1(Fields layer) {
  const std::vector<std::string> names = layer.words("param");
  const std::vector<std::string> modes = layer.words("blob_share_mode");
  const std::vector<double> rates = layer.numbers("blobs_lr");
  std::vector<ParamSpec> params;
  for (size_t index = 0; index < std::max(names.size(), rates.size()); ++index)
    params.push_back({index < names.size() ? names[index] : "",
                      index < modes.size() && modes[index] == "PERMISSIVE",
                      index < rates.size() && rates[index] == 0});
  return params;
}

/// The name in `Message type "Pooling" has no field named "x".`, unless that field is idle.
std::optional<StringRef> unknownFieldOf(const Remark &warning) {
  SmallVector<StringRef> parts;
  StringRef(warning.message).split(parts, '"');
  if (parts.size() < 4)
    return warning.message;
  if (llvm::is_contained(kIdleMessages, parts[1]) || llvm::is_contained(kIdleFields, parts[3]))
    return {};
  return parts[3];
}

void assignUnknownFields(ArrayRef<Remark> warnings, const TextPlaces &places, ArrayRef<Span> spans,
                         MutableArrayRef<Layer> layers) {
  for (const Remark &warning : warnings) {
    const std::optional<StringRef> name = unknownFieldOf(warning);
    if (!name)
      continue;
    const std::string field = text(quoted(*name), " on line ", warning.line + 1);
    const size_t offset = places.offsetOf(warning.line, warning.column);
    const Span *span = llvm::partition_point(spans, [&](Span next) { return next.end <= offset; });
    // Layers that stand in one list have one span.
    if (span == spans.end() || offset < span->begin || spans.size() != layers.size())
      refuse("dlac does not know the field ", field, ", which may change the result");
    layers[span - spans.begin()].unknownFields.push_back(field);
  }
}

std::string withoutSpelling(StringRef type) {
  std::string letters = type.lower();
  std::erase(letters, '_');
  return letters == "softmaxloss" ? "softmaxwithloss" : letters;
}

} // namespace

std::string Layer::describe() const {
  return text(type.empty() ? "layer" : printable(type), " ", quoted(name));
}

bool Layer::is(StringRef modernType) const {
  return withoutSpelling(type) == modernType.lower();
}

bool Layer::typeEndsWith(StringRef suffix) const {
  return endsWith(withoutSpelling(type), suffix.lower());
}

Prototxt parsePrototxt(std::string source) {
  refuseFailedDownload(source);
  if (source.size() > kMostTextBytes)
    refuse("the prototxt has ", source.size(), " bytes, past the limit of ", kMostTextBytes);
  // Protobuf ends a comment only at a line feed.
  if (source.find('\n') == std::string::npos)
    std::ranges::replace(source, '\r', '\n');
  const std::shared_ptr<pb::Message> message = newMessage("Net");
  Remarks remarks;
  Locations locations;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&remarks);
  parser.WriteLocationsTo(&locations);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMostNesting);
  if (!parser.ParseFromString(source, message.get()) || remarks.error)
    refuseMalformed(source, remarks.error.value_or(Remark()));

  Prototxt file{std::move(source), message};
  const bool isOld = file.net().has("layers");
  if (isOld && file.net().has("layer"))
    refuse("it has both 'layer' and 'layers', which Caffe refuses too; use one syntax");
  if (!isOld && !file.net().has("layer"))
    refuse(StringRef(file.source).contains("base_lr")
               ? "it describes a solver; give the prototxt of the network"
               : "the prototxt has no layers; it is truncated, or describes no network");

  const TextPlaces places(file.source);
  const auto fieldOfNet = [&](const char *name) -> const pb::FieldDescriptor & {
    return *message->GetDescriptor()->FindFieldByName(name);
  };
  const pb::FieldDescriptor &list = fieldOfNet(isOld ? "layers" : "layer");
  const pb::FieldDescriptor &inputParam = *list.message_type()->FindFieldByName("input_param");
  std::vector<pb::Message *> messages;
  for (int index = 0; index < message->GetReflection()->FieldSize(*message, &list); ++index) {
    pb::Message &stored =
        *message->GetReflection()->MutableRepeatedMessage(&*message, &list, index);
    const Fields fields(*messages.emplace_back(&stored));
    const std::string type =
        isOld && fields.has("layer") ? upgradeV0Layer(stored) : fields.word("type");
    Layer &layer = file.layers.emplace_back(
        Layer{fields.word("name"), type, fields.words("bottom"), fields.words("top"),
              isOld ? paramsOfV1(fields) : paramsOf(fields), fields});
    for (const Span span : places.spansOf(*locations.GetTreeForNested(&list, index), inputParam))
      layer.inputParam = span;
  }
  assignUnknownFields(remarks.warnings, places, places.spansOf(locations, list), file.layers);
  if (isOld)
    foldPaddingLayers(file.layers, messages);
  for (const char *name : {"input_shape", "input_dim"})
    llvm::append_range(file.inputShapes, places.spansOf(locations, fieldOfNet(name)));
  return file;
}

} // namespace dlac::importer::caffe
