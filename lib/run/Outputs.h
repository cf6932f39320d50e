// From a program's results to the tensors of the model's outputs.
#pragma once

#include "run/ModelRunner.h"

namespace dlac {

struct ModelOutput {
  /// The elements of a sequence are "name.0", "name.1" and so on.
  std::string name;
  Tensor tensor;
  /// The result that it comes from, and whether it is all of that.
  size_t source = 0;
  bool isWhole = true;
};

/// The results, with each sequence whose length the data decides taken apart.
std::vector<ModelOutput> modelOutputs(const ModelRunner &runner, const CompiledModel &model,
                                      ArrayRef<Tensor> results);

} // namespace dlac
