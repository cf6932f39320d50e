// Making and reading tensors in tests.
#pragma once

#include "ir/text/Text.h"
#include "kernels/Evaluator.h"

#include <gtest/gtest.h>

#include <random>

namespace dlac::testing {

using Numbers = std::vector<double>;

/// Multiples of 1/8 in [-2, 2], or small integers: sums of their products are exact.
inline Tensor randomTensor(const TensorType &type, std::mt19937 &random) {
  Tensor tensor(type);
  for (int64_t i = 0; i < tensor.elementCount(); ++i) {
    const int64_t draw = int64_t(random() % 33) - 16;
    if (isFloat(type.element))
      tensor.setNumber(i, double(draw) / 8);
    else
      tensor.setInteger(i, type.element == ElementType::Bool ? draw & 1 : draw);
  }
  return tensor;
}

inline Tensors randomInputs(const Graph &graph, unsigned seed = 1) {
  std::mt19937 random(seed);
  Tensors inputs;
  for (const Value *input : graph.inputs())
    inputs.push_back(randomTensor(input->type(), random));
  return inputs;
}

inline Numbers numbers(const Tensor &tensor) {
  Numbers result;
  for (int64_t i = 0; i < tensor.elementCount(); ++i)
    result.push_back(tensor.numberAt(i));
  return result;
}

/// %y, where the lines define it from constants.
inline Tensor evaluateLines(StringRef lines) {
  return evaluateGraph(*parseGraph(text("graph {", lines, " output y %y }")), {})[0];
}

/// The message with which `body` refuses, or nothing if it does not.
template <class Body>
std::string refusalOf(Body body) {
  try {
    body();
  } catch (const Error &error) {
    return error.what();
  }
  return {};
}

} // namespace dlac::testing
