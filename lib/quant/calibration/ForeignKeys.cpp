#include "quant/calibration/ForeignKeys.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

#include <map>

namespace dlac::quant {
namespace {

/// The 7 of "(Unnamed Layer* 7) [Scale]_output".
std::optional<size_t> unnamedLayerIndex(StringRef key) {
  size_t index = 0;
  if (!key.consume_front("(Unnamed Layer* ") || key.consumeInteger(10, index))
    return {};
  return index;
}

/// A table is keyed by layers if it has a key that only a layer can account for.
void renameLayers(CalibrationTable &table, const LayerTensors &layers) {
  llvm::StringMap<StringRef> results;
  llvm::StringSet<> tensors;
  for (const LayerTensor &result : layers) {
    results.try_emplace(result.layer.name, result.tensor);
    tensors.insert(result.tensor);
  }
  const auto namesOnlyLayer = [&](const TensorStatistics &entry) {
    return results.count(entry.name) && !tensors.contains(entry.name);
  };
  if (llvm::none_of(table.tensors, namesOnlyLayer))
    return;
  // The last entry of a name counts, and one that names the tensor itself is the surer.
  std::stable_partition(
      table.tensors.begin(), table.tensors.end(),
      [&](const TensorStatistics &entry) { return results.count(entry.name) > 0; });
  for (TensorStatistics &entry : table.tensors)
    if (results.count(entry.name))
      entry.name = results.lookup(entry.name).str();
}

/// TensorRT counts the layers that compute. That count is trusted only if it leads each such entry
/// to a tensor that has no other, and leaves none of those out.
void renameUnnamed(CalibrationTable &table, const LayerTensors &layers) {
  std::map<size_t, TensorStatistics *> unnamed;
  llvm::StringSet<> named;
  for (TensorStatistics &entry : table.tensors) {
    if (const std::optional<size_t> index = unnamedLayerIndex(entry.name))
      unnamed[*index] = &entry;
    named.insert(entry.name);
  }
  std::map<size_t, StringRef> overwritten;
  size_t index = 0;
  for (const LayerTensor &result : layers) {
    if (result.layer.opType == "Flatten")
      continue;
    if (!named.contains(result.tensor))
      overwritten[index] = result.tensor;
    ++index;
  }
  if (std::ranges::equal(unnamed, overwritten,
                         [](const auto &a, const auto &b) { return a.first == b.first; }))
    for (const auto &[position, tensor] : overwritten)
      unnamed[position]->name = tensor.str();
}

} // namespace

CalibrationTable readTableFor(StringRef path, const LayerTensors &layers) {
  CalibrationTable table = readTable(path);
  if (table.method == kNvidiaMethod)
    renameLayers(table, layers);
  renameUnnamed(table, layers);
  return table;
}

} // namespace dlac::quant
