// What int8 adds to the pipeline. Layers keep their real numbers: each int8 feature gets a scale
// and a zero point, and the integers follow from the scales when a layer is emitted.
#pragma once

#include "targets/nvdla/Settings.h"

namespace dlac::nvdla::backend {

/// Whether the model itself rounds any feature.
bool isQuantized(const Network &network);

/// Gives every int8 feature quantisation parameters, and each copy that changes them a step.
void assignQuantParams(Network &network, const Settings &settings);

/// Rewrites what the integer engines cannot take: weights of nine bits, factors with a zero point.
void adaptToIntegers(Network &network, const Settings &settings);

/// After fusion: refuses results that have no usable range, and turns LUT functions into integer
/// tables.
void finishIntegerLayers(Network &network, const Settings &settings);

/// Scales the layer's filter to whole numbers, and puts the steps that undo this before the others.
void quantizeWeights(Layer &layer);

/// For the sum over a part of this convolution's inputs.
QuantParams quantParamsOfPartialSum(const Layer &layer);

/// Whether the layer ends in a converter that can give its result any scale and zero point.
bool canRescale(const Layer &layer);

} // namespace dlac::nvdla::backend
