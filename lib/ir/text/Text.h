// The text form of a graph, which docs/ir.md describes.
#pragma once

#include "ir/Graph.h"

namespace dlac {

constexpr int kTextVersion = 1;

/// Only `All` can be parsed back.
enum class PrintedConstants { All, Small };

std::string printGraph(const Graph &graph, PrintedConstants constants = PrintedConstants::All);

/// `extraOps` are operators beside the core ones, such as a target's own.
std::unique_ptr<Graph> parseGraph(StringRef source, ArrayRef<Op> extraOps = {});

} // namespace dlac
