#include "calibrate/SampleFiles.h"

#include "run/Arrays.h"
#include "support/Affixes.h"
#include "support/system/Files.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Path.h>

namespace dlac {
namespace {

namespace path = llvm::sys::path;

/// Deep enough for any data set, and an end to links that lead in a circle.
constexpr int kMostFolderDepth = 8;
constexpr size_t kMostNamedFiles = 10;

/// Empty for a file that may hold an input.
std::string reasonToSkip(StringRef entry, int depth) {
  const std::string extension = path::extension(entry).lower();
  if (startsWith(path::filename(entry), "."))
    return "hidden";
  if (isFolder(entry))
    return depth < kMostFolderDepth ? "" : text("more than ", kMostFolderDepth, " folders deep");
  if (extension == ".pb" && startsWith(path::filename(entry), "output_"))
    return "an expected output";
  if (extension == ".npy" || extension == ".pb" || isNpzFile(entry) || isImageFile(entry))
    return "";
  return text("dlac reads no samples from files that end in ", quoted(extension));
}

class SampleFinder {
public:
  explicit SampleFinder(ArrayRef<ModelPort> ports) : ports_(ports) {}

  void search(StringRef folder, int depth) {
    std::vector<std::string> files;
    for (const std::string &entry : listFolder(folder)) {
      if (const std::string reason = reasonToSkip(entry, depth); !reason.empty())
        skipped_[reason].push_back(entry);
      else if (isFolder(entry))
        search(entry, depth + 1);
      else
        files.push_back(entry);
    }
    if (ports_.size() == 1)
      for (const std::string &file : files)
        samples.push_back({file});
    else
      addSeveralInputs(folder, files);
  }

  void warnOfSkipped() const {
    for (const auto &[reason, entries] : skipped_)
      warn(text("skipped ", joined(ArrayRef<std::string>(entries).take_front(kMostNamedFiles)),
                entries.size() > kMostNamedFiles
                    ? text(" and ", entries.size() - kMostNamedFiles, " more")
                    : "",
                ": ", reason));
  }

  std::vector<SampleFiles> samples;

private:
  void addSeveralInputs(StringRef folder, ArrayRef<std::string> files) {
    std::vector<std::string> stems;
    for (const std::string &file : files)
      stems.push_back(path::stem(file).str());
    const std::vector<size_t> positions = matchInputs(stems, ports_);
    if (!positions.empty()) {
      SampleFiles &sample = samples.emplace_back();
      for (const size_t position : positions)
        sample.push_back(files[position]);
    }
    for (size_t index = 0; index < files.size(); ++index) {
      if (llvm::is_contained(positions, index))
        continue;
      if (isNpzFile(files[index]))
        samples.push_back({files[index]});
      else if (!positions.empty())
        skipped_["no input is left for it"].push_back(files[index]);
      else
        refuse(folder, ": no file is named after each of the inputs ", describePorts(ports_),
               ", or input_0, input_1 and so on; a model with several inputs needs a folder or an "
               ".npz file for each sample");
    }
  }

  ArrayRef<ModelPort> ports_;
  /// By the reason.
  std::map<std::string, std::vector<std::string>> skipped_;
};

Tensors samplesOf(const Tensor &array, const ModelPort &port, const ModelRunner &runner) {
  return splitBatch(withPortType(array, port), withGivenSizes(port, runner.options().import));
}

/// From the samples of each input to the inputs of each sample.
std::vector<PortValues> sideBySide(ArrayRef<Tensors> byPort, ArrayRef<ModelPort> ports) {
  std::vector<PortValues> samples(byPort.front().size());
  for (const auto &[port, tensors] : llvm::zip(ports, byPort)) {
    if (tensors.size() != samples.size())
      refuse("there are ", samples.size(), " sample(s) for input ", quoted(ports.front().name),
             ", but ", tensors.size(), " for ", quoted(port.name));
    for (auto [sample, tensor] : llvm::zip(samples, tensors))
      sample.push_back({tensor});
  }
  return samples;
}

/// Whether the names differ only in a number at their end, as arr_0 and arr_1 do.
bool areNumberedAlike(ArrayRef<std::string> names) {
  const auto stemOf = [](StringRef name) { return name.rtrim("0123456789"); };
  return llvm::all_of(names, [&](StringRef name) {
    return stemOf(name) != name && stemOf(name) == stemOf(names.front());
  });
}

std::vector<PortValues> samplesOfArchive(const ModelRunner &runner, StringRef file) {
  const ArrayRef<ModelPort> ports = runner.ports().inputs;
  const std::vector<NamedTensor> arrays = readArrays(file);
  const std::vector<std::string> names = namesOf(arrays);
  return withContext(file, [&] {
    std::vector<Tensors> byPort(ports.size());
    if (ports.size() == 1 && !llvm::is_contained(names, ports[0].name)) {
      if (names.size() > 1 && !areNumberedAlike(names))
        refuse("it is unclear which of ", joined(llvm::map_range(names, quoted)),
               " hold samples; name that array ", quoted(ports[0].name),
               ", after the input, or save it alone, or number the arrays alike if all do");
      for (const NamedTensor &array : arrays)
        llvm::append_range(byPort[0], samplesOf(array.read(), ports[0], runner));
      return sideBySide(byPort, ports);
    }
    const std::vector<size_t> positions = matchArrays(arrays, ports);
    for (size_t index = 0; index < ports.size(); ++index)
      byPort[index] = samplesOf(arrays[positions[index]].read(), ports[index], runner);
    for (size_t index = 0; index < names.size(); ++index)
      if (!llvm::is_contained(positions, index))
        warn(text("skipped ", quoted(names[index]), " of ", file, ": no input has that name"));
    return sideBySide(byPort, ports);
  });
}

} // namespace

std::vector<SampleFiles> findSampleFiles(StringRef folder, ArrayRef<ModelPort> ports) {
  SampleFinder finder(ports);
  finder.search(folder, 0);
  finder.warnOfSkipped();
  if (finder.samples.empty())
    refuse(folder, " holds no images, .npy, .npz or .pb files to calibrate on");
  return finder.samples;
}

std::vector<PortValues> readSamples(const ModelRunner &runner, const SampleFiles &files,
                                    const ImageNormalization &normalization) {
  const ArrayRef<ModelPort> ports = runner.ports().inputs;
  const auto isTensor = [](const ModelPort &port) { return port.kind == PortKind::Tensor; };
  if (llvm::any_of(files, isImageFile) || !llvm::all_of(ports, isTensor))
    return {readInputs(runner, {files, normalization}).values};
  if (!normalization.mean.empty() || !normalization.deviation.empty())
    refuse("--mean and --std apply to image files, and ", files.front(), " is not one");
  if (files.size() == 1 && isNpzFile(files.front()))
    return samplesOfArchive(runner, files.front());
  std::vector<Tensors> byPort;
  for (size_t index = 0; index < ports.size(); ++index) {
    const Tensor array = readTensorFile(files[index]);
    byPort.push_back(
        withContext(files[index], [&] { return samplesOf(array, ports[index], runner); }));
  }
  return withContext(files.front(), [&] { return sideBySide(byPort, ports); });
}

} // namespace dlac
