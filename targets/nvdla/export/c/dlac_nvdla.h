// The driver, as generated code sees it.
#ifndef DLAC_NVDLA_H
#define DLAC_NVDLA_H

#include "dlac_board.h"

#ifdef __cplusplus
extern "C" {
#endif

// What a run returns. After each but DLAC_OK it has called dlac_board_report.
enum {
  DLAC_OK,
  DLAC_BAD_WEIGHTS,    // They are missing, or were made for other code.
  DLAC_BAD_ADDRESS,    // A memory is misaligned, or out of the device's reach.
  DLAC_BAD_INPUT,      // An input holds NaN, or numbers that its port cannot.
  DLAC_WRONG_HARDWARE, // The device is not the configuration that the code was built for.
  DLAC_BUSY,           // The device is still at work, as after a timeout. Reset it.
  DLAC_TIMED_OUT
};

// Of the weights and the arena, for the CPU and for the device.
#define DLAC_ALIGNMENT 256

enum { DLAC_WEIGHTS, DLAC_ARENA, DLAC_SRAM, DLAC_REGION_COUNT };

// A step is one word, and for some more words after it. Its bits 31:28 are the code, 27:13 a
// register's offset in words, and 12:0 a number.
enum {
  DLAC_END,
  DLAC_OPEN_BLOCK,   // The block's S_STATUS. Then the interrupts that follow its groups.
  DLAC_SELECT_GROUP, // Its S_POINTER; the number counts from the group that was next at the start.
  DLAC_WRITE_NUMBER,
  DLAC_WRITE_WORD,   // Then the value.
  DLAC_WRITE_LOW,    // Of an address in the region with that number. Then the offset in it.
  DLAC_WRITE_HIGH,   // Of the region's address.
  DLAC_WRITE_TABLE,  // That many 16-bit entries, which follow two to a word.
  DLAC_AWAIT_FLUSH,  // Until bit 0 is set.
  DLAC_AWAIT,        // Then the interrupts to wait for, those to clear, and the layer's index.
  DLAC_RUN_CPU_TASK, // The next of the list.
  DLAC_RESTORE       // Then offsets in the weights and the arena, and a count of bytes to copy.
};

typedef struct {
  uint32_t region, offset, span_bytes, line_bytes, surface_bytes;
} dlac_cube;

// An operation that NVIDIA's runtime performs on the CPU.
typedef struct dlac_cpu_task {
  void (*compute)(const struct dlac_cpu_task *task, const void *source, void *destination);
  uint32_t is_int8, atom_bytes, width, height, channels;
  dlac_cube source, destination;
  float input_scale, output_scale, power, scale, shift;
} dlac_cpu_task;

void dlac_softmax(const dlac_cpu_task *task, const void *source, void *destination);
void dlac_power(const dlac_cpu_task *task, const void *source, void *destination);

enum { DLAC_HEADER_WORDS = 6, DLAC_ROM_WORDS = 6 };

typedef struct {
  uint32_t weight_header[DLAC_HEADER_WORDS];
  // Atomic C and K, the atom, and the buffer's banks, width and depth. Zeros for nv_full.
  uint32_t rom[DLAC_ROM_WORDS];
  uint32_t address_bits;
  size_t region_bytes[DLAC_REGION_COUNT];
  // The inputs and outputs are the first bytes of the arena.
  size_t port_bytes;
  uint64_t (*sram)(size_t bytes);
  const uint32_t *steps;
  const dlac_cpu_task *cpu_tasks;
  const char *const *layers;
} dlac_program;

// The first of a run's checks, for a caller that is about to write the arena.
int dlac_nvdla_check(const dlac_program *program, const void *weights, const void *arena);

// Runs the program on the ports' buffers in the arena. The device runs one program at a time.
int dlac_nvdla_run(const dlac_program *program, const void *weights, void *arena);

#ifdef __cplusplus
}
#endif

#endif
