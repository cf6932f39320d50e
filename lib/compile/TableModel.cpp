#include "compile/TableModel.h"

#include <llvm/Support/Path.h>

namespace dlac {

quant::ModelRecord recordModel(StringRef modelPath, const ImportOptions &options) {
  return {llvm::sys::path::filename(modelPath).str(), modelFingerprint(modelPath, options)};
}

void checkTableModel(StringRef tablePath, StringRef modelPath, const ImportOptions &options) {
  const quant::CalibrationTable table = quant::readTable(tablePath);
  if (!table.model)
    return;
  if (const std::string found = modelFingerprint(modelPath, options);
      found != table.model->fingerprint)
    refuse(tablePath, ": the table was measured on another model, ", quoted(table.model->file),
           " (", table.model->fingerprint, "), whose nodes or weights differ from those of ",
           quoted(modelPath), " (", found, "); run dlac calibrate on this one");
}

} // namespace dlac
