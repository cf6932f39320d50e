// The files that the C target writes for a model.
#pragma once

#include "targets/c/emit/Layers.h"

#include <map>

namespace dlac::c {

struct TextOptions {
  /// The prefix of the files, the functions and, in upper case, the macros.
  std::string name = "model";
  bool embedsWeights = false;
  Probes probes = Probes::None;
  /// As in CompileOptions.
  std::map<size_t, std::string> inputNotes;
  std::map<std::string, std::vector<std::string>> outputLabels;
  bool isReentrant = true;
};

struct ModelText {
  std::string header;
  /// Without the definition of embedded weights, which writeSource() adds.
  std::string source;
  Weights weights;
};

ModelText generateModelText(const Graph &graph, const NodePlans &plans, const Storage &storage,
                            const TextOptions &options);

void writeSource(const ModelText &model, const TextOptions &options, llvm::raw_ostream &os);

/// What a program around the model starts with: its header, and a description of its ports.
std::string programPreamble(const Graph &graph, StringRef name);

/// The program that --main writes.
std::string exampleText(const Graph &graph, StringRef name);

} // namespace dlac::c
