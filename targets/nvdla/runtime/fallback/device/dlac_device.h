// How generated code reaches NVDLA. Link dlac_device_simulator.c, dlac_device_nvidia.cc, or an
// implementation of your own.
#ifndef DLAC_DEVICE_H
#define DLAC_DEVICE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DLAC_DEVICE_VERSION 1

// One part of a model. The record lasts as long as the program, so its address identifies it.
typedef struct {
  const char *file_name;
  // What it was compiled for, as nvdla-sim's --config and --descriptors take it.
  const char *config, *descriptors;
  int input_count, output_count;
  // The size of each input's raw buffer, and then of each output's.
  const size_t *buffer_bytes;
  // dlac_fingerprint of the file. A file with another one belongs to another program.
  uint64_t fingerprint;
  // What it takes while NVIDIA's runtime has it loaded: open files, and bytes of the driver's pool.
  size_t open_files, driver_bytes;
} dlac_loadable;

#define DLAC_FINGERPRINT_START 0xcbf29ce484222325u

// FNV-1a. `so_far` is DLAC_FINGERPRINT_START, or the result for the bytes before these.
static inline uint64_t dlac_fingerprint(uint64_t so_far, const void *bytes, size_t count) {
  for (size_t i = 0; i < count; ++i)
    so_far = (so_far ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3u;
  return so_far;
}

// Names the folder of the loadables, which is otherwise $DLAC_LOADABLES or else the current one.
// Call it before any model runs. The string must last until dlac_device_close.
void dlac_device_open(const char *folder);

// Runs a loadable on raw buffers and waits for it. Any thread may call it. It returns 0, or prints
// the cause to standard error and returns 1.
int dlac_device_run(const dlac_loadable *loadable, const void *const inputs[],
                    void *const outputs[]);

// Releases what the runs have loaded. No model may be running.
void dlac_device_close(void);

#ifdef __cplusplus
}
#endif

#endif
