// Ties a calibration table to the model that it was measured on.
#pragma once

#include "frontend/Import.h"
#include "quant/Table.h"

namespace dlac {

quant::ModelRecord recordModel(StringRef modelPath, const ImportOptions &options);

/// Refuses a table that records another model. One without a record is taken on trust.
void checkTableModel(StringRef tablePath, StringRef modelPath, const ImportOptions &options);

} // namespace dlac
