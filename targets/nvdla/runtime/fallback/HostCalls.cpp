#include "targets/nvdla/runtime/fallback/HostCalls.h"

#include "ir/ops/Control.h"
#include "support/CNames.h"
#include "targets/nvdla/codegen/Footprint.h"
#include "targets/nvdla/runtime/BareMetalCode.h"
#include "targets/nvdla/runtime/fallback/device/dlac_device.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Format.h>

namespace dlac::nvdla::backend {
namespace {

std::string stringLiteral(StringRef contents) {
  return text("\"", escaped(contents), "\"");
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

class CallBuilder {
public:
  CallBuilder(const HostCall &call, const Compiled &compiled, Builder &host)
      : call_(call), compiled_(compiled), network_(*compiled.network), host_(host) {}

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
  TensorType bufferType(const NamedView &port) const {
    return {ElementType::U8, {network_.storedBytes(*port.view.feature)}};
  }

  Value *convert(StringRef verb, size_t index, const NamedView &port, Value *from, TensorType to) {
    const std::string name = text(call_.stem, "_", verb, "_", index);
    exporter::Port described = described_[verb == "pack" ? index : network_.inputs.size() + index];
    // The host casts.
    if (described.kind == exporter::Port::Kind::Numbers)
      described.element = ElementType::F32;
    const auto body = verb == "pack" ? exporter::packingBody : exporter::unpackingBody;
    CustomOp op = CustomOp::withBody(name, body(described, "inputs[0]", "outputs[0]"));
    op.sharedSource = text(network_.hardware.isBareMetal() ? "#define DLAC_BARE_METAL\n" : "",
                           "#include \"dlac_convert.h\"");
    op.results = {std::move(to)};
    Node &node = host_.addNode(std::move(op), {from});
    node.origin = {verb.str(), port.name.empty() ? name : port.name};
    return node.output();
  }

  CustomOp runOp() const {
    CustomOp op =
        CustomOp::withBody(call_.stem + "_on_device",
                           network_.hardware.isBareMetal()
                               ? text("  return ", call_.stem, "_run_part(inputs, outputs);\n")
                               : deviceCall(call_, compiled_));
    op.sharedSource = network_.hardware.isBareMetal() ? exporter::partSignature(call_.stem) + ";"
                                                      : "#include \"dlac_device.h\"";
    op.buildFlags = call_.buildFlags;
    for (const NamedView &port : network_.outputs)
      op.results.push_back(bufferType(port));
    return op;
  }

  const HostCall &call_;
  const Compiled &compiled_;
  const Network &network_;
  Builder &host_;
  const std::vector<exporter::Port> described_ = portsOf(compiled_);
};

} // namespace

std::string deviceCall(const HostCall &call, const Compiled &compiled) {
  const Network &network = *compiled.network;
  const Footprint footprint = footprintOf(compiled.emitted.loadable);
  Ints bytes;
  for (const NamedView &port : llvm::concat<const NamedView>(network.inputs, network.outputs))
    bytes.push_back(network.storedBytes(*port.view.feature));
  return text("  static const size_t bytes[] = {", joined(bytes),
              "};\n  static const dlac_loadable loadable = {", stringLiteral(call.fileName()), ", ",
              stringLiteral(exporter::configArgument(compiled.settings.configName)), ", \"",
              int(compiled.settings.descriptors), "\", ", network.inputs.size(), ", ",
              network.outputs.size(), ", bytes, ", fingerprintLiteral(compiled.emitted.loadable),
              ", ", footprint.openFiles, ", ", footprint.driverBytes,
              "};\n  return dlac_device_run(&loadable, inputs, outputs);\n");
}

Node &addHostCall(const HostCall &call, const Compiled &compiled, std::vector<Value *> &ports,
                  Builder &host) {
  return CallBuilder(call, compiled, host).addNodes(ports);
}

} // namespace dlac::nvdla::backend
