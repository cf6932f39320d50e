// What dlac knows about a loadable that the format has no field for. It travels as versioned JSON
// in a blob that no memory refers to, which NVIDIA's runtime ignores. It never affects execution.
#pragma once

#include "loadable/Config.h"
#include "loadable/Loadable.h"
#include "loadable/PortScale.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace dlac::nvdla {

struct Annotations {
  /// real value = scale * (stored value - zeroPoint)
  struct Quantization {
    std::string tensor;
    double scale = 1;
    int64_t zeroPoint = 0;
  };

  /// For the elements of its buffer by channel, row and column. It has no Quantization besides.
  struct ScaledPort {
    /// The tensor's place in the loadable's list, since an input and an output may share a name.
    int64_t tensor = 0;
    PortScale scale;
  };

  /// A port as the model has it: [outer, channels, inner], where outer x inner are the buffer's
  /// pixels. Readers that do not know these lose nothing that they had.
  struct ModelPort {
    std::string type; ///< Such as f32.
    std::vector<int64_t> sizes;
    int64_t outer = 1, channels = 1;
    bool saturates = false;   ///< The model's own quantisation clips to the port's range.
    bool takesPixels = false; ///< Those of --input-format, in the tensor's place.
  };

  std::string config; ///< The name of the configuration that it was built for.
  std::vector<Quantization> quantization;
  std::vector<std::vector<std::string>> operationNames; ///< By task, then by operation.
  std::vector<ScaledPort> scaledPorts;
  std::vector<int64_t> dataLayout;   ///< Of that configuration, or empty.
  std::vector<ModelPort> modelPorts; ///< By tensor, or empty.

  /// Refuses hardware on which the loadable's data would be read wrongly, as far as it tells.
  /// Unless it `convolves`, only the atom matters.
  void requireLayoutOf(const HardwareConfig &hardware, llvm::function_ref<bool()> convolves) const;
  /// Empty if the tensor has none.
  PortScale scaleOf(int64_t tensor) const;
  /// Null if it has none. Tensors that share a name have their entries in their own order.
  const Quantization *quantizationOf(ArrayRef<TensorDescriptor> tensors, size_t tensor) const;
  /// Empty if it has none.
  StringRef operationName(size_t task, size_t operation) const;
  /// " (name)" with control characters made visible, to follow an operation's number; or empty.
  std::string operationSuffix(size_t task, size_t operation) const;
};

void annotate(Loadable &loadable, const Annotations &annotations);

/// Empty for another compiler's loadable. Refuses a damaged blob or one of a later version.
Annotations readAnnotations(const Loadable &loadable);

} // namespace dlac::nvdla
