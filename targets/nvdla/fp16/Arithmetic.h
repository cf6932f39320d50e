// What the fp16 rewrites share to read and to build arithmetic.
#pragma once

#include "ir/Builder.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace dlac::nvdla::backend {

bool applies(const Node &node, UnaryFn fn);
bool applies(const Node &node, BinaryFn fn);
/// A convolution, a transposed one or a matrix product whose weights and bias are constant.
bool hasConstantWeights(const Node &node);

/// The operand at which the node has a pole: a divisor, or the base of a negative power. Or null.
Value *poleOperand(const Node &node);
/// The positive constant that keeps the value from 0, as in x + 1e-8 or max(x, 1e-8).
std::optional<double> guardOf(const Value *value);

Value *withNumber(Builder &builder, BinaryFn fn, Value *x, double number);
/// A constant is scaled at once, and a factor of 1 adds nothing.
Value *times(Builder &builder, Value *x, double factor);
Value *mappedConstant(Builder &builder, const Value &constant,
                      llvm::function_ref<double(double)> function);

} // namespace dlac::nvdla::backend
