// Between a tensor's real numbers and the buffer that holds it.
#pragma once

#include "loadable/Annotations.h"
#include "targets/nvdla/ir/Numbers.h"

namespace dlac::nvdla::backend {

/// The elements are in row-major order. These two honour the port's scale.
Bytes packPort(const Network &network, const NamedView &port, ArrayRef<float> elements);
void unpackPort(const Network &network, const NamedView &port, ArrayRef<uint8_t> memory,
                MutableArrayRef<float> elements);

/// The scale of a port that has one, as a loadable records it: with its quantisation parameters
/// taken in, and for the elements by channel, row and column.
PortScale scaleOfBuffer(const NamedView &port);

/// How the model's tensor lies in the port's buffer.
Annotations::ModelPort modelPortOf(const NamedView &port);

} // namespace dlac::nvdla::backend
