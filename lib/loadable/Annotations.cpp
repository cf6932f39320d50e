#include "loadable/Annotations.h"

#include "support/Json.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace dlac::nvdla {

namespace json = llvm::json;

static constexpr StringRef blobName = "dlac-annotations";
static constexpr int64_t formatVersion = 1;
/// Only with scaled ports, which a reader of the first version would take for plain ones.
static constexpr int64_t scaledPortsVersion = 2;

static bool fromJSON(const json::Value &value, Annotations::Quantization &entry, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("tensor", entry.tensor) && object.map("scale", entry.scale) &&
         object.map("zero_point", entry.zeroPoint);
}

static bool fromJSON(const json::Value &value, Annotations::ScaledPort &entry, json::Path path) {
  json::ObjectMapper object(value, path);
  PortScale &scale = entry.scale;
  if (!object || !object.map("tensor", entry.tensor) || !object.map("stride", scale.stride) ||
      !object.map("scales", scale.scales) || !object.map("offsets", scale.offsets))
    return false;
  if (scale.stride > 0 && scale.scales.size() == scale.offsets.size() &&
      !llvm::is_contained(scale.scales, 0))
    return true;
  path.report("expected a positive stride, no scale of 0, and an offset for each scale");
  return false;
}

static bool fromJSON(const json::Value &value, Annotations::ModelPort &port, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("type", port.type) && object.map("sizes", port.sizes) &&
         object.map("outer", port.outer) && object.map("channels", port.channels) &&
         object.map("saturates", port.saturates) && object.map("takes_pixels", port.takesPixels);
}

void Annotations::requireLayoutOf(const HardwareConfig &hardware,
                                  llvm::function_ref<bool()> convolves) const {
  std::vector<int64_t> builtFor = dataLayout;
  // A name says less: a file can bear that of a built-in configuration.
  bool isBuiltIn = false;
  for (const HardwareConfig &known : builtInConfigs())
    if (known.name == config) {
      if (builtFor.empty() && hardware.name != config)
        builtFor = known.dataLayout();
      isBuiltIn = builtFor == known.dataLayout();
    }
  if (builtFor.empty() || builtFor == hardware.dataLayout() ||
      (builtFor.front() == hardware.atomBytes && !convolves()))
    return;
  if (isBuiltIn)
    refuse("the loadable was built for ", config, ", not ", hardware.name, "; pass --config ",
           config, ", or compile the model again");
  refuse("the loadable was built for ", quoted(config),
         ", whose atom, atomic C, atomic K and buffer entry were ", joined(builtFor),
         ", and those of ", hardware.name, " are ", joined(hardware.dataLayout()),
         "; give --config the file as it was, or compile the model again");
}

PortScale Annotations::scaleOf(int64_t tensor) const {
  const auto entry = llvm::find_if(scaledPorts, [&](auto &port) { return port.tensor == tensor; });
  return entry == scaledPorts.end() ? PortScale() : entry->scale;
}

const Annotations::Quantization *Annotations::quantizationOf(ArrayRef<TensorDescriptor> tensors,
                                                             size_t tensor) const {
  // An entry has the name as JSON can hold it.
  const std::string &name = tensors[tensor].name;
  const bool isPlain = llvm::all_of(name, llvm::isPrint);
  auto matches = [&](StringRef other) {
    return isPlain ? other == name : jsonString(other) == jsonString(name);
  };
  std::vector<size_t> namesakes;
  for (size_t i = 0; i < tensors.size(); ++i)
    if (matches(tensors[i].name))
      namesakes.push_back(i);
  if (namesakes.size() > 1)
    std::erase_if(namesakes, [&](size_t i) {
      return tensors[i].type == TensorType::Fp16 || scaleOf(int64_t(i)) ||
             (i < modelPorts.size() && modelPorts[i].takesPixels);
    });
  if (!llvm::is_contained(namesakes, tensor))
    return nullptr;
  auto earlier = llvm::find(namesakes, tensor) - namesakes.begin();
  for (const Quantization &entry : quantization)
    if (matches(entry.tensor) && earlier-- == 0)
      return &entry;
  return nullptr;
}

StringRef Annotations::operationName(size_t task, size_t operation) const {
  if (task >= operationNames.size() || operation >= operationNames[task].size())
    return {};
  return operationNames[task][operation];
}

std::string Annotations::operationSuffix(size_t task, size_t operation) const {
  // Every message about the operation repeats it.
  constexpr size_t mostBytes = 1024;
  const StringRef name = operationName(task, operation);
  if (name.empty())
    return "";
  return text(" (", printable(name.take_front(mostBytes), ""), name.size() > mostBytes ? "..." : "",
              ")");
}

void annotate(Loadable &loadable, const Annotations &annotations) {
  json::Array quantization, operationNames;
  for (const Annotations::Quantization &entry : annotations.quantization)
    quantization.push_back(json::Object{{"tensor", jsonString(entry.tensor)},
                                        {"scale", entry.scale},
                                        {"zero_point", entry.zeroPoint}});
  for (const std::vector<std::string> &names : annotations.operationNames)
    operationNames.push_back(json::Array(llvm::map_range(names, jsonString)));
  json::Object object{
      {"version", annotations.scaledPorts.empty() ? formatVersion : scaledPortsVersion},
      {"config", jsonString(annotations.config)},
      {"quantization", std::move(quantization)},
      {"operation_names", std::move(operationNames)}};
  json::Array scaledPorts;
  for (const auto &[tensor, scale] : annotations.scaledPorts)
    scaledPorts.push_back(json::Object{{"tensor", tensor},
                                       {"stride", scale.stride},
                                       {"scales", scale.scales},
                                       {"offsets", scale.offsets}});
  if (!scaledPorts.empty())
    object["scaled_ports"] = std::move(scaledPorts);
  json::Array modelPorts;
  for (const Annotations::ModelPort &port : annotations.modelPorts)
    modelPorts.push_back(json::Object{{"type", port.type},
                                      {"sizes", port.sizes},
                                      {"outer", port.outer},
                                      {"channels", port.channels},
                                      {"saturates", port.saturates},
                                      {"takes_pixels", port.takesPixels}});
  object["data_layout"] = annotations.dataLayout;
  object["model_ports"] = std::move(modelPorts);
  const std::string contents = text(json::Value(std::move(object)));
  loadable.blobs.push_back(
      {blobName.str(), std::vector<uint8_t>(contents.begin(), contents.end())});
}

Annotations readAnnotations(const Loadable &loadable) {
  const auto blobs = llvm::reverse(loadable.blobs);
  const auto blob = llvm::find_if(blobs, [](const Blob &b) { return b.name == blobName; });
  if (blob == blobs.end())
    return {};
  return withContext(text("blob ", quoted(blobName)), [&] {
    const ArrayRef<uint8_t> bytes = blob->data.view();
    const json::Value value =
        parseJson({reinterpret_cast<const char *>(bytes.data()), bytes.size()});
    json::Path::Root root;
    json::ObjectMapper object(value, root);
    int64_t version = 0;
    if (object && object.map("version", version) && version > scaledPortsVersion)
      refuse("version ", version, " needs a later dlac");
    Annotations result;
    if (version < formatVersion || !object.map("config", result.config) ||
        !object.mapOptional("scaled_ports", result.scaledPorts) ||
        !object.mapOptional("data_layout", result.dataLayout) ||
        !object.mapOptional("model_ports", result.modelPorts) ||
        !object.map("quantization", result.quantization) ||
        !object.map("operation_names", result.operationNames))
      refuse(llvm::toString(root.getError()));
    return result;
  });
}

} // namespace dlac::nvdla
