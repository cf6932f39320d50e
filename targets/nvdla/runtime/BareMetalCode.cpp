#include "targets/nvdla/runtime/BareMetalCode.h"

#include "dlac/WrongResult.h"
#include "support/CommandLine.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {

std::vector<exporter::Port> portsOf(const Compiled &compiled) {
  return exporter::portsOf(compiled.emitted.loadable, compiled.settings.hardware.config);
}

exporter::BareMetalOptions bareMetalOptions(const Settings &settings) {
  return {settings.hardware.config, settings.configName, settings.descriptors, settings.name,
          settings.hasMain};
}

void writeBareMetalCode(const Compiled &compiled, const exporter::BareMetalOptions &options,
                        StringRef folder) {
  exporter::writeBareMetal(compiled.emitted.loadable, portsOf(compiled), options, folder);
}

SimulatedBoard::SimulatedBoard(const Compiled &compiled)
    : network_(*compiled.network), ports_(portsOf(compiled)) {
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
  for (auto [described, tensor, buffer] : llvm::zip(ports_, inputs, packed)) {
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
    Tensor &tensor =
        tensors.emplace_back(ports_[inputs.size() + tensors.size()].element, port.type.sizes());
    assert(bytes.size() == tensor.bytes().size());
    llvm::copy(bytes, tensor.mutableBytes().begin());
  }
  return tensors;
}

} // namespace dlac::nvdla::backend
