// Gives a graph's image inputs and outputs the layout that its caller has.
#pragma once

#include "ir/Graph.h"

namespace dlac {

enum class IoLayout { Model, Nchw, Nhwc };

/// For each input and output, the transpose from the model's tensor to the graph's, or nothing.
struct PortTransposes {
  std::vector<Ints> inputs;
  std::vector<Ints> outputs;
};

/// Of an input of rank 4, by the rule below.
bool isNhwcInput(const Value &input);

/// Concerns ports of rank 4. One counts as NHWC if the simplified graph transposes it to or from
/// NCHW at once, and as NCHW otherwise.
PortTransposes changeIoLayout(Graph &graph, IoLayout layout);

} // namespace dlac
