#pragma once

#include "ir/Graph.h"

#include <gtest/gtest.h>

namespace dlac {

/// The graph of `body`, the text between its braces. An input whose name starts with c becomes a
/// constant of random numbers, and %y is the output.
std::unique_ptr<Graph> graphOf(StringRef body);

/// The operators in order, a pointwise one by its function: "conv relu".
std::string operatorsOf(const Graph &graph);

/// operatorsOf after the common passes. It fails the test if they changed the results.
std::string simplified(StringRef body);

} // namespace dlac
