// How much work a node is, by its operator's definition. Symbolic sizes count at their bounds.
#pragma once

#include "ir/Graph.h"

namespace dlac {

/// Of convolutions and MatMuls, in regions too.
double multiplyAdds(const Node &node);

/// The elements that it reads and writes. A reshape has none.
double touchedElements(const Node &node);

/// On one core of the kind that sits beside an accelerator. It is a fixed model rather than a
/// measurement, so that a model is partitioned in the same way on every machine.
double cpuSeconds(const Node &node);

} // namespace dlac
