#include "run/Arrays.h"

#include "run/ModelRunner.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac {

Tensor withPortType(const Tensor &array, const ModelPort &port) {
  if (array.element() != ElementType::F64 || !port.element || !isFloat(*port.element) ||
      elementBits(*port.element) < 16)
    return array;
  Tensor narrowed = array.convertedTo(*port.element);
  for (int64_t index = 0; index < array.elementCount(); ++index)
    if (std::isfinite(array.numberAt(index)) && !std::isfinite(narrowed.numberAt(index)))
      refuse("it holds ", array.numberAt(index), ", which is too large for input ",
             quoted(port.name), ", ", port);
  return narrowed;
}

Tensor withBatchAxis(const Tensor &array, const ModelPort &port) {
  if (port.kind != PortKind::Tensor || !port.shape || array.rank() == kMaxRank ||
      array.rank() + 1 != int64_t(port.shape->size()))
    return array;
  Ints sizes = array.sizes();
  sizes.insert(sizes.begin(), 1);
  return array.reshaped(sizes);
}

Tensors splitBatch(const Tensor &array, const ModelPort &port) {
  if (const Tensor whole = withBatchAxis(array, port); fitsShape(port, whole))
    return {whole};
  if (array.rank() == 0 || array.elementCount() == 0)
    return {array};

  Ints shape = array.sizes();
  if (array.rank() == int64_t(port.shape->size()))
    shape.front() = std::max<int64_t>(port.shape->front().size, 1);
  else
    shape.erase(shape.begin());
  const auto owner = std::make_shared<Tensor>(array.unpacked());
  Tensors parts;
  for (int64_t first = 0; first + product(shape) <= array.elementCount(); first += product(shape))
    parts.push_back(Tensor({owner->element(), toShape(shape)}, owner,
                           owner->bytes().data() + first * elementBytes(array.element()))
                        .packedAs(array.element()));
  if (parts.empty() || !fitsShape(port, parts.front()))
    return {array};
  if (array.elementCount() % product(shape) != 0)
    warn(text("input ", quoted(port.name), " takes ", shape.front(),
              " samples at once, so the last ", array.size(0) % shape.front(), " of ", array.type(),
              " are skipped"));
  return parts;
}

std::vector<size_t> matchInputs(ArrayRef<std::string> names, ArrayRef<ModelPort> ports) {
  // Keras counts its inputs from input_1, so a name can also be another input's number.
  for (const bool triesNames : {true, false}) {
    std::vector<size_t> positions;
    for (size_t index = 0; index < ports.size() && positions.size() == index; ++index)
      for (const std::string &name :
           {ports[index].name, text("input_", index), text("arr_", index)}) {
        const size_t found = llvm::find(names, name) - names.begin();
        if (found < names.size() && (triesNames || name != ports[index].name) &&
            !llvm::is_contained(positions, found)) {
          positions.push_back(found);
          break;
        }
      }
    if (positions.size() == ports.size())
      return positions;
  }
  return {};
}

std::vector<size_t> matchArrays(ArrayRef<NamedTensor> arrays, ArrayRef<ModelPort> ports) {
  if (arrays.size() == 1 && ports.size() == 1)
    return {0};
  const std::vector<std::string> names = namesOf(arrays);
  std::vector<size_t> positions = matchInputs(names, ports);
  // Numbers say which is which only if there are no more arrays than inputs.
  const auto isNamed = [&](const ModelPort &port) { return llvm::is_contained(names, port.name); };
  if (positions.empty() || (arrays.size() > ports.size() && !llvm::all_of(ports, isNamed)))
    refuse("it holds ", joined(llvm::map_range(names, quoted)),
           ", but needs arrays named after the inputs: ", describePorts(ports));
  return positions;
}

std::string describePorts(ArrayRef<ModelPort> ports) {
  return joined(llvm::map_range(
      ports, [](const ModelPort &port) { return text(quoted(port.name), " ", port); }));
}

std::vector<std::string> namesOf(ArrayRef<NamedTensor> arrays) {
  std::vector<std::string> names;
  for (const NamedTensor &array : arrays)
    names.push_back(array.name);
  return names;
}

} // namespace dlac
