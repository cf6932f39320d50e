// The samples in a folder of calibration data. Whatever is not used gets a warning.
#pragma once

#include "run/Inputs.h"

namespace dlac {

/// One file for each input of the model, or one .npz file for all.
using SampleFiles = std::vector<std::string>;

/// In the folder and below it. Refuses if there are none.
std::vector<SampleFiles> findSampleFiles(StringRef folder, ArrayRef<ModelPort> ports);

/// Arrays may hold many samples.
std::vector<PortValues> readSamples(const ModelRunner &runner, const SampleFiles &files,
                                    const ImageNormalization &normalization);

} // namespace dlac
