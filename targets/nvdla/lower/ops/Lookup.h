// A Gather from a constant table by indices that come at run time, such as an embedding of tokens.
#pragma once

#include "targets/nvdla/lower/Rules.h"

namespace dlac::nvdla::backend {

bool isLookup(const Node &node);

/// Whether it is made of integers that only lookups read. The device holds those in fp16.
bool holdsIndices(const Value &value);

/// For a GatherOp.
Constraint hasConstantIndicesOrTable();

/// An index outside the table gives zeros.
Operand lowerLookup(Context &context, const Node &node);

} // namespace dlac::nvdla::backend
