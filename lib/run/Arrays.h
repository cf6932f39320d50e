// From arrays as people save them to what a model's inputs take.
#pragma once

#include "frontend/tensors/TensorFiles.h"

namespace dlac {

/// f64, which NumPy makes unless it is told otherwise, in the port's float type. Other types stay.
/// Refuses a number that the port's type has no room for.
Tensor withPortType(const Tensor &array, const ModelPort &port);

/// With a batch axis of 1, if the array has one axis less than the port.
Tensor withBatchAxis(const Tensor &array, const ModelPort &port);

/// The samples of an array that holds one, with or without its batch axis, or many along its first
/// axis. An array that fits in no such way is returned as it is.
Tensors splitBatch(const Tensor &array, const ModelPort &port);

/// For each input, the position of its file or array: they have the inputs' names, or else are
/// input_0, input_1, ... or arr_0, arr_1, ... Empty if an input has none.
std::vector<size_t> matchInputs(ArrayRef<std::string> names, ArrayRef<ModelPort> ports);

/// The same for the arrays of an .npz file, of which an only one needs no name. Refuses if an input
/// has none.
std::vector<size_t> matchArrays(ArrayRef<NamedTensor> arrays, ArrayRef<ModelPort> ports);

std::string describePorts(ArrayRef<ModelPort> ports);
std::vector<std::string> namesOf(ArrayRef<NamedTensor> arrays);

} // namespace dlac
