// Where a program's time and memory go, layer by layer.
#pragma once

#include "support/Error.h"

#include <vector>

namespace dlac {

/// What computes layers, with the two limits of its roofline.
struct ProcessorProfile {
  std::string name;
  double flopsPerSecond = 0;
  double bytesPerSecond = 0;
  /// Whether its times come from a cost model rather than a clock.
  bool isEstimated = false;
  /// The arena, or the activation pool.
  int64_t workingBytes = 0;
};

/// What a layer's time is spent on.
enum class Limit { None, Compute, Memory, StartUp };

StringRef spelling(Limit limit);

struct LayerProfile {
  /// As Node::describe gives it.
  std::string name;
  /// What the layer does, or the type of its result.
  std::string detail;
  std::string engine;
  /// A position in Profile::processors.
  size_t processor = 0;

  double seconds = 0;
  Limit limit = Limit::None;
  /// A multiply-add counts two.
  double flops = 0;
  int64_t movedBytes = 0;
  /// The part of its processor's working memory that is in use while it runs.
  int64_t liveBytes = 0;

  /// The positions of the earlier layers whose results it reads, in the order of its operands.
  std::vector<size_t> sources;
  /// Which of the program's inputs it reads, and which outputs it writes.
  std::vector<size_t> inputPorts, outputPorts;
  /// The model's tensors that it computes.
  std::vector<std::string> valueNames;
};

struct Profile {
  std::vector<ProcessorProfile> processors;
  /// In execution order.
  std::vector<LayerProfile> layers;

  double seconds() const;
  /// Puts the layers of `inner` in the place of the one that calls it. That layer's sources make
  /// the inputs of `inner`, and its readers take the outputs, one each and in order.
  void expand(size_t position, const Profile &inner);
};

/// A table of the layers, and the total of each processor.
void printProfile(const Profile &profile, llvm::raw_ostream &os);

} // namespace dlac
