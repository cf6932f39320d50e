// The part of lowering that knows two precisions: which one a node runs in, and the way between.
#pragma once

#include "targets/nvdla/Settings.h"
#include "targets/nvdla/lower/Rules.h"

namespace dlac::nvdla::backend {

/// Quantize and Dequantize where they do not come in pairs. Integers are held as their own values.
Rules quantizationRules(const Hardware &hardware);

/// What int8 has no form for needs a configuration with fp16.
Constraint hasIntegerForm(const Hardware &hardware);
Constraint hasIntegerOrHalfForm(const Hardware &hardware);

/// Why the device cannot pass this result to the CPU, or empty.
std::string outputViolationInInt8(const Value &result, const Hardware &hardware);
/// Why the CPU cannot pass this value to its user on the device, or empty.
std::string portViolationInInt8(const Value &input, const Node &user, const Hardware &hardware);

/// The model's rounding of an input, which packing it does, if nothing else reads it; else the
/// input.
const Value &roundedOnArrival(const Value &input, const Hardware &hardware);

/// Of an input of the graph.
Precision precisionFor(const Value &input, const Settings &settings);
Precision precisionFor(const Node &node, const Context &context, const Settings &settings);

/// Gives a feature that was made for the value the value's quantisation parameters, if any.
void noteQuantParams(const Value &value, Feature &feature);

/// The same view of a copy of its feature in the other precision.
View converted(Context &context, const Value &value, View view);

} // namespace dlac::nvdla::backend
