#include "frontend/caffe/format/OldestSyntax.h"

#include <google/protobuf/text_format.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSwitch.h>

namespace dlac::importer::caffe {
namespace {

namespace pb = google::protobuf;

StringRef settingsOfV0(StringRef type) {
  return llvm::StringSwitch<StringRef>(type)
      .Cases("conv", "padding", "im2col", "convolution_param")
      .Case("innerproduct", "inner_product_param")
      .Case("pool", "pooling_param")
      .Case("lrn", "lrn_param")
      .Case("dropout", "dropout_param")
      .Case("concat", "concat_param")
      .Default("transform_param");
}

StringRef newerName(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Case("biasterm", "bias_term")
      .Case("kernelsize", "kernel_size")
      .Case("cropsize", "crop_size")
      .Case("meanfile", "mean_file")
      .Default(name);
}

/// The others differ from today's only in their spelling.
StringRef newerType(StringRef type) {
  return llvm::StringSwitch<StringRef>(type)
      .Case("conv", "Convolution")
      .Case("pool", "Pooling")
      .Case("images", "ImageData")
      .Default(type);
}

} // namespace

std::string upgradeV0Layer(pb::Message &layer) {
  const pb::Message &old =
      layer.GetReflection()->GetMessage(layer, layer.GetDescriptor()->FindFieldByName("layer"));
  const std::string type = Fields(old).word("type");
  const pb::FieldDescriptor &settings =
      *layer.GetDescriptor()->FindFieldByName(settingsOfV0(type).str());
  std::vector<const pb::FieldDescriptor *> fields;
  old.GetReflection()->ListFields(old, &fields);
  for (const pb::FieldDescriptor *field : fields) {
    const std::string name(field->name());
    // Fillers and learning rates are not needed, since the weights must be stored.
    if (name == "type" || field->message_type() || field->is_repeated())
      continue;
    std::string value;
    pb::TextFormat::PrintFieldValueToString(old, field, -1, &value);
    const std::string setting = text(newerName(name), ": ", value);
    if (name == "name")
      pb::TextFormat::MergeFromString(setting, &layer);
    else if (settings.message_type()->FindFieldByName(newerName(name).str()))
      pb::TextFormat::MergeFromString(text(settingsOfV0(type), " {", setting, "}"), &layer);
    else
      refuse("layer ", quoted(Fields(old).word("name")), ": the type ", quoted(type),
             " has no field ", quoted(name));
  }
  return newerType(type).str();
}

void foldPaddingLayers(std::vector<Layer> &layers, ArrayRef<pb::Message *> messages) {
  llvm::StringMap<const Layer *> paddings;
  for (size_t index = 0; index < layers.size(); ++index) {
    Layer &layer = layers[index];
    for (std::string &bottom : layer.bottoms) {
      const Layer *padding = paddings.lookup(bottom);
      if (!padding)
        continue;
      if (padding->bottoms.size() != 1 || !(layer.is("Convolution") || layer.is("Pooling")))
        refuse(padding->describe(), ": it needs one bottom, and only conv and pool may read it");
      const Ints pad = padding->fields.child("convolution_param").integers("pad");
      const StringRef settings = settingsOfV0(layer.is("Pooling") ? "pool" : "conv");
      pb::TextFormat::MergeFromString(text(settings, " {pad: [", joined(pad), "]}"),
                                      messages[index]);
      llvm::append_range(layer.unknownFields, padding->unknownFields);
      bottom = padding->bottoms.front();
    }
    for (const std::string &top : layer.tops)
      paddings[top] = layer.type == "padding" ? &layer : nullptr;
  }
  std::erase_if(layers, [](const Layer &layer) { return layer.type == "padding"; });
}

} // namespace dlac::importer::caffe
