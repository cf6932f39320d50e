// Lets verification see the model's NCHW tensors, which the fast path holds as NHWC.
#pragma once

#include "ir/Tensor.h"

#include <map>

namespace dlac::tuned {

/// The channels of an NHWC tensor that hold a tensor of the model.
struct NhwcAlias {
  std::string name;
  int64_t firstChannel = 0;
  int64_t channels = 0;
  int64_t rank = 4;

  Tensor nchwOf(const Tensor &nhwc) const {
    const int64_t area = nhwc.size(1) * nhwc.size(2);
    Tensor nchw(ElementType::F32, {nhwc.size(0), channels, nhwc.size(1), nhwc.size(2)});
    const float *from = nhwc.data<float>().data();
    float *next = nchw.mutableData<float>().data();
    for (int64_t n = 0; n < nhwc.size(0); ++n)
      for (int64_t c = firstChannel; c < firstChannel + channels; ++c)
        for (int64_t i = n * area; i < (n + 1) * area; ++i)
          *next++ = from[i * nhwc.size(3) + c];
    return rank == 3 ? nchw.reshaped({nhwc.size(0), channels, area}) : nchw;
  }
};

/// By the name of the NHWC tensor, which passes hand on when they replace a value.
using NhwcAliases = std::map<std::string, NhwcAlias>;

} // namespace dlac::tuned
