#include "quant/Table.h"
#include "support/Affixes.h"
#include "support/Json.h"
#include "support/system/Files.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

#include <bit>
#include <cmath>

namespace dlac::quant {
namespace {

namespace json = llvm::json;

double checkedNumber(const json::Value *value, StringRef what) {
  if (!value || value->getAsString())
    refuse(what, " must be a number such as 0.5, without quotes");
  const auto number = value->getAsNumber();
  if (!number || !(std::abs(*number) <= kLargestMagnitude))
    refuse(what, " must be a number of magnitude at most ", kLargestMagnitude);
  return *number;
}

/// NVIDIA's tools give the scale of integers from -127 to 127.
Range rangeOfScale(double scale) {
  if (!(scale >= 0 && scale <= kLargestMagnitude))
    refuse("the scale is ", scale, ", outside 0..", kLargestMagnitude);
  return {-127 * scale, 127 * scale};
}

const json::Object &objectOf(const json::Value *value, StringRef what) {
  if (!value || !value->getAsObject())
    refuse(what, " must be a JSON object");
  return *value->getAsObject();
}

/// A scale wins, as in NVIDIA's compiler: its tables have "min": 0 and "max": 0 beside it.
Range parseRange(const json::Object &entry) {
  if (const json::Value *scale = entry.get("scale")) {
    if (entry.get("offset") && checkedNumber(entry.get("offset"), "\"offset\"") != 0)
      refuse("\"offset\" must be 0 beside \"scale\"; give \"min\" and \"max\" instead");
    return rangeOfScale(checkedNumber(scale, "\"scale\""));
  }
  const Range range{checkedNumber(entry.get("min"), "\"min\""),
                    checkedNumber(entry.get("max"), "\"max\"")};
  if (range.least > range.most)
    refuse("\"min\" is ", range.least, ", which is above \"max\", ", range.most);
  return range;
}

std::vector<float> parseList(const json::Object &entry, StringRef key) {
  const json::Array *list = entry.getArray(key);
  if (!list)
    refuse("\"", key, "\" must be a list of numbers");
  std::vector<float> numbers;
  for (const json::Value &item : *list)
    numbers.push_back(float(checkedNumber(&item, key)));
  return numbers;
}

bool parseFlag(const json::Object &entry, StringRef key) {
  if (entry.get(key) && !entry.getBoolean(key))
    refuse("\"", key, "\" must be true or false, without quotes");
  return entry.get(key) && *entry.getBoolean(key);
}

AxisExtremes parseAxis(const json::Object &entry) {
  if (!entry.getInteger("axis"))
    refuse("\"axis\" must be a whole number, without quotes");
  AxisExtremes along{*entry.getInteger("axis"), parseList(entry, "min"), parseList(entry, "max")};
  if (!std::ranges::equal(along.least, along.most, std::less_equal()))
    refuse("\"min\" and \"max\" of axis ", along.axis, " differ in length, or cross");
  return along;
}

Measurement parseMeasurement(const json::Object &entry) {
  Measurement measured{parseRange(entry), std::abs(checkedNumber(entry.get("rms"), "\"rms\"")),
                       parseFlag(entry, "nan"), parseFlag(entry, "infinity"),
                       parseFlag(entry, "needs_fp32")};
  if (entry.get("axes") && !entry.getArray("axes"))
    refuse("\"axes\" must be a list");
  if (const json::Array *axes = entry.getArray("axes"))
    for (const json::Value &item : *axes)
      measured.axes.push_back(parseAxis(objectOf(&item, "an item of \"axes\"")));
  return measured;
}

ChannelSpread parseSpread(const json::Object &entry) {
  ChannelSpread spread{parseList(entry, "min"), parseList(entry, "max"),
                       parseList(entry, "deviations")};
  if (!std::ranges::equal(spread.least, spread.most, std::less_equal()))
    refuse(R"("min" and "max" of its channels differ in length, or cross)");
  if (spread.deviations.size() != spread.least.size() ||
      llvm::any_of(spread.deviations, [](float deviation) { return deviation < 0; }))
    refuse(R"("deviations" must have a number from 0 up for each channel)");
  if (const json::Value *neighbours = entry.get("neighbours"))
    spread.neighbours = float(checkedNumber(neighbours, R"("neighbours")"));
  if (entry.get("loadings")) {
    const auto digits = entry.getString("loadings");
    std::string bytes;
    if (!digits || digits->size() != 2 * kComponents * spread.least.size() ||
        !llvm::tryGetFromHex(*digits, bytes))
      refuse(R"("loadings" must have )", 2 * kComponents, " hexadecimal digits for each channel");
    spread.loadings.assign(bytes.begin(), bytes.end());
  }
  return spread;
}

void parseChannels(const json::Object &entry, TensorStatistics &tensor) {
  if (entry.get("min"))
    tensor.spread = parseSpread(entry);
  else
    tensor.channelMagnitudes = parseList(entry, "magnitudes");
  for (const auto [least, most] : llvm::zip(tensor.spread.least, tensor.spread.most))
    tensor.channelMagnitudes.push_back(std::max(-least, most));
  tensor.channelMeans = parseList(entry, "means");
  if (tensor.channelMagnitudes.size() != tensor.channelMeans.size())
    refuse(entry.get("min") ? R"("min")" : R"("magnitudes")", R"( and "means" differ in length)");
}

TensorStatistics parseTensor(StringRef name, const json::Value &range, const json::Value *channels,
                             const json::Value *measured) {
  return withContext(text("tensor ", quoted(name)), [&] {
    TensorStatistics tensor{name.str(), parseRange(objectOf(&range, "its entry"))};
    if (channels)
      parseChannels(objectOf(channels, "its entry in \"channels\""), tensor);
    if (measured)
      tensor.measured = parseMeasurement(objectOf(measured, "its entry in \"measured\""));
    return tensor;
  });
}

std::vector<TensorStatistics> parseTensors(const json::Object &ranges,
                                           const json::Object *channels = nullptr,
                                           const json::Object *measured = nullptr) {
  // JSON objects have no order. This one makes the first refusal the same in every run.
  std::vector<StringRef> names;
  for (const auto &entry : ranges)
    names.push_back(entry.first);
  llvm::sort(names);
  std::vector<TensorStatistics> tensors;
  for (StringRef name : names)
    tensors.push_back(parseTensor(name, *ranges.get(name), channels ? channels->get(name) : nullptr,
                                  measured ? measured->get(name) : nullptr));
  return tensors;
}

std::optional<ModelRecord> parseModel(const json::Object *entry) {
  if (!entry)
    return {};
  const auto file = entry->getString("file"), fingerprint = entry->getString("fingerprint");
  if (!file || !fingerprint)
    refuse(R"("model" must have a "file" and a "fingerprint", both in quotes)");
  return ModelRecord{file->str(), fingerprint->str()};
}

CalibrationTable parseJsonTable(StringRef contents) {
  const json::Value document = parseJson(contents);
  const json::Object &root = objectOf(&document, "a calibration table");
  if (!root.getString("format") && root.getInteger("version"))
    refuse("it has a \"version\", but no \"format\": \"dlac calibration\"");
  if (!root.getString("format"))
    return {.method = kNvidiaMethod, .tensors = parseTensors(root)};
  if (*root.getString("format") != "dlac calibration")
    refuse("its \"format\" is ", quoted(*root.getString("format")), ", not 'dlac calibration'");
  if (!root.getInteger("version"))
    refuse("\"version\" must be a whole number, without quotes");
  if (const int64_t version = *root.getInteger("version"); version < 1 || version > kTableVersion)
    refuse("it has version ", version, ", and this dlac reads versions 1 to ", kTableVersion,
           "; run dlac calibrate again");
  const auto section = [&](StringRef key) {
    return root.get(key) ? &objectOf(root.get(key), text('"', key, '"')) : nullptr;
  };
  const auto method = root.getString("method");
  const auto sampleCount = root.getInteger("samples");
  return {.method = method ? method->str() : "",
          .sampleCount = sampleCount ? *sampleCount : 0,
          .tensors = parseTensors(objectOf(root.get("ranges"), "\"ranges\""), section("channels"),
                                  section("measured")),
          .model = parseModel(section("model"))};
}

/// "NAME: 3c010a14", the bits of an f32 scale. A name may hold colons and spaces.
TensorStatistics parseCacheLine(StringRef line) {
  const auto [name, digits] = line.rsplit(':');
  StringRef hex = digits.trim();
  hex.consume_front_insensitive("0x");
  uint32_t bits = 0;
  // Fewer digits are a line that was cut short, or a decimal number.
  if (hex.getAsInteger(16, bits) || (hex.size() != 8 && bits != 0))
    refuse("expected JSON, or 'NAME: EIGHT HEX DIGITS' as in a TensorRT cache, but found ",
           quoted(line.take_front(60)));
  return {name.trim().str(), rangeOfScale(std::bit_cast<float>(bits))};
}

CalibrationTable parseTensorRtCache(StringRef contents) {
  CalibrationTable table{.method = "TensorRT cache"};
  llvm::StringMap<Range> seen;
  SmallVector<StringRef> lines;
  contents.split(lines, contents.contains('\n') ? '\n' : '\r');
  for (size_t index = 0; index < lines.size(); ++index) {
    const StringRef line = lines[index].trim();
    // The header is "TRT-8601-EntropyCalibration2", or "1" in early versions.
    const bool isHeader =
        table.tensors.empty() && !line.contains(':') && (startsWith(line, "TRT-") || line == "1");
    if (line.empty() || isHeader)
      continue;
    withContext(text("line ", index + 1), [&] {
      const TensorStatistics &tensor = table.tensors.emplace_back(parseCacheLine(line));
      if (seen.try_emplace(tensor.name, tensor.range).first->second != tensor.range)
        refuse("tensor ", quoted(tensor.name), " has another scale on an earlier line");
    });
  }
  return table;
}

} // namespace

CalibrationTable parseTable(StringRef contents) {
  const StringRef start = contents.ltrim();
  CalibrationTable table = startsWith(start, "{") || startsWith(start, "[")
                               ? parseJsonTable(contents)
                               : parseTensorRtCache(contents);
  if (table.tensors.empty())
    refuse("the calibration table is empty; make one with dlac calibrate");
  return table;
}

CalibrationTable readTable(StringRef path) {
  const std::string contents = readTextFile(path);
  return withContext(path, [&] { return parseTable(contents); });
}

} // namespace dlac::quant
