#include "targets/nvdla/runtime/NvdlaProgram.h"

#include "ir/ops/Elementwise.h"
#include "kernels/Evaluator.h"
#include "support/system/Files.h"
#include "support/system/Process.h"
#include "targets/nvdla/output/Packing.h"
#include "targets/nvdla/runtime/BareMetalCode.h"
#include "targets/nvdla/runtime/LayerProfiles.h"
#include "targets/nvdla/runtime/Trace.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Format.h>

#include <mutex>

namespace dlac::nvdla::backend {
namespace {

/// A few roundings to 8 bits, and a range that calibration drew a little too tight.
constexpr double kInt8Tolerance = 0.05;

constexpr char kLoadableName[] = "model.nvdla";

std::string bufferPath(StringRef prefix, size_t index) {
  return text(prefix, index, ".bin");
}

Tensor converted(const Tensor &tensor, ElementType to) {
  if (tensor.element() == to)
    return tensor;
  Graph graph;
  return evaluateNode(graph.addNode(CastOp{to}, {graph.addInput("x", tensor.type())}), {tensor})
      .front();
}

class NvdlaProgram final : public LoadableProgram {
public:
  explicit NvdlaProgram(Compiled compiled)
      : compiled_(std::move(compiled)), network_(*compiled_.network) {}

  void write(StringRef path) const override {
    if (isBareMetal())
      return writeBareMetalCode(compiled_, bareMetalOptions(compiled_.settings), path);
    OutputFiles files;
    writeLoadable(compiled_.emitted.loadable, files.open(path));
    files.commit();
  }

  Tensors run(ArrayRef<Tensor> inputs, const RunOptions &options) override {
    const Buffers packed = packInputs(inputs);
    if (!options.keepFolder.empty())
      writeForRunner(options.keepFolder, packed);
    if (!options.keepFolder.empty() && isBareMetal())
      write(options.keepFolder);
    const Buffers outputs = runBuffers(packed, options);
    if (!options.keepFolder.empty()) {
      OutputFiles files;
      addBuffers(files, joinPath(options.keepFolder, "output_"), outputs);
      files.commit();
    }
    Tensors tensors;
    for (auto [port, bytes] : llvm::zip(network_.outputs, outputs)) {
      Tensor floats(ElementType::F32, port.type.sizes());
      unpackPort(network_, port, bytes, floats.mutableData<float>());
      tensors.push_back(converted(floats, port.type.element));
    }
    return tensors;
  }

  Buffers runBuffers(const Buffers &inputs, const RunOptions &options) const override {
    if (!options.runner.empty())
      return callRunner(inputs, options.runner);
    if (!isBareMetal())
      return simulate(inputs, options);
    // Registers name no layers, so those are followed on the loadable.
    if (options.onLayer)
      simulate(inputs, options);
    return runOnSimulatedBoard(inputs);
  }

  const Compiled &compiled() const override { return compiled_; }
  Profile profile(ArrayRef<Tensor>, const RunOptions &) override { return profileOf(compiled_); }

  void bench(ArrayRef<Tensor>, const RunOptions &, llvm::raw_ostream &os) override {
    const Hardware &hardware = network_.hardware;
    const ProgramCosts total = costs();
    auto printRow = [&](double cycles, StringRef label) {
      os << llvm::format("%10.0f %9.3f %6.1f%%  ", cycles, cycles / hardware.clockMHz / 1e3,
                         100 * cycles / std::max(total.cycles, 1.0))
         << label << "\n";
    };
    os << "    cycles        ms   share  layer\n";
    llvm::MapVector<const Layer *, double> cyclesByLayer;
    for (const Tile &tile : compiled_.schedule.tiles)
      cyclesByLayer[tile.layer] += double(tile.cycles);
    for (const auto &[layer, cycles] : cyclesByLayer)
      printRow(cycles, text(layer->name, ": ", summarize(*layer)));
    printRow(total.cycles, "total");
    os << text("\nestimated for ", hardware.config.name, " at ", hardware.clockMHz, " MHz and ",
               hardware.dramBytesPerCycle * hardware.clockMHz / 1e3, " GB/s, without CPU tasks\n",
               "constants: ", total.weightBytes, " bytes\nactivation pool: ", total.workingBytes,
               " bytes\n");
  }

  double tolerance() const override {
    return network_.hardware.precision == Precision::Int8 ? kInt8Tolerance : kHalfTolerance;
  }

  ProgramCosts costs() const override {
    return {double(compiled_.schedule.cycles()), compiled_.emitted.constantBytes,
            network_.poolBytes};
  }

private:
  bool isBareMetal() const { return network_.hardware.runtime == Runtime::BareMetal; }

  Buffers packInputs(ArrayRef<Tensor> inputs) const {
    Buffers buffers;
    for (auto [port, input] : llvm::zip(network_.inputs, inputs))
      buffers.push_back(packPort(network_, port, converted(input, ElementType::F32).data<float>()));
    return buffers;
  }

  sim::Options strictSimulation() const {
    sim::Options simulation{network_.hardware.config, compiled_.settings.descriptors, true};
    simulation.runtime = network_.hardware.runtime;
    return simulation;
  }

  Buffers simulate(const Buffers &inputs, const RunOptions &options) const {
    sim::Options simulation = strictSimulation();
    simulation.threads = options.threads;
    Trace trace(compiled_);
    if (options.onLayer)
      simulation.afterOperation = [&](const sim::CompletedOperation &done) { trace.record(done); };
    const std::vector<ArrayRef<uint8_t>> views(inputs.begin(), inputs.end());
    Buffers outputs = sim::simulate(compiled_.emitted.loadable, views, simulation).outputs;
    if (options.onLayer)
      trace.report(inputs, outputs, options.onLayer);
    return outputs;
  }

  void writeForRunner(StringRef folder, const Buffers &inputs) const {
    OutputFiles files;
    writeLoadable(compiled_.emitted.loadable, files.open(joinPath(folder, kLoadableName)));
    addBuffers(files, joinPath(folder, "input_"), inputs);
    files.commit();
  }

  Buffers runOnSimulatedBoard(const Buffers &inputs) const {
    std::call_once(boardOnce_, [&] {
      // The registers cannot show a read of bytes never written, since the whole arena is cleaned.
      sim::check(compiled_.emitted.loadable, strictSimulation());
      board_.emplace(compiled_);
    });
    return runOnFiles({board_->program()}, {}, "the bare-metal code", inputs, ScratchFolder());
  }

  Buffers callRunner(const Buffers &inputs, std::vector<std::string> command) const {
    const ScratchFolder folder;
    writeForRunner(folder.path(), {});
    command.push_back(folder.file(kLoadableName));
    // A runner need not know the options that are at their defaults.
    std::vector<std::string> options;
    if (compiled_.settings.configName != HardwareConfig().name)
      options.insert(options.end(), {"--config", compiled_.settings.configName});
    if (compiled_.settings.descriptors == DescriptorLayout::Y2018)
      options.insert(options.end(), {"--descriptors", "2018"});
    return runOnFiles(command, options, text("the runner ", quoted(command.front())), inputs,
                      folder);
  }

  /// The command takes its buffers as nvdla-sim does, before `options`.
  Buffers runOnFiles(std::vector<std::string> command, ArrayRef<std::string> options,
                     StringRef subject, const Buffers &inputs, const ScratchFolder &folder) const {
    OutputFiles files;
    addBuffers(files, folder.file("input_"), inputs);
    files.commit();
    for (size_t i = 0; i < inputs.size(); ++i)
      command.insert(command.end(), {"--input", bufferPath(folder.file("input_"), i)});
    command.insert(command.end(), {"--output-prefix", folder.file("output_")});
    llvm::append_range(command, options);
    if (const ProcessResult result = runProcess(command); result.status != 0)
      refuse(subject, " failed with status ", result.status, ":\n",
             StringRef(result.output).rtrim());

    Buffers outputs;
    for (const NamedView &port : network_.outputs) {
      const std::string path = bufferPath(folder.file("output_"), outputs.size());
      const int64_t expected = network_.storedBytes(*port.view.feature);
      outputs.push_back(fileExists(path) ? mapFile(path).bytes.vec() : Bytes());
      if (int64_t(outputs.back().size()) < expected)
        refuse("the runner wrote ", outputs.back().size(), " bytes for output ", quoted(port.name),
               ", which has ", expected);
    }
    return outputs;
  }

  const Compiled compiled_;
  const Network &network_;
  mutable std::once_flag boardOnce_;
  mutable std::optional<SimulatedBoard> board_;
};

} // namespace

void addBuffers(OutputFiles &files, StringRef prefix, const Buffers &buffers) {
  for (size_t index = 0; index < buffers.size(); ++index)
    files.add(bufferPath(prefix, index), ArrayRef(buffers[index]));
}

std::unique_ptr<LoadableProgram> makeProgram(Compiled compiled) {
  return std::make_unique<NvdlaProgram>(std::move(compiled));
}

} // namespace dlac::nvdla::backend
