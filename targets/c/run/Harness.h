// Runs generated code in a process of its own, where a fault in it cannot take dlac down.
#pragma once

#include "target/Target.h"
#include "targets/c/emit/ModelText.h"
#include "targets/c/run/Worker.h"

#include <mutex>

namespace dlac::c {

struct Timings {
  /// The least seen, for each node of the graph and for all together.
  std::vector<double> layerSeconds;
  double totalSeconds = 0;
  double peakFlopsPerSecond = 0;
};

struct BuildOptions {
  /// Too little work to repay the optimiser's time.
  bool isTiny = false;
  std::vector<std::string> linkFlags;
};

class Harness {
public:
  /// Builds with $CC, or else cc. $DLAC_CFLAGS takes the place of the default flags.
  Harness(const Graph &graph, const ModelText &model, const TextOptions &options,
          const BuildOptions &build);

  /// `options.onLayer` needs a model with probes, and gets no tolerance. The process stays for the
  /// next run, and concurrent runs get one each.
  Tensors run(ArrayRef<Tensor> inputs, const RunOptions &options);
  /// Needs a model with probes.
  Timings bench(ArrayRef<Tensor> inputs, const RunOptions &options);

private:
  enum class RunMode { Run, Trace, Bench };
  struct Answer {
    Tensors outputs;
    std::vector<double> times;
  };

  std::unique_ptr<Worker> takeWorker(const RunOptions &options);
  Answer ask(RunMode mode, ArrayRef<Tensor> inputs, const RunOptions &options);
  Answer readAnswer(Worker &worker, const RunOptions &options) const;

  const Graph &graph_;
  std::vector<const Node *> layers_;
  ScratchFolder folder_;
  std::mutex idleMutex_;
  std::vector<std::unique_ptr<Worker>> idleWorkers_;
};

} // namespace dlac::c
