// What a model keeps from one run to the next. Each piece becomes an input, and an output that
// holds its next value. All of them start as zeros.
#pragma once

#include "frontend/tflite/format/Model.h"

namespace dlac::importer::tflite {

struct StatePiece {
  enum class Kind {
    /// A variable tensor of the first subgraph, as an LSTM has.
    Tensor,
    /// A resource variable that the first subgraph assigns.
    Variable,
    /// A bool that is true after the first run. A model has it if another piece has to start as
    /// something else than zeros.
    Started
  };

  Kind kind;
  std::string name;
  TensorType type;
  int64_t tensor = -1;
};

std::vector<StatePiece> findState(const Model &model);

/// The resource variable that a VAR_HANDLE operator stands for.
std::string variableName(const Operator &handle);

/// What LiteRT fills a variable tensor with before the first run.
int64_t initialElement(const TensorInfo &variable);

} // namespace dlac::importer::tflite
