#include "targets/nvdla/runtime/BareMetalCode.h"

#include "support/system/Process.h"
#include "targets/nvdla/ir/Numbers.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {

exporter::Port describeForC(const Network &network, const NamedView &port) {
  Feature &feature = *port.view.feature;
  // A port's pixels are in their own order, around one factor of channels at most.
  int64_t outer = 1;
  for (const Factor &factor : port.view.factors) {
    if (factor.isChannel)
      break;
    outer *= factor.size;
  }
  const Addressing offsetOf(network, feature);
  const int64_t lanes = network.hardware.at(feature.precision).atomLanes();
  exporter::Port described{.name = port.name,
                           .kind = exporter::Port::Kind::Numbers,
                           .element = exporter::convertibleType(port.type.element),
                           .sizes = port.type.sizes(),
                           .outer = outer,
                           .channels = feature.channels,
                           .inner = feature.height * feature.width / outer,
                           .width = feature.width,
                           .lanes = lanes,
                           .pixelBytes = offsetOf(0, 1),
                           .lineBytes = offsetOf(0, feature.width),
                           .surfaceBytes = offsetOf(lanes, 0),
                           .bufferBytes = network.storedBytes(feature),
                           .scale = feature.quantParams ? feature.quantParams.scale : 0,
                           .zeroPoint = feature.quantParams.zeroPoint,
                           .saturates = feature.quantParams.source == QuantParams::Source::Model,
                           .portScale = port.scale};
  if (feature.holdsUsersPixels()) {
    described.kind = exporter::Port::Kind::Pixels;
    described.element = feature.holdsUnsignedBytes() ? ElementType::U8 : ElementType::F16;
    described.sizes = {feature.height, feature.width, feature.pixels->components};
  }
  return described;
}

exporter::BareMetalOptions bareMetalOptions(const Settings &settings) {
  return {settings.hardware.config, settings.configName, settings.descriptors, settings.name,
          settings.hasMain};
}

void writeBareMetalCode(const Compiled &compiled, const exporter::BareMetalOptions &options,
                        StringRef folder) {
  const Network &network = *compiled.network;
  std::vector<exporter::Port> ports;
  for (const NamedView &port : llvm::concat<const NamedView>(network.inputs, network.outputs))
    ports.push_back(describeForC(network, port));
  exporter::writeBareMetal(compiled.emitted.loadable, ports, options, folder);
}

SimulatedBoard::SimulatedBoard(const Compiled &compiled) {
  exporter::BareMetalOptions options = bareMetalOptions(compiled.settings);
  // The assembler looks for the weights in the working directory first, where the user's may be.
  options.name = "simulated_board";
  options.hasMain = true;
  writeBareMetalCode(compiled, options, folder_.path());
  const std::string compiler = environment("CC", "cc");
  std::vector<std::string> command = splitCommand(text(compiler, " ", environment("DLAC_CFLAGS")));
  command.insert(command.end(), {"-I", folder_.path(), "-o", program()});
  for (const std::string &source : exporter::simulatorSources(options.name))
    command.push_back(folder_.file(source));
  const ProcessResult result =
      withContext("--runtime baremetal needs a C compiler, which CC can name",
                  [&] { return runProcess(command); });
  if (result.status != 0)
    refuse(quoted(compiler), " could not build the bare-metal code:\n",
           StringRef(result.output).rtrim());
}

} // namespace dlac::nvdla::backend
