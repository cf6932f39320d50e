#include "targets/nvdla/Settings.h"

#include "support/Lists.h"

#include <llvm/ADT/StringExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

struct Switch {
  const char *name;
  /// The lowest -O that turns it on.
  int level;
  const char *help;
};

/// In the order of Optimization.
constexpr Switch kSwitches[] = {
    {"fuse-steps", 1, "Do element-wise work in the SDP pass of the layer before it"},
    {"in-place", 1, "Write the parts of a concatenation straight into it"},
    {"reuse-memory", 1, "Let activations that are not alive together share memory"},
    {"weight-reuse", 1, "Keep weights in the convolution buffer from tile to tile"},
    {"overlap", 1, "Let operations that do not depend on each other run side by side"},
    {"schedule", 2, "Reorder layers to keep the activation pool small"},
    {"fuse-pooling", 2, "Feed the PDP from the SDP, not through memory"},
    {"image-mode", 2, "Take inputs of up to four channels as fp16 pixels where that is faster"},
    {"post-extension", 2, "Join kernel rows in image mode"},
    {"compression", 2, "Compress sparse, grouped and depthwise weights"},
    {"row-skip", 2, "Leave out the rows that a strided convolution does not read"},
    {"zero-stride", 2, "Repeat data by reading it with a stride of 0"},
    {"split-channels", 2, "Sum a deep convolution in parts if their weights then stream faster"},
    {"winograd", 2, "Run 3x3 convolutions in Winograd mode where that is faster"},
    {"data-reuse", 2, "Keep an input in the convolution buffer for the next layer that reads it"},
    {"pipeline", 2, "Tile neighbouring layers so that each is fetched while the one before runs"},
    {"narrow-tiles", 2, "Divide an image into tiles of columns where that is faster"},
    {"pack-tail", 2, "Fill the last atom before a fully connected layer with several pixels"},
    {"merge-sums", 2, "Compute the sum of two 1x1 convolutions as one"},
    {"pool-rows", 2, "Take the maximum over a pooling window's rows in the SDP"},
    {"stack-rows", 2, "Read the rows under a kernel as channels if they are one atom deep"},
    {"cascade", 2, "With --sram, run layers stripe by stripe so that their activations fit it"},
    {"prefetch", 2, "With --sram, copy weights there while DRAM is idle"},
    {"engine-softmax", 0, "Compute a Softmax on the engines, not in a task of the runtime"},
    {"equalize", 0, "In int8, give each channel a scale of its own"},
    {"bias-correction", 0, "In int8, round weights to the least error, and correct the bias"},
    {"carry-remainders", 0, "In int8, add what a residual sum rounds away to the next one"},
};
static_assert(std::size(kSwitches) == size_t(Optimization::Count));

struct InputFormat {
  const char *name;
  PixelFormat format;
  int64_t components, componentBytes;
  /// Whether it holds int8 numbers, as a feature does.
  bool isSigned = false;
};

constexpr InputFormat kInputFormats[] = {
    {"r8", PixelFormat::R8, 1, 1},
    {"rgba8", PixelFormat::A8B8G8R8, 4, 1},
    {"rgba8s", PixelFormat::A8B8G8R8, 4, 1, true},
    {"r16f", PixelFormat::R16_F, 1, 2},
    {"rgba16f", PixelFormat::A16B16G16R16_F, 4, 2},
};

std::vector<double> numbersOf(const CompileOptions &options, const std::string &name) {
  return withContext(name, [&] { return parseNumbers(options.option(name)); });
}

double positiveNumberOf(const CompileOptions &options, const std::string &name) {
  const std::vector<double> numbers = numbersOf(options, name);
  if (numbers.size() != 1 || numbers[0] < 1e-3 || numbers[0] > 1e6)
    refuse(name, " takes one number in 0.001..1000000, not ", quoted(options.option(name)));
  return numbers[0];
}

/// The driver takes its atom and its engines from the name in the device tree, and has three names.
void requireLinuxDriver(const HardwareConfig &config) {
  const bool hasExtras = config.hasCompression || config.hasBdma || config.hasRubik;
  if (config.atomBytes == 32 || (config.atomBytes == 8 && !hasExtras))
    return;
  refuse("NVIDIA's Linux driver cannot run ", config.name, ": it knows ",
         config.atomBytes == 8 ? "compression, BDMA and Rubik only with atoms of 32 bytes"
                               : text("atoms of 8 and 32 bytes, not of ", config.atomBytes),
         "; use --runtime baremetal");
}

/// A register program is written for the map of the configuration's base.
void requireRegisterMap(const HardwareConfig &config) {
  if (config.registerMap == RegisterMap::Fixed && (config.atomBytes != 32 || config.bankCount > 16))
    refuse(config.name, " has the registers of nv_full, which hold only atoms of 32 bytes and 16 ",
           "banks; give it another \"base\"");
}

/// 2097152, 0x200000, 2M, 2 MiB or 1.5MB. The prefixes are binary, as they are for any SRAM.
std::optional<double> parseByteCount(StringRef words) {
  const std::string lower = words.trim().lower();
  StringRef number = lower;
  if (uint64_t bytes = 0; number.consume_front("0x"))
    return number.getAsInteger(16, bytes) ? std::nullopt : std::optional(double(bytes));
  number = number.take_until(llvm::isAlpha);
  StringRef unit = StringRef(lower).drop_front(number.size());
  const size_t prefix = unit.empty() ? StringRef::npos : StringRef("kmg").find(unit.front());
  const int shift = prefix == StringRef::npos ? 0 : 10 * int(prefix + 1);
  unit = unit.drop_front(shift > 0);
  double count = 0;
  if (number.empty() || !llvm::to_float(number.rtrim(), count) || count < 0 ||
      !(unit.empty() || unit == "b" || (shift > 0 && (unit == "ib" || unit == "i"))) ||
      (shift == 0 && count != std::floor(count)))
    return std::nullopt;
  return std::ldexp(count, shift);
}

int64_t readSramBytes(StringRef given, const Hardware &hardware) {
  const std::optional<double> bytes = parseByteCount(given);
  if (!bytes || *bytes > budget::kSramBytes)
    refuse("--sram takes a size of at most ", budget::kSramBytes >> 20,
           " MiB, such as 2097152, 2MiB, 2M or 512k, not ", quoted(given));
  if (*bytes > 0 && !hardware.config.hasSram) {
    std::vector<std::string> names;
    for (const HardwareConfig &config : builtInConfigs())
      if (config.hasSram)
        names.push_back(config.name);
    refuse("--sram needs the second memory port, which ", hardware.config.name,
           " lacks; leave it out, or use one of ", joined(names));
  }
  if (*bytes > 0 && hardware.isUnderLinux())
    refuse(
        "--sram needs --runtime baremetal: NVIDIA's runtime and Linux driver allocate only DRAM");
  return int64_t(*bytes);
}

Hardware readHardware(const CompileOptions &options) {
  Hardware hardware{loadConfig(options.option("--config"))};
  if (options.precision == "fp16" && !hardware.config.hasFp16)
    refuse(hardware.config.name, " has no fp16; use --precision int8, or --config nv_full");
  if (options.precision == "int8" || !hardware.config.hasFp16)
    hardware.precision = Precision::Int8;
  if (options.option("--runtime") == "baremetal")
    hardware.runtime = Runtime::BareMetal;
  (hardware.isUnderLinux() ? requireLinuxDriver : requireRegisterMap)(hardware.config);
  hardware.hasRuntimeOf2018 = options.option("--descriptors") == "2018";
  hardware.clockMHz = positiveNumberOf(options, "--clock");
  hardware.dramBytesPerCycle =
      std::min<double>(positiveNumberOf(options, "--bandwidth") * 1e3 / hardware.clockMHz,
                       hardware.config.memoryBusBytes);
  int latency = 0;
  if (StringRef(options.option("--memory-latency")).getAsInteger(10, latency) || latency < 1 ||
      latency > 100000)
    refuse("--memory-latency takes a whole number of cycles in 1..100000, not ",
           quoted(options.option("--memory-latency")));
  hardware.memoryLatency = latency;
  hardware.sramBytes = readSramBytes(options.option("--sram"), hardware);
  return hardware;
}

std::optional<ImageInput> readPixels(const CompileOptions &options, const Hardware &hardware) {
  const std::vector<double> means = numbersOf(options, "--pixel-mean");
  const std::vector<double> scales = numbersOf(options, "--pixel-scale");
  std::optional<ImageInput> pixels;
  for (const InputFormat &format : kInputFormats)
    if (options.option("--input-format") == format.name) {
      pixels = {format.format, format.components, format.componentBytes};
      if (!format.isSigned)
        std::tie(pixels->means, pixels->scales) = std::pair(means, scales);
      else if (hardware.precision != Precision::Int8 || options.hasFallback)
        refuse("--input-format ", format.name, " needs int8, and no --fallback");
    }
  const bool normalizes = means != std::vector{0.0} || scales != std::vector{1.0};
  if (normalizes && (!pixels || pixels->componentBytes != 1 || pixels->means.empty()))
    refuse("--pixel-mean and --pixel-scale need --input-format r8 or rgba8");
  for (double mean : means)
    if (mean < 0 || mean > 255)
      refuse("--pixel-mean: ", mean, " is outside 0..255");
  for (double scale : scales)
    if (std::abs(scale) < 1e-6 || std::abs(scale) > 256)
      refuse("--pixel-scale: the magnitude of ", scale, " is outside 0.000001..256");
  return pixels;
}

std::vector<std::string> readFp16Layers(const CompileOptions &options, const Hardware &hardware) {
  SmallVector<StringRef> words;
  StringRef(options.option("--fp16-layers")).split(words, ',', -1, false);
  if (!words.empty() && !(hardware.config.hasFp16 && hardware.config.hasInt16))
    refuse("--fp16-layers needs fp16 and int16, which ", hardware.config.name, " lacks");
  std::vector<std::string> names;
  for (StringRef word : words)
    names.push_back(word.trim().str());
  return names;
}

} // namespace

std::vector<TargetOption> nvdlaOptions() {
  std::vector<std::string> formats{"auto", "feature"};
  for (const InputFormat &format : kInputFormats)
    formats.emplace_back(format.name);
  std::vector<TargetOption> options{
      {.name = "--config",
       .valueName = "CONFIG",
       .help = builtInConfigNames() + ", or a .spec or JSON file",
       .defaultValue = "nv_full",
       .mayNameFile = true},
      {"--runtime", "RUNTIME", "What drives the hardware", "linux", {"linux", "baremetal"}},
      {"--sram", "BYTES", "On bare metal, the SRAM behind the second memory port, such as 2MiB",
       "0"},
      {"--descriptors", "YEAR", "The firmware's descriptor layout", "2019", {"2018", "2019"}},
      {"--input-format", "FORMAT", "How inputs of up to four channels lie in memory", "auto",
       formats},
      {"--pixel-mean", "A,B,C", "With 8-bit pixels, the input is (pixel - mean) * scale", "0"},
      {"--pixel-scale", "A,B,C", "One number, or one for each channel, as for --pixel-mean", "1"},
      {"--int8-ports",
       "SCALES",
       "symmetric: the table's scale and no zero point, as NVIDIA's compiler has it",
       "fitted",
       {"fitted", "symmetric"}},
      {"--fp16-layers", "A,B", "In int8, the nodes, operators or results that stay in fp16", ""},
      {"--clock", "MHZ", "The clock that the cost model assumes", "1000"},
      {"--bandwidth", "GB/S", "The memory bandwidth that the cost model assumes", "20"},
      {"--memory-latency", "CYCLES", "The memory latency that the cost model assumes", "32"},
      {"-O", "LEVEL", "0 is the plainest mapping, 2 has every optimisation", "2", {"0", "1", "2"}},
  };
  for (const Switch &entry : kSwitches)
    options.push_back({text("--", entry.name),
                       "on|off",
                       text(entry.help, " (from -O", entry.level, ")"),
                       "",
                       {"on", "off"}});
  return options;
}

Settings readSettings(const CompileOptions &options) {
  Settings settings{readHardware(options), options.option("--config")};
  if (settings.hardware.hasRuntimeOf2018)
    settings.descriptors = DescriptorLayout::Y2018;
  const int level = std::stoi(options.option("-O"));
  for (size_t i = 0; i < std::size(kSwitches); ++i) {
    const std::string &choice = options.option(text("--", kSwitches[i].name));
    settings.optimizations[i] = choice.empty() ? level >= kSwitches[i].level : choice == "on";
  }
  settings.featureInputs = options.option("--input-format") == "feature";
  settings.pixels = readPixels(options, settings.hardware);
  settings.hasSymmetricPorts = options.option("--int8-ports") == "symmetric";
  if (settings.hasSymmetricPorts &&
      (settings.hardware.precision != Precision::Int8 || options.calibration.empty()))
    refuse("--int8-ports symmetric takes its scales from a table; give --precision int8 and "
           "--calibration");
  settings.fp16Layers = readFp16Layers(options, settings.hardware);
  if (const auto name = options.targetOptions.find("--name"); name != options.targetOptions.end())
    settings.name = name->second;
  if (const auto main = options.targetOptions.find("--main"); main != options.targetOptions.end())
    settings.hasMain = main->second == "on";
  // In int8 a feature between two steps is a rounding, and may have no range.
  if (settings.hardware.precision == Precision::Int8)
    settings.optimizations.set(size_t(Optimization::FuseSteps));
  settings.hardware.prefersCpuSoftmax = !settings.uses(Optimization::EngineSoftmax);
  return settings;
}

} // namespace dlac::nvdla::backend
