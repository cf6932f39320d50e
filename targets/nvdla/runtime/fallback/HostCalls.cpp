#include "targets/nvdla/runtime/fallback/HostCalls.h"

#include "ir/ops/Control.h"
#include "support/system/Files.h"
#include "targets/nvdla/codegen/Footprint.h"
#include "targets/nvdla/ir/Numbers.h"
#include "targets/nvdla/runtime/fallback/device/dlac_device.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Format.h>

namespace dlac::nvdla::backend {
namespace {

std::string stringLiteral(StringRef contents) {
  std::string literal = "\"";
  for (const char c : contents)
    literal += llvm::isAlnum(c) || StringRef("/._- ").contains(c)
                   ? std::string(1, c)
                   : text(llvm::format("\\%03o", uint8_t(c)));
  return literal + "\"";
}

/// By which a program knows its loadable's file. The file is streamed, so no weight is copied.
std::string fingerprintLiteral(const Loadable &loadable) {
  struct Stream final : llvm::raw_ostream {
    uint64_t fingerprint = DLAC_FINGERPRINT_START, position = 0;

    Stream() : raw_ostream(/*unbuffered=*/true) {}
    uint64_t current_pos() const override { return position; }
    void write_impl(const char *bytes, size_t count) override {
      fingerprint = dlac_fingerprint(fingerprint, bytes, count);
      position += count;
    }
  } stream;
  writeLoadable(loadable, stream);
  return text(llvm::format_hex(stream.fingerprint, 18), "u");
}

/// Nothing if there are no numbers.
std::string floatArray(StringRef name, ArrayRef<double> numbers) {
  std::string list;
  for (size_t i = 0; i < numbers.size(); ++i)
    list += text(i % 5 == 0 ? "\n      " : " ", llvm::format("%.8eF,", numbers[i]));
  return list.empty() ? "" : text("  static const float ", name, "[] = {", list, "};\n");
}

/// The program may run in another folder than the compiler did.
std::string configArgument(StringRef nameOrPath) {
  llvm::SmallString<128> argument = nameOrPath;
  if (fileExists(nameOrPath))
    llvm::sys::fs::make_absolute(argument);
  return argument.str().str();
}

class CallBuilder {
public:
  CallBuilder(const HostCall &call, const Compiled &compiled, Builder &host)
      : call_(call), settings_(compiled.settings), network_(*compiled.network), host_(host),
        fingerprint_(fingerprintLiteral(compiled.emitted.loadable)),
        footprint_(footprintOf(compiled.emitted.loadable)) {}

  Node &addNodes(std::vector<Value *> &ports) {
    for (size_t index = 0; index < ports.size(); ++index) {
      const NamedView &port = network_.inputs[index];
      Value *from = port.view.feature->holdsUsersPixels()
                        ? ports[index]
                        : host_.cast(ports[index], ElementType::F32);
      ports[index] = convert("pack", index, port, from, bufferType(port));
    }
    Node &run = host_.addNode(runOp(), ports);
    ports.clear();
    for (const NamedView &port : network_.outputs) {
      Value *floats = convert("unpack", ports.size(), port, run.output(ports.size()),
                              {ElementType::F32, port.type.shape});
      ports.push_back(host_.cast(floats, port.type.element));
    }
    return run;
  }

private:
  int64_t bufferBytes(const NamedView &port) const {
    return network_.storedBytes(*port.view.feature);
  }
  TensorType bufferType(const NamedView &port) const {
    return {ElementType::U8, {bufferBytes(port)}};
  }

  /// The initialiser of its dlac_port. A port's pixels are in their own order, around one factor
  /// of channels at most.
  std::string portRecord(const NamedView &port) const {
    Feature &feature = *port.view.feature;
    int64_t outer = 1;
    for (const Factor &factor : port.view.factors) {
      if (factor.isChannel)
        break;
      outer *= factor.size;
    }
    const Addressing offsetOf(network_, feature);
    const int64_t lanes = network_.hardware.at(feature.precision).atomLanes();
    return text("{.outer = ", outer, ", .channels = ", feature.channels,
                ", .inner = ", feature.height * feature.width / outer, ", .width = ", feature.width,
                ", .lanes = ", lanes, ",\n      .pixel_bytes = ", offsetOf(0, 1),
                ", .line_bytes = ", offsetOf(0, feature.width),
                ", .surface_bytes = ", offsetOf(lanes, 0), ", .buffer_bytes = ", bufferBytes(port),
                feature.quantParams
                    ? text(",\n      .scale = ", llvm::format("%.9g", feature.quantParams.scale),
                           ", .zero_point = ", feature.quantParams.zeroPoint)
                    : "",
                feature.quantParams.source == QuantParams::Source::Model ? ", .saturates = 1" : "",
                port.scale ? text(",\n      .scale_stride = ", port.scale.stride,
                                  ", .scale_count = ", port.scale.scales.size(),
                                  ", .scales = scales, .offsets = offsets")
                           : "",
                ",\n      .name = ", stringLiteral(port.name), "}");
  }

  Value *convert(StringRef verb, size_t index, const NamedView &port, Value *from, TensorType to) {
    const std::string name = text(call_.stem, "_", verb, "_", index);
    const std::string body =
        text(floatArray("scales", port.scale.scales), floatArray("offsets", port.scale.offsets),
             "  static const dlac_port port = ", portRecord(port), ";\n",
             verb == "pack" ? text("  return dlac_pack",
                                   port.view.feature->holdsUsersPixels() ? "_pixels" : "",
                                   "(&port, inputs[0], outputs[0]);\n")
                            : "  dlac_unpack(&port, inputs[0], outputs[0]);\n  return 0;\n");
    CustomOp op = CustomOp::withBody(name, body);
    op.sharedSource = "#include \"dlac_convert.h\"";
    op.results = {std::move(to)};
    Node &node = host_.addNode(std::move(op), {from});
    node.origin = {verb.str(), port.name.empty() ? name : port.name};
    return node.output();
  }

  CustomOp runOp() const {
    Ints bytes;
    for (const NamedView &port : llvm::concat<const NamedView>(network_.inputs, network_.outputs))
      bytes.push_back(bufferBytes(port));
    CustomOp op = CustomOp::withBody(
        call_.stem + "_on_device",
        text("  static const size_t bytes[] = {", joined(bytes),
             "};\n  static const dlac_loadable loadable = {", stringLiteral(call_.fileName()), ", ",
             stringLiteral(configArgument(settings_.configName)), ", ",
             settings_.descriptors == DescriptorLayout::Y2018 ? "\"2018\", " : "\"2019\", ",
             network_.inputs.size(), ", ", network_.outputs.size(), ", bytes, ", fingerprint_, ", ",
             footprint_.openFiles, ", ", footprint_.driverBytes,
             "};\n  return dlac_device_run(&loadable, inputs, outputs);\n"));
    op.sharedSource = "#include \"dlac_device.h\"";
    op.buildFlags = call_.buildFlags;
    for (const NamedView &port : network_.outputs)
      op.results.push_back(bufferType(port));
    return op;
  }

  const HostCall &call_;
  const Settings &settings_;
  const Network &network_;
  Builder &host_;
  const std::string fingerprint_;
  const Footprint footprint_;
};

} // namespace

Node &addHostCall(const HostCall &call, const Compiled &compiled, std::vector<Value *> &ports,
                  Builder &host) {
  return CallBuilder(call, compiled, host).addNodes(ports);
}

} // namespace dlac::nvdla::backend
