// The text form of the machine IR, which docs/ir.md describes.
#pragma once

#include "ir/text/Text.h"
#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {

constexpr int kNetworkTextVersion = 2;

std::string printNetwork(const Network &network, PrintedConstants constants);

/// Fills an empty network, and verifies it. A refusal names the line.
void parseNetwork(StringRef source, Network &network);

} // namespace dlac::nvdla::backend
