// What the driver needs of a board. You implement these functions.
#ifndef DLAC_BOARD_H
#define DLAC_BOARD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// One 32-bit register, by its byte offset from the start of NVDLA. The accesses must reach the
// device in this order, and must not be cached.
uint32_t dlac_board_read(uint32_t offset);
void dlac_board_write(uint32_t offset, uint32_t value);

// The address at which NVDLA sees this memory, which must be contiguous for it too.
uint64_t dlac_board_address(const void *memory, size_t bytes);

// The address of that much SRAM behind the second memory port. Only a model that uses it asks.
uint64_t dlac_board_sram(size_t bytes);

// Makes what the CPU wrote to the range visible to NVDLA, and returns when it is. Without a data
// cache that is one memory barrier. Ranges start and end at multiples of 256.
void dlac_board_clean(const void *memory, size_t bytes);

// Makes the CPU see what NVDLA wrote to the range.
void dlac_board_invalidate(void *memory, size_t bytes);

// Called while a layer runs, with `attempt` counting from 0 for each. Return 0 at once to poll, or
// first sleep until NVDLA's interrupt line is high. Any other result gives up on the layer.
int dlac_board_wait(uint32_t attempt);

// Says why a run fails. `subject` is the name of a layer or a port, or empty.
void dlac_board_report(const char *problem, const char *subject);

// The driver's own, for a board that takes interrupts: call it from the handler. It lowers the
// line.
void dlac_nvdla_interrupt(void);

#ifdef __cplusplus
}
#endif

#endif
