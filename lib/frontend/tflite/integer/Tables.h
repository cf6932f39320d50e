// Tables for LookupOp, filled as LiteRT fills its own.
#pragma once

#include "frontend/tflite/graph/OperatorImport.h"

namespace dlac::importer::tflite {

/// The table that takes a tensor of one encoding through a function to another encoding.
Tensor tableOf(llvm::function_ref<float(float)> function, ElementType element,
               const Encoding &input, const Encoding &output);
/// The same for i16, computed in f64.
Tensor preciseTableOf(llvm::function_ref<double(double)> function, const Encoding &input,
                      const Encoding &output);

/// The logistic function or tanh of i16, in 32768ths.
Value *logisticOfInt16(Emitter &e, Value *x, double scale, bool isTanh);

} // namespace dlac::importer::tflite
