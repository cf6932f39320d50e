#include "run/Inputs.h"

#include "run/Arrays.h"
#include "run/State.h"
#include "support/Affixes.h"
#include "support/system/Files.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Path.h>

#include <random>

namespace dlac {
namespace {

/// The port that "NAME=FILE" names. Both names and paths may hold an equals sign.
const ModelPort *namedPort(StringRef argument, ArrayRef<ModelPort> ports) {
  const ModelPort *longest = nullptr;
  for (const ModelPort &port : ports)
    if (startsWith(argument, port.name + "=") &&
        (!longest || port.name.size() > longest->name.size()))
      longest = &port;
  if (!longest && argument.contains('=') && !fileExists(argument))
    refuse("--input ", argument,
           " is neither a file nor one of the inputs: ", describePorts(ports));
  return longest;
}

/// The file of each port. Those without a name fill the remaining ports in order.
std::vector<std::string> assignFiles(ArrayRef<std::string> arguments, ArrayRef<ModelPort> ports) {
  if (arguments.size() != ports.size())
    refuse("the model has ", ports.size(), " input(s), but --input is given ", arguments.size(),
           " time(s); give one file for each of: ", describePorts(ports));
  std::vector<std::string> paths(ports.size()), unnamed;
  for (const std::string &argument : arguments) {
    if (const ModelPort *port = namedPort(argument, ports)) {
      if (!paths[port - ports.begin()].empty())
        refuse("input ", quoted(port->name), " is given twice");
      paths[port - ports.begin()] = argument.substr(port->name.size() + 1);
    } else {
      unnamed.push_back(argument);
    }
  }
  for (const std::string &path : unnamed)
    *llvm::find(paths, "") = path;
  return paths;
}

/// The tensor in the model's layout, if it fits the port only when taken to be in the other one.
std::optional<Tensor> fromOtherLayout(const Tensor &tensor, const ModelPort &port,
                                      IoLayout layout) {
  if (layout == IoLayout::Model || tensor.rank() != 4 || fitsShape(port, tensor))
    return std::nullopt;
  Tensor moved = tensor.transposed(layout == IoLayout::Nhwc ? Ints{0, 3, 1, 2} : Ints{0, 2, 3, 1});
  return fitsShape(port, moved) ? std::optional(moved) : std::nullopt;
}

bool isOneArchive(ArrayRef<std::string> arguments, ArrayRef<ModelPort> ports) {
  return arguments.size() == 1 && ports.size() > 1 && isNpzFile(arguments[0]) &&
         !namedPort(arguments[0], ports);
}

/// The arrays of an .npz file that are for these inputs.
PortValues readArchive(StringRef path, ArrayRef<ModelPort> ports) {
  const std::vector<NamedTensor> arrays = readArrays(path);
  PortValues values;
  withContext(path, [&] {
    for (const size_t position : matchArrays(arrays, ports))
      values.push_back({arrays[position].read()});
  });
  return values;
}

Tensors readFile(StringRef path, const ModelPort &port, const ImageNormalization &normalization) {
  if (isImageFile(path))
    return {readImage(path, port, normalization)};
  return isNpzFile(path) ? readArchive(path, port).front() : readPortFile(path, port);
}

void checkNormalizationApplies(const ImageNormalization &normalization, ArrayRef<std::string> paths,
                               ArrayRef<ModelPort> ports) {
  if (normalization.mean.empty() && normalization.deviation.empty())
    return;
  if (llvm::none_of(paths, isImageFile))
    refuse("--mean and --std apply to image files, and no input is one");
  for (const auto &[path, port] : llvm::zip(paths, ports))
    if (isImageFile(path) && isFloat(port.element.value_or(ElementType::F32)))
      return;
  refuse("--mean and --std apply to float inputs, and an integer one takes the pixels as they are; "
         "leave them out");
}

/// Gives the array the port's type, axes and layout where it has others that mean the same.
Tensor fitToPort(const Tensor &array, const ModelPort &port, IoLayout layout,
                 LoadedInputs &loaded) {
  const Tensor typed = withPortType(array, port);
  Tensor tensor = withBatchAxis(typed, port);
  if (const auto moved = fromOtherLayout(tensor, port, layout)) {
    tensor = *moved;
    loaded.cameInProgramLayout = true;
  }
  checkInput(port, fitsShape(port, tensor) ? tensor : typed);
  return tensor;
}

/// The inputs that the files are for: all, or all but the model's state.
ArrayRef<ModelPort> givenPorts(const ModelRunner &runner, ArrayRef<std::string> arguments) {
  const ArrayRef<ModelPort> all = runner.ports().inputs;
  if (arguments.size() == all.size())
    return all;
  const ArrayRef<ModelPort> own = ownInputs(runner), state = all.drop_front(own.size());
  if (state.empty())
    return all;
  if (isOneArchive(arguments, all)) {
    if (readArrays(arguments[0]).size() > own.size())
      return all;
  } else if (arguments.size() != own.size()) {
    refuse(runner.path(), ": --input is given ", arguments.size(),
           " time(s); give one file for each of: ", describePorts(own),
           "; and, unless this is the first run, for all of the state: ", describePorts(state));
  }
  warn(text("the model's state starts afresh. To go on from an earlier run, add --input NAME=FILE "
            "with its output NAME_next, for each of: ",
            describePorts(state)));
  return own;
}

Tensor randomTensor(TensorType type, std::mt19937 &random) {
  for (Dim &dim : type.shape)
    dim = dim.most();
  Tensor tensor(type);
  // Wide integers are usually indices, and 0 and 1 are the ones most likely to be in range.
  const unsigned integerRange = elementBits(type.element) == 8 && isInteger(type.element) ? 256 : 2;
  std::normal_distribution<double> normal;
  for (int64_t index = 0; index < tensor.elementCount(); ++index)
    isFloat(type.element) ? tensor.setNumber(index, normal(random))
                          : tensor.setInteger(index, int64_t(random() % integerRange));
  return tensor;
}

} // namespace

ModelPort withGivenSizes(ModelPort port, const ImportOptions &options) {
  if (const auto given = options.inputShapes.find(port.name); given != options.inputShapes.end()) {
    port.shape.emplace();
    for (const int64_t size : given->second)
      port.shape->push_back({size});
  }
  for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
    DeclaredDim &dim = (*port.shape)[axis];
    const auto range = options.dims.find(dim.name);
    if (range != options.dims.end() && range->second.least == range->second.most)
      dim.size = range->second.least;
  }
  return port;
}

LoadedInputs readInputs(const ModelRunner &runner, const InputFiles &files) {
  const ArrayRef<ModelPort> ports = givenPorts(runner, files.arguments);
  const bool hasOneFile =
      withContext(runner.path(), [&] { return isOneArchive(files.arguments, ports); });
  const std::vector<std::string> paths =
      hasOneFile ? std::vector(ports.size(), files.arguments[0])
                 : withContext(runner.path(), [&] { return assignFiles(files.arguments, ports); });
  checkNormalizationApplies(files.normalization, paths, ports);

  LoadedInputs loaded;
  if (hasOneFile)
    loaded.values = readArchive(paths[0], ports);
  for (size_t index = 0; index < ports.size(); ++index) {
    const ModelPort &port = ports[index];
    if (!hasOneFile)
      loaded.values.push_back(readFile(paths[index], withGivenSizes(port, runner.options().import),
                                       files.normalization));
    for (Tensor &part : loaded.values[index])
      part = withContext(paths[index],
                         [&] { return fitToPort(part, port, runner.options().ioLayout, loaded); });
  }
  appendFirstState(runner, loaded.values);
  return loaded;
}

PortValues readDataSet(StringRef folder, StringRef stem, ArrayRef<ModelPort> ports) {
  const auto pathAt = [&](size_t index) { return joinPath(folder, text(stem, "_", index, ".pb")); };
  if (fileExists(pathAt(ports.size())))
    refuse(pathAt(ports.size()), ": the model has only ", ports.size(), " ", stem, "(s)");
  PortValues values;
  for (const ModelPort &port : ports) {
    const std::string path = pathAt(values.size());
    for (const Tensor &part : values.emplace_back(readPortFile(path, port)))
      if (port.element && part.element() != *port.element)
        refuse(path, ": it holds ", part.type(), ", but the model's ", stem, " ", quoted(port.name),
               " is ", port);
  }
  return values;
}

PortValues givenOrSampleInputs(const ModelRunner &runner, const InputFiles &files,
                               bool *areRandom) {
  if (!files.arguments.empty())
    return readInputs(runner, files).values;

  const ImportOptions &options = runner.options().import;
  const std::string dataSet =
      joinPath(llvm::sys::path::parent_path(runner.path()), "test_data_set_0");
  if (llvm::sys::path::stem(runner.path()) == "model" && isFolder(dataSet) &&
      options.inputShapes.empty() && options.dims.empty() && options.constants.empty())
    return readInputsOfDataSet(runner, dataSet);

  if (areRandom)
    *areRandom = true;
  std::mt19937 random(1);
  PortValues values;
  const std::unique_ptr<Graph> graph = importGraph(runner.path(), options);
  for (const Value *input : graph->inputs())
    values.push_back({randomTensor(input->type(), random)});
  return values;
}

} // namespace dlac
