// The device behind NVIDIA's user-mode runtime. It is C++11, and needs the runtime's core/include
// on the include path and libnvdla_runtime. Each loadable is loaded by its first run, and stays
// unless another needs its room.
#include "dlac_device.h"
#include "nvdla/IRuntime.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

void require(bool condition, const char *problem) {
  if (!condition)
    throw std::runtime_error(problem);
}

// A runtime holds one loadable, so each part has its own.
class LoadedPart {
public:
  LoadedPart() : runtime_(nvdla::createRuntime()) {}
  LoadedPart(const LoadedPart &) = delete;
  LoadedPart &operator=(const LoadedPart &) = delete;

  ~LoadedPart() {
    for (const Buffer &buffer : buffers_)
      runtime_->freeSystemMemory(buffer.handle, buffer.bytes);
    if (isLoaded_)
      runtime_->unload();
    nvdla::destroyRuntime(runtime_);
  }

  void load(const dlac_loadable &loadable, const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    contents_.assign(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
    require(!contents_.empty(), "cannot be read; DLAC_LOADABLES names the folder");
    require(dlac_fingerprint(DLAC_FINGERPRINT_START, contents_.data(), contents_.size()) ==
                loadable.fingerprint,
            kStale);
    isLoaded_ = runtime_->load(contents_.data(), 0);
    require(isLoaded_, "NVIDIA's runtime cannot load it");

    int outputCount = 0;
    runtime_->getNumInputTensors(&inputCount_);
    runtime_->getNumOutputTensors(&outputCount);
    require(inputCount_ == loadable.input_count && outputCount == loadable.output_count, kStale);
    for (int i = 0; i < inputCount_ + outputCount; ++i)
      bind(i, loadable.buffer_bytes[i]);
  }

  void run(const void *const inputs[], void *const outputs[]) {
    for (int i = 0; i < inputCount_; ++i)
      std::memcpy(buffers_[i].data, inputs[i], buffers_[i].bytes);
    require(runtime_->submit(), "the device failed to run it");
    for (size_t i = inputCount_; i < buffers_.size(); ++i)
      std::memcpy(outputs[i - inputCount_], buffers_[i].data, buffers_[i].bytes);
  }

private:
  static constexpr const char *kStale = "does not belong to this program; compile the model again";

  struct Buffer {
    void *handle, *data;
    size_t bytes;
  };

  // `position` counts the inputs, and then the outputs.
  void bind(int position, size_t bytes) {
    const bool isInput = position < inputCount_;
    const int id = isInput ? position : position - inputCount_;
    nvdla::IRuntime::NvDlaTensor tensor;
    const NvDlaError status = isInput ? runtime_->getInputTensorDesc(id, &tensor)
                                      : runtime_->getOutputTensorDesc(id, &tensor);
    require(status == NvDlaSuccess && tensor.bufferSize == bytes, kStale);
    Buffer buffer = {nullptr, nullptr, bytes};
    require(runtime_->allocateSystemMemory(&buffer.handle, bytes, &buffer.data) == NvDlaSuccess,
            "the device has not enough memory");
    buffers_.push_back(buffer);
    require(isInput ? runtime_->bindInputTensor(id, buffer.handle)
                    : runtime_->bindOutputTensor(id, buffer.handle),
            "a buffer cannot be bound");
  }

  nvdla::IRuntime *runtime_;
  std::vector<NvU8> contents_;
  bool isLoaded_ = false;
  int inputCount_ = 0;
  std::vector<Buffer> buffers_;
};

struct Device {
  std::mutex mutex;
  const char *folder = nullptr;
  // In the order of their loading.
  std::vector<std::pair<const dlac_loadable *, std::unique_ptr<LoadedPart>>> parts;

  bool hasRoomFor(const dlac_loadable &loadable) const {
    // Of the usual 1024 open files, a quarter is left to the application.
    const size_t mostFiles = 768, poolBytes = size_t(1) << 30;
    size_t files = loadable.open_files, bytes = loadable.driver_bytes;
    for (const auto &part : parts) {
      files += part.first->open_files;
      bytes += part.first->driver_bytes;
    }
    return files <= mostFiles && bytes <= poolBytes;
  }

  LoadedPart &loaded(const dlac_loadable &loadable) {
    for (const auto &part : parts)
      if (part.first == &loadable)
        return *part.second;
    // Parts run in a cycle, so the newest is needed last. Its going also leaves the pool no holes.
    while (!parts.empty() && !hasRoomFor(loadable))
      parts.pop_back();
    std::unique_ptr<LoadedPart> part(new LoadedPart);
    part->load(loadable, pathOf(loadable));
    parts.emplace_back(&loadable, std::move(part));
    return *parts.back().second;
  }

  std::string pathOf(const dlac_loadable &loadable) const {
    const char *chosen = folder ? folder : std::getenv("DLAC_LOADABLES");
    return std::string(chosen && *chosen ? chosen : ".") + "/" + loadable.file_name;
  }
};

// It is never destroyed, because at exit the runtime's own statics may be gone already.
Device &device() {
  static Device *const instance = new Device;
  return *instance;
}

} // namespace

void dlac_device_open(const char *folder) {
  device().folder = folder;
}

int dlac_device_run(const dlac_loadable *loadable, const void *const inputs[],
                    void *const outputs[]) {
  const std::lock_guard<std::mutex> lock(device().mutex);
  try {
    device().loaded(*loadable).run(inputs, outputs);
    return 0;
  } catch (const std::exception &error) {
    device().parts.clear();
    std::fprintf(stderr, "%s: %s\n", device().pathOf(*loadable).c_str(), error.what());
    return 1;
  }
}

void dlac_device_close(void) {
  device().parts.clear();
  device().folder = nullptr;
}
