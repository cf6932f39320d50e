// A board whose NVDLA is mapped into memory, sees the CPU's addresses, and is polled.
#include "console.h"
#include "dlac_board.h"

#ifndef NVDLA_BASE
#define NVDLA_BASE 0x40000000
#endif
// The transmit register of a UART that is already set up, and is quicker than the program.
#ifndef UART_DATA
#define UART_DATA 0x10000000
#endif
#define MOST_POLLS 100000000

static volatile uint32_t *const registers = (volatile uint32_t *)NVDLA_BASE;

uint32_t dlac_board_read(uint32_t offset) {
  return registers[offset / 4];
}

void dlac_board_write(uint32_t offset, uint32_t value) {
  registers[offset / 4] = value;
}

uint64_t dlac_board_address(const void *memory, size_t bytes) {
  (void)bytes;
  return (uintptr_t)memory;
}

#ifdef __aarch64__
enum { CACHE_LINE_BYTES = 64 };

void dlac_board_clean(const void *memory, size_t bytes) {
  for (size_t i = 0; i < bytes; i += CACHE_LINE_BYTES)
    __asm__ volatile("dc cvac, %0" ::"r"((const char *)memory + i) : "memory");
  __asm__ volatile("dsb sy" ::: "memory");
}

void dlac_board_invalidate(void *memory, size_t bytes) {
  __asm__ volatile("dsb sy" ::: "memory");
  for (size_t i = 0; i < bytes; i += CACHE_LINE_BYTES)
    __asm__ volatile("dc ivac, %0" ::"r"((char *)memory + i) : "memory");
  __asm__ volatile("dsb sy" ::: "memory");
}
#else
// This RISC-V core has no data cache, so its accesses only need to be in order.
void dlac_board_clean(const void *memory, size_t bytes) {
  (void)memory;
  (void)bytes;
  __asm__ volatile("fence" ::: "memory");
}

void dlac_board_invalidate(void *memory, size_t bytes) {
  dlac_board_clean(memory, bytes);
}
#endif

int dlac_board_wait(uint32_t attempt) {
  return attempt > MOST_POLLS;
}

void dlac_board_report(const char *problem, const char *subject) {
  console_print(problem);
  console_print(" ");
  console_print(subject);
  console_print("\n");
}

void console_print(const char *text) {
  while (*text)
    *(volatile uint32_t *)UART_DATA = (uint8_t)*text++;
}
