// The device behind NVIDIA's user-mode runtime. It is C++11, and needs the runtime's core/include
// on the include path and libnvdla_runtime. Each loadable is loaded by its first run, and stays.
#include "dlac_device.h"
#include "nvdla/IRuntime.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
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
  std::map<const dlac_loadable *, std::unique_ptr<LoadedPart>> parts;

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
  std::unique_ptr<LoadedPart> &part = device().parts[loadable];
  try {
    if (!part) {
      part.reset(new LoadedPart);
      part->load(*loadable, device().pathOf(*loadable));
    }
    part->run(inputs, outputs);
    return 0;
  } catch (const std::exception &error) {
    part.reset();
    std::fprintf(stderr, "%s: %s\n", device().pathOf(*loadable).c_str(), error.what());
    return 1;
  }
}

void dlac_device_close(void) {
  device().parts.clear();
  device().folder = nullptr;
}
