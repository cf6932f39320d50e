#include "targets/nvdla/runtime/NvdlaProgram.h"

#include "ir/ops/Elementwise.h"
#include "kernels/Evaluator.h"
#include "targets/nvdla/output/Packing.h"
#include "targets/nvdla/runtime/BareMetalCode.h"
#include "targets/nvdla/runtime/LayerProfiles.h"
#include "targets/nvdla/runtime/Trace.h"
#include "targets/nvdla/schedule/Cost.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Format.h>

#include <mutex>

namespace dlac::nvdla::backend {
namespace {

/// A few roundings to 8 bits, and a range that calibration drew a little too tight.
constexpr double kInt8Tolerance = 0.05;

constexpr char kLoadableName[] = "model.nvdla";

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
    if (network_.hardware.isBareMetal())
      return writeBareMetalCode(compiled_, bareMetalOptions(compiled_.settings), path);
    OutputFiles files;
    writeLoadable(compiled_.emitted.loadable, files.open(path));
    files.commit();
  }

  Tensors run(ArrayRef<Tensor> inputs, const RunOptions &options) override {
    const Buffers packed = packInputs(inputs);
    if (!options.keepFolder.empty())
      writeForRunner(options.keepFolder, packed);
    if (!options.keepFolder.empty() && network_.hardware.isBareMetal())
      write(options.keepFolder);
    Buffers outputs;
    Tensors tensors;
    if (network_.hardware.isBareMetal() && options.runner.empty()) {
      tensors = boardFor(packed, options).runTensors(inputs, packed, outputs);
    } else {
      outputs = runBuffers(packed, options);
      tensors = unpackOutputs(outputs);
    }
    if (!options.keepFolder.empty()) {
      OutputFiles files;
      addBuffers(files, joinPath(options.keepFolder, "output_"), outputs);
      files.commit();
    }
    for (auto [port, tensor] : llvm::zip(network_.outputs, tensors))
      tensor = converted(tensor, port.type.element);
    return tensors;
  }

  Buffers runBuffers(const Buffers &inputs, const RunOptions &options) const override {
    if (!options.runner.empty())
      return callRunner(inputs, options.runner);
    return network_.hardware.isBareMetal() ? boardFor(inputs, options).runRaw(inputs)
                                           : simulate(inputs, options);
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
    const Layer *running = nullptr;
    for (const Tile &tile : compiled_.schedule.tiles) {
      running = tile.kind == Tile::Kind::Prefetch ? running : tile.layer;
      cyclesByLayer[running] += double(tile.cycles);
    }
    for (const auto &[layer, cycles] : cyclesByLayer)
      printRow(cycles, text(layer->name, ": ", summarize(*layer)));
    printRow(double(setUpCycles(compiled_.schedule, network_.hardware)),
             "the driver's set-up and lookup tables");
    printRow(total.cycles, "total");
    os << text("\nestimated for ", hardware.config.name, " at ", hardware.clockMHz, " MHz and ",
               hardware.dramBytesPerCycle * hardware.clockMHz / 1e3,
               " GB/s, with a memory latency of ", hardware.memoryLatency,
               " cycles, without CPU tasks\n", "constants: ", total.weightBytes,
               " bytes\nactivation pool: ", total.workingBytes, " bytes\n");
    if (hardware.sramBytes > 0)
      os << "SRAM: " << compiled_.schedule.sramBytes << " of " << hardware.sramBytes << " bytes\n";
  }

  double tolerance() const override {
    return network_.hardware.precision == Precision::Int8 ? kInt8Tolerance : kHalfTolerance;
  }

  ProgramCosts costs() const override {
    return {
        double(setUpCycles(compiled_.schedule, network_.hardware) + compiled_.schedule.cycles()),
        compiled_.emitted.constantBytes, network_.poolBytes};
  }

private:
  Buffers packInputs(ArrayRef<Tensor> inputs) const {
    Buffers buffers;
    for (auto [port, input] : llvm::zip(network_.inputs, inputs))
      buffers.push_back(packPort(network_, port, converted(input, ElementType::F32).data<float>()));
    return buffers;
  }

  Tensors unpackOutputs(const Buffers &outputs) const {
    Tensors tensors;
    for (auto [port, bytes] : llvm::zip(network_.outputs, outputs)) {
      Tensor &floats = tensors.emplace_back(ElementType::F32, port.type.sizes());
      unpackPort(network_, port, bytes, floats.mutableData<float>());
    }
    return tensors;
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

  /// Registers name no layers, so it first follows those on the loadable if they are asked for.
  const SimulatedBoard &boardFor(const Buffers &inputs, const RunOptions &options) const {
    if (options.onLayer)
      simulate(inputs, options);
    std::call_once(boardOnce_, [&] {
      // The registers cannot show a read of bytes never written, since the whole arena is cleaned.
      sim::check(compiled_.emitted.loadable, strictSimulation());
      board_.emplace(compiled_);
    });
    return *board_;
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
    if (compiled_.schedule.sramBytes > 0)
      options.insert(options.end(), {"--runtime", "baremetal"});
    if (const ProcessResult result = runOnBuffers(command, options, inputs, folder);
        result.status != 0)
      refuse("the runner ", quoted(command.front()), " failed with status ", result.status, ":\n",
             StringRef(result.output).rtrim());

    Buffers outputs;
    for (const NamedView &port : network_.outputs) {
      const int64_t expected = network_.storedBytes(*port.view.feature);
      outputs.push_back(readBuffer(folder.file("output_"), outputs.size()));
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

std::unique_ptr<LoadableProgram> makeProgram(Compiled compiled) {
  return std::make_unique<NvdlaProgram>(std::move(compiled));
}

} // namespace dlac::nvdla::backend
