#include "targets/c/run/Harness.h"

#include "kernels/SizeBindings.h"
#include "support/system/OutputFile.h"
#include "support/system/Process.h"

namespace dlac::c {
namespace {

/// The flags to try in turn. Not every compiler has OpenMP or knows -march=native.
std::vector<std::string> flagChoices(const BuildOptions &build) {
  if (const std::string given = environment("DLAC_CFLAGS"); !given.empty())
    return {given};
  if (build.isTiny)
    return {"-O1 -march=native", "-O1"};
  return {"-O3 -march=native -fopenmp", "-O3 -march=native", "-O3 -fopenmp", "-O3"};
}

void compile(ArrayRef<std::string> sources, const std::string &program, const BuildOptions &build) {
  const std::string compiler = environment("CC", "cc");
  ProcessResult result;
  for (const std::string &flags : flagChoices(build)) {
    std::vector<std::string> command = splitCommand(compiler + " " + flags);
    command.insert(command.end(), {"-pipe", "-o", program});
    llvm::append_range(command, sources);
    llvm::append_range(command, build.linkFlags);
    command.emplace_back("-lm");
    result = withContext("the C target needs a C compiler, which CC can name",
                         [&] { return runProcess(command); });
    if (result.status == 0)
      return;
  }
  refuse(quoted(compiler), " could not build the generated C:\n",
         StringRef(result.output).take_front(kMostShownBytes).rtrim());
}

std::string harnessText(const Graph &graph, const TextOptions &options) {
  const bool hasProbes = options.probes == Probes::EachLayer;
  return text("#define _POSIX_C_SOURCE 200809L\n",
              hasProbes ? text("#define LAYER_COUNT ", graph.nodes().size(), "\n") : "",
              fixedText("prelude.h"), programPreamble(graph, options.name),
              fixedText("harness.c", options.name));
}

/// What stands before each piece of an answer. text/harness.c describes the protocol.
struct Header {
  enum : int64_t { LayerResult, OutputResult, Times, Refusal, Done, DeviceCall } kind;
  int64_t position;
  int64_t result;
  int64_t bytes;
  int64_t sizes[kMaxRank];
};
static_assert(sizeof(Header) == 16 * sizeof(int64_t));

template <class T>
MutableArrayRef<uint8_t> bytesOf(T *elements, size_t count) {
  return {reinterpret_cast<uint8_t *>(elements), count * sizeof(T)};
}

Tensor receiveTensor(Worker &worker, const Header &header, const Value &value) {
  const ElementType element = unpackedType(value.element());
  Tensor tensor = value.type().isStatic() ? Tensor(element, value.sizes())
                                          : Tensor(element, {header.sizes, size_t(value.rank())});
  if (header.bytes != int64_t(tensor.bytes().size()))
    refuse("the generated program gave ", header.bytes, " bytes for ", tensor.type());
  worker.receive(tensor.mutableBytes());
  return tensor.packedAs(value.element());
}

std::string receiveText(Worker &worker, const Header &header) {
  std::string words(header.bytes, ' ');
  worker.receive(bytesOf(words.data(), words.size()));
  return words;
}

void answerDeviceCall(Worker &worker, Header header, const RunOptions &options) {
  const std::string name = receiveText(worker, header);
  Buffers inputs(header.position);
  for (std::vector<uint8_t> &input : inputs) {
    worker.receive(bytesOf(&header, 1));
    input.resize(header.bytes);
    worker.receive(input);
  }
  for (const std::vector<uint8_t> &output : options.onDeviceCall(name, inputs)) {
    auto bytes = int64_t(output.size());
    worker.send(bytesOf(&bytes, 1));
    worker.send(output);
  }
}

} // namespace

Harness::Harness(const Graph &graph, const ModelText &model, const TextOptions &options,
                 const BuildOptions &build)
    : graph_(graph) {
  for (const Node &node : graph.nodes())
    layers_.push_back(&node);
  OutputFiles files;
  files.add(folder_.file(options.name + ".h"), model.header);
  files.add(folder_.file(options.name + ".c"), model.source);
  files.add(folder_.file("dlac-harness.c"), harnessText(graph, options));
  model.weights.writeFile(files.open(folder_.file("weights")));
  files.commit();
  compile({folder_.file(options.name + ".c"), folder_.file("dlac-harness.c")},
          folder_.file("harness"), build);
}

std::unique_ptr<Worker> Harness::takeWorker(const RunOptions &options) {
  const std::lock_guard lock(idleMutex_);
  if (options.runner.empty() && !idleWorkers_.empty() && idleWorkers_.back()->isOurs()) {
    std::unique_ptr<Worker> worker = std::move(idleWorkers_.back());
    idleWorkers_.pop_back();
    return worker;
  }
  std::vector<std::string> command = options.runner;
  command.insert(command.end(), {folder_.file("harness"), folder_.file("weights")});
  return std::make_unique<Worker>(command);
}

Harness::Answer Harness::readAnswer(Worker &worker, const RunOptions &options) const {
  Answer answer;
  for (Header header{};;) {
    worker.receive(bytesOf(&header, 1));
    if (header.kind == Header::LayerResult) {
      const Node &layer = *layers_.at(header.position);
      const Value &result = *layer.output(header.result);
      options.onLayer({layer.describe(), result.name, receiveTensor(worker, header, result)});
    } else if (header.kind == Header::OutputResult) {
      answer.outputs.push_back(
          receiveTensor(worker, header, *graph_.outputs()[header.position].value));
    } else if (header.kind == Header::Times) {
      answer.times.resize(header.bytes / sizeof(double));
      worker.receive(bytesOf(answer.times.data(), answer.times.size()));
    } else if (header.kind == Header::Refusal) {
      refuse(receiveText(worker, header));
    } else if (header.kind == Header::DeviceCall) {
      answerDeviceCall(worker, header, options);
    } else {
      return answer;
    }
  }
}

Harness::Answer Harness::ask(RunMode mode, ArrayRef<Tensor> inputs, const RunOptions &options) {
  const SizeBindings sizes = bindInputs(graph_, inputs);
  Ints request = {int64_t(mode), options.threads > 0 ? options.threads : availableCpus(),
                  int64_t(options.seed)};
  for (Dim symbol : inputSymbols(graph_))
    request.push_back(sizes.resolve(symbol));
  for (const Tensor &input : inputs)
    request.push_back(input.type().mostBytes());

  std::unique_ptr<Worker> worker = takeWorker(options);
  worker->send(bytesOf(request.data(), request.size()));
  for (const Tensor &input : inputs)
    worker->send(input.unpacked().bytes());
  Answer answer = readAnswer(*worker, options);
  // A runner such as Valgrind gives its verdict when it ends.
  if (!options.runner.empty()) {
    worker->finish();
  } else {
    const std::lock_guard lock(idleMutex_);
    idleWorkers_.push_back(std::move(worker));
  }
  return answer;
}

Tensors Harness::run(ArrayRef<Tensor> inputs, const RunOptions &options) {
  Tensors outputs = ask(options.onLayer ? RunMode::Trace : RunMode::Run, inputs, options).outputs;
  if (!options.keepFolder.empty())
    keepBuffers(options.keepFolder, inputs, outputs);
  return outputs;
}

Timings Harness::bench(ArrayRef<Tensor> inputs, const RunOptions &options) {
  const Answer answer = ask(RunMode::Bench, inputs, options);
  const ArrayRef<double> times = answer.times;
  return {times.drop_back(2).vec(), times.drop_back().back(), times.back()};
}

} // namespace dlac::c
