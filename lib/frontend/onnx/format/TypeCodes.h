// ONNX's numbers for element types.
#pragma once

#include "ir/Type.h"

namespace dlac::importer {

constexpr int kStringCode = 8;

/// Refuses strings, complex numbers and codes that it does not know.
ElementType elementOfCode(int64_t code);
int codeOfElement(ElementType element);

inline bool isHalf(ElementType element) {
  return element == ElementType::F16 || element == ElementType::BF16;
}

} // namespace dlac::importer
