// How generated C gets a dense tensor into an input's buffer, or out of an output's.
#pragma once

#include "ir/Type.h"
#include "loadable/Annotations.h"
#include "loadable/Config.h"

namespace dlac::nvdla::exporter {

struct Port {
  enum class Kind {
    Numbers, ///< Converted one by one.
    Pixels,  ///< Dense rows, copied to the device's line stride.
    Raw,     ///< A layout that only the user knows: the buffer is copied as it is.
  };

  std::string name;
  Kind kind = Kind::Raw;
  /// Of the dense tensor.
  ElementType element = ElementType::U8;
  Ints sizes;

  /// dlac_convert.h explains these.
  int64_t outer = 1, channels = 0, inner = 0, width = 0, lanes = 0;
  int64_t pixelBytes = 0, lineBytes = 0, surfaceBytes = 0, bufferBytes = 0;
  double scale = 0;
  int64_t zeroPoint = 0;
  bool saturates = false;
  PortScale portScale;

  int64_t tensorBytes() const;
  /// From [channels, pixels] to the model's shape, and its type if generated C can convert that.
  void takeShape(const Annotations::ModelPort &model);
};

/// The inputs and then the outputs, as the model has them if dlac recorded that, and otherwise as
/// [channels, height, width].
std::vector<Port> portsOf(const Loadable &loadable, const HardwareConfig &config);

/// The bodies of C functions that return 0, or 1 for a value that does not fit. `tensor` and
/// `buffer` are expressions. They need dlac_convert.h.
std::string packingBody(const Port &port, StringRef tensor, StringRef buffer);
std::string unpackingBody(const Port &port, StringRef buffer, StringRef tensor);

} // namespace dlac::nvdla::exporter
