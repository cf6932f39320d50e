// The steps between lowering and emission, in the order in which they run.
#pragma once

#include "targets/nvdla/schedule/Schedule.h"

namespace dlac::nvdla::backend {

/// Drops the layers that no output needs.
void removeDeadLayers(Network &network, const Settings &settings);

/// Turns inputs into pixels where the user asks for it, or where image mode is faster.
void chooseInputFormats(Network &network, const Settings &settings);

/// Afterwards every convolution can be tiled, every weight is within fp16's range, and each layer's
/// steps fit the SDP.
void legalizeLayers(Network &network, const Settings &settings);

/// Moves element-wise layers into the SDP pass of the layer that computes their input.
void fuseSteps(Network &network, const Settings &settings);

/// Makes a layer of each image of a convolution with computed weights.
void separateProducts(Network &network, const Settings &settings);

/// Makes the sum of two 1x1 convolutions one convolution of both inputs.
void mergeSums(Network &network, const Settings &settings);

/// Has a copy make each large constant that repeats itself.
void repeatConstants(Network &network, const Settings &settings);

/// Lets a feature that is copied into another one live there instead.
void placeInPlace(Network &network, const Settings &settings);

/// Plans each convolution, and fuses pooling where that is faster.
void chooseModes(Network &network, const Settings &settings);

/// Packs the last few channels that a convolution gives a fully connected layer into whole atoms.
void packTails(Network &network, const Settings &settings);

/// Reorders the layers for less memory and more overlap, plans neighbouring convolutions together
/// or for SRAM, and returns the verified schedule.
Schedule scheduleLayers(Network &network, const Settings &settings);

/// Gives each scratch feature its offset in the activation pool.
void allocateMemory(Network &network, const Settings &settings);

} // namespace dlac::nvdla::backend
