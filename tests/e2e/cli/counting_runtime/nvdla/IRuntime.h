// Stands in for NVIDIA's runtime. It computes nothing, and prints + for a load and - for an unload.
#pragma once

#include <cstdint>
#include <cstdio>

using NvU8 = uint8_t;
enum NvDlaError { NvDlaSuccess };

namespace nvdla {

struct IRuntime {
  struct NvDlaTensor {
    size_t bufferSize = 0;
  };

  bool load(NvU8 *, int) { return std::putchar('+') != EOF; }
  void unload() { std::putchar('-'); }
  bool submit() { return true; }
  void getNumInputTensors(int *count) { *count = 0; }
  void getNumOutputTensors(int *count) { *count = 0; }
  NvDlaError getInputTensorDesc(int, NvDlaTensor *) { return NvDlaSuccess; }
  NvDlaError getOutputTensorDesc(int, NvDlaTensor *) { return NvDlaSuccess; }
  NvDlaError allocateSystemMemory(void **, size_t, void **) { return NvDlaSuccess; }
  void freeSystemMemory(void *, size_t) {}
  bool bindInputTensor(int, void *) { return true; }
  bool bindOutputTensor(int, void *) { return true; }
};

inline IRuntime *createRuntime() {
  return new IRuntime;
}

inline void destroyRuntime(IRuntime *runtime) {
  delete runtime;
}

} // namespace nvdla
