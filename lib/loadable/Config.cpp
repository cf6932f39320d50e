#include "loadable/Config.h"

#include "loadable/spec/Spec.h"
#include "support/Json.h"
#include "support/system/Files.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Path.h>

#include <bit>
#include <optional>

namespace dlac::nvdla {
namespace {

using Config = HardwareConfig;

Config nvLarge() {
  Config config{.name = "nv_large", .bankEntries = 512, .entryBytes = 64, .memoryBusBytes = 32};
  config.registerMap = RegisterMap::Scalable;
  config.toleratedLatency = 1024;
  config.hasInt16 = config.hasFp16 = false;
  config.hasWinograd = config.hasCompression = config.hasBatch = false;
  config.hasRubik = config.hasBdma = false;
  return config;
}

Config nvSmall() {
  Config config = nvLarge();
  config.name = "nv_small";
  config.atomBytes = config.atomicC = config.atomicK = 8;
  config.bankCount = 32;
  config.entryBytes = config.memoryBusBytes = 8;
  config.addressBits = 32;
  config.toleratedLatency = 64;
  config.hasSdpY = config.hasSdpLut = config.hasSram = false;
  config.sdpXThroughput = config.sdpYThroughput = config.pdpThroughput = config.cdpThroughput = 1;
  return config;
}

Config nvSmall256() {
  Config config = nvSmall();
  config.name = "nv_small_256";
  config.atomicC = config.entryBytes = 32;
  config.bankEntries = 128;
  return config;
}

Config nvSmall256Full() {
  Config config = nvSmall256();
  config.name = "nv_small_256_full";
  config.hasSdpY = config.hasSdpLut = config.hasSram = true;
  config.sdpXThroughput = 2;
  config.burstBeats = 4;
  return config;
}

Config nvMedium512() {
  Config config = nvSmall();
  config.name = "nv_medium_512";
  config.atomicC = config.entryBytes = 32;
  config.atomBytes = config.atomicK = config.memoryBusBytes = 16;
  config.sdpXThroughput = 4;
  config.pdpThroughput = config.cdpThroughput = 2;
  config.burstBeats = 4;
  config.addressBits = 64;
  config.toleratedLatency = 256;
  return config;
}

Config nvMedium1024Full() {
  Config config = nvLarge();
  config.name = "nv_medium_1024_full";
  config.atomicC = config.entryBytes = config.bankCount = 32;
  config.sdpXThroughput = 8;
  config.sdpYThroughput = 2;
  config.pdpThroughput = config.cdpThroughput = 4;
  config.burstBeats = 4;
  return config;
}

std::optional<Config> builtIn(StringRef name) {
  for (const Config &config : builtInConfigs())
    if (name.equals_insensitive(config.name))
      return config;
  return std::nullopt;
}

/// Every size is a power of two.
struct SizeKey {
  StringRef name;
  int Config::*member;
  int least, most;
};

const SizeKey sizeKeys[] = {
    {"atom_bytes", &Config::atomBytes, 8, 32},
    {"atomic_c", &Config::atomicC, 8, 64},
    {"atomic_k", &Config::atomicK, 8, 32},
    {"bank_count", &Config::bankCount, 2, 32},
    {"bank_entries", &Config::bankEntries, 32, 4096},
    {"entry_bytes", &Config::entryBytes, 8, 128},
    {"sdp_x_throughput", &Config::sdpXThroughput, 1, 32},
    {"sdp_y_throughput", &Config::sdpYThroughput, 1, 32},
    {"pdp_throughput", &Config::pdpThroughput, 1, 32},
    {"cdp_throughput", &Config::cdpThroughput, 1, 32},
    {"memory_bus_bytes", &Config::memoryBusBytes, 4, 64},
    {"burst_beats", &Config::burstBeats, 1, 4},
    {"tolerated_latency", &Config::toleratedLatency, 16, 2048},
    {"address_bits", &Config::addressBits, 32, 64},
};

const std::pair<StringRef, bool Config::*> featureKeys[] = {
    {"int16", &Config::hasInt16},       {"fp16", &Config::hasFp16},
    {"winograd", &Config::hasWinograd}, {"compression", &Config::hasCompression},
    {"batch", &Config::hasBatch},       {"sdp_x1", &Config::hasSdpX1},
    {"sdp_x2", &Config::hasSdpX2},      {"sdp_y", &Config::hasSdpY},
    {"sdp_lut", &Config::hasSdpLut},    {"pdp", &Config::hasPdp},
    {"cdp", &Config::hasCdp},           {"rubik", &Config::hasRubik},
    {"bdma", &Config::hasBdma},         {"sram", &Config::hasSram},
};

void setKey(Config &config, StringRef key, const llvm::json::Value &value) {
  std::vector<StringRef> known{"version", "base", "name"};
  if (llvm::is_contained(known, key))
    return;
  for (const SizeKey &size : sizeKeys) {
    known.push_back(size.name);
    if (key != size.name)
      continue;
    const auto number = value.getAsInteger();
    if (!number || *number < size.least || *number > size.most ||
        !std::has_single_bit(uint64_t(*number)))
      refuse(key, " must be a power of two in ", size.least, "..", size.most, ", without quotes");
    config.*size.member = int(*number);
    return;
  }
  for (const auto &[name, member] : featureKeys) {
    known.push_back(name);
    if (key != name)
      continue;
    if (!value.getAsBoolean())
      refuse(key, " must be true or false, without quotes");
    config.*member = *value.getAsBoolean();
    return;
  }
  refuse("unknown key ", quoted(key), "; the keys are ", joined(known));
}

void requireConsistent(const Config &config) {
  if (config.atomicC < config.atomBytes || config.atomicK < config.atomBytes)
    refuse("atomic_c and atomic_k must be at least atom_bytes");
  const bool hasWideTypes = config.hasInt16 || config.hasFp16;
  if (config.entryBytes != config.atomicC * (hasWideTypes ? 2 : 1))
    refuse("entry_bytes must equal atomic_c, or twice that with int16 or fp16");
  if ((hasWideTypes || config.hasWinograd) && (config.atomBytes != 32 || config.atomicC != 64))
    refuse("int16, fp16 and winograd need atom_bytes 32 and atomic_c 64");
  if (config.hasSdpLut && !config.hasSdpY)
    refuse("sdp_lut needs sdp_y, the stage that it belongs to");
}

Config parseConfig(StringRef contents, StringRef defaultName) {
  const llvm::json::Value json = parseJson(contents);
  const llvm::json::Object *object = json.getAsObject();
  if (!object || !object->getInteger("version") || *object->getInteger("version") != 1)
    refuse("a configuration is a JSON object with \"version\": 1, the number without quotes");
  const auto base = object->getString("base");
  std::optional<Config> config = base ? builtIn(*base) : std::nullopt;
  if (!config)
    refuse("\"base\" must be one of ", builtInConfigNames());
  const auto name = object->getString("name");
  config->name = (name ? *name : defaultName).str();
  for (const auto &entry : *object)
    setKey(*config, entry.first, entry.second);
  requireConsistent(*config);
  return *config;
}

/// A pipe has no extension, and JSON cannot start with a comment or a directive.
bool isSpec(StringRef path, StringRef contents) {
  const StringRef extension = llvm::sys::path::extension(path), start = contents.ltrim();
  return extension.equals_insensitive(".spec") ||
         (!extension.equals_insensitive(".json") &&
          (start.startswith("#") || start.startswith("/")));
}

/// People edit NVIDIA's files in place, and a loadable records only the name of its configuration.
Config namedAfterFile(Config config, StringRef stem) {
  const std::optional<Config> namesake = builtIn(stem);
  config.name = namesake ? namesake->name : stem.str();
  if (namesake && config != *namesake)
    config.name += "-edited";
  return config;
}

} // namespace

std::vector<HardwareConfig> builtInConfigs() {
  return {Config(),         nvLarge(),     nvSmall(),         nvSmall256(),
          nvSmall256Full(), nvMedium512(), nvMedium1024Full()};
}

std::string builtInConfigNames() {
  return joined(
      llvm::map_range(builtInConfigs(), [](const Config &config) { return config.name; }));
}

bool isBuiltInConfig(StringRef name) {
  return builtIn(name).has_value();
}

HardwareConfig loadConfig(StringRef nameOrPath) {
  if (std::optional<Config> config = builtIn(nameOrPath))
    return *config;
  if (!fileExists(nameOrPath))
    refuse("unknown configuration ", quoted(nameOrPath), "; give ", builtInConfigNames(),
           " or the path of a .spec or JSON file");
  const std::string contents = readTextFile(nameOrPath);
  const StringRef stem = llvm::sys::path::stem(nameOrPath);
  return withContext(nameOrPath, [&] {
    return isSpec(nameOrPath, contents) ? namedAfterFile(parseSpec(contents), stem)
                                        : parseConfig(contents, stem);
  });
}

} // namespace dlac::nvdla
