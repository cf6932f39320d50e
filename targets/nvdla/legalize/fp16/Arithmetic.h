// What the fp16 rewrites share to read and to build arithmetic.
#pragma once

#include "analysis/NodeKinds.h"
#include "ir/Builder.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace dlac::nvdla::backend {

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
