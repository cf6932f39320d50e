#include "targets/nvdla/runtime/BareMetalCode.h"

#include "dlac/WrongResult.h"
#include "support/CommandLine.h"
#include "targets/nvdla/output/Packing.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {

exporter::Port describeForC(const Network &network, const NamedView &port) {
  Feature &feature = *port.view.feature;
  const Addressing offsetOf(network, feature);
  const int64_t lanes = network.hardware.at(feature.precision).atomLanes();
  exporter::Port described{.name = port.name,
                           .inner = feature.height * feature.width,
                           .width = feature.width,
                           .lanes = lanes,
                           .pixelBytes = offsetOf(0, 1),
                           .lineBytes = offsetOf(0, feature.width),
                           .surfaceBytes = offsetOf(lanes, 0),
                           .bufferBytes = network.storedBytes(feature),
                           .scale = feature.quantParams ? feature.quantParams.scale : 0,
                           .zeroPoint = feature.quantParams.zeroPoint,
                           .portScale = port.scale};
  described.takeShape(modelPortOf(port));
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

SimulatedBoard::SimulatedBoard(const Compiled &compiled) : network_(*compiled.network) {
  exporter::BareMetalOptions options = bareMetalOptions(compiled.settings);
  // The assembler looks for the weights in the working directory first, where the user's may be.
  options.name = "simulated_board";
  options.hasMain = true;
  writeBareMetalCode(compiled, options, folder_.path());
  const std::string compiler = environment("CC", "cc");
  std::vector<std::string> command = splitCommand(text(compiler, " ", environment("DLAC_CFLAGS")));
  command.insert(command.end(), {"-I", folder_.path(), "-o", folder_.file("program")});
  for (const std::string &source : exporter::simulatorSources(options.name))
    command.push_back(folder_.file(source));
  const ProcessResult result =
      withContext("--runtime baremetal needs a C compiler, which CC can name",
                  [&] { return runProcess(command); });
  if (result.status != 0)
    refuse(quoted(compiler), " could not build the bare-metal code:\n",
           StringRef(result.output).rtrim());
}

Buffers SimulatedBoard::run(ArrayRef<std::string> options, const Buffers &inputs,
                            const ScratchFolder &files) const {
  const ProcessResult result = runOnBuffers({folder_.file("program")}, options, inputs, files);
  StringRef printed = StringRef(result.output).rtrim();
  printed.consume_front("error: ");
  if (result.status == kWrongResult)
    throw WrongResult(
        text(printed, ". Give --calibration a table of data like this, or use --target c"));
  if (result.status != 0)
    refuse("the bare-metal code failed with status ", result.status, ": ", printed);
  Buffers outputs;
  while (outputs.size() < network_.outputs.size())
    outputs.push_back(readBuffer(files.file("output_"), outputs.size()));
  return outputs;
}

Buffers SimulatedBoard::runRaw(const Buffers &inputs) const {
  return run({}, inputs, ScratchFolder());
}

Tensors SimulatedBoard::runTensors(ArrayRef<Tensor> inputs, const Buffers &packed,
                                   Buffers &rawOutputs) const {
  Buffers dense;
  for (auto [port, tensor, buffer] : llvm::zip(network_.inputs, inputs, packed)) {
    const exporter::Port described = describeForC(network_, port);
    Bytes &bytes = dense.emplace_back();
    if (described.kind == exporter::Port::Kind::Pixels)
      for (int64_t row = 0; row < described.sizes[0]; ++row)
        llvm::append_range(bytes, ArrayRef(buffer).slice(row * described.lineBytes,
                                                         described.width * described.pixelBytes));
    else
      bytes = tensor.convertedTo(described.element).bytes().vec();
  }
  const ScratchFolder files;
  const Buffers outputs = run({"--tensors", "--raw-prefix", files.file("raw_")}, dense, files);
  Tensors tensors;
  for (auto [port, bytes] : llvm::zip(network_.outputs, outputs)) {
    rawOutputs.push_back(readBuffer(files.file("raw_"), tensors.size()));
    Tensor &tensor = tensors.emplace_back(describeForC(network_, port).element, port.type.sizes());
    assert(bytes.size() == tensor.bytes().size());
    llvm::copy(bytes, tensor.mutableBytes().begin());
  }
  return tensors;
}

} // namespace dlac::nvdla::backend
