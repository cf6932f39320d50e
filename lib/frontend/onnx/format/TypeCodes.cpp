#include "frontend/onnx/format/TypeCodes.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::importer {
namespace {

using enum ElementType;

// Numbers rather than ONNX's enum, which ends at 16 in older releases of the library.
constexpr std::pair<int, ElementType> kCodes[] = {
    {1, F32},   {2, U8},        {3, I8},          {4, U16},     {5, I16},         {6, I32},
    {7, I64},   {9, Bool},      {10, F16},        {11, F64},    {12, U32},        {13, U64},
    {16, BF16}, {17, F8E4M3FN}, {18, F8E4M3FNUZ}, {19, F8E5M2}, {20, F8E5M2FNUZ}, {21, U4},
    {22, I4},   {23, F4E2M1},   {24, F8E8M0},     {25, U2},     {26, I2}};

constexpr int kComplex64 = 14;
constexpr int kComplex128 = 15;

} // namespace

ElementType elementOfCode(int64_t code) {
  for (const auto &[known, element] : kCodes)
    if (known == code)
      return element;
  if (code == kStringCode)
    refuse("string tensors are not supported");
  if (code == kComplex64 || code == kComplex128)
    refuse("complex tensors are not supported");
  refuse("element type ", code, " is not one that dlac knows");
}

int codeOfElement(ElementType element) {
  return llvm::find_if(kCodes, [&](auto entry) { return entry.second == element; })->first;
}

} // namespace dlac::importer
