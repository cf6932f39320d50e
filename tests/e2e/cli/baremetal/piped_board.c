// A board for Linux's system calls alone, so that code built without a C library runs in QEMU. Its
// standard output and input lead to `nvdla-sim --serve`, and it takes interrupts.
#include "console.h"
#include "dlac_board.h"

enum { READ = 63, WRITE = 64, EXIT = 93, INTERRUPT_MASK = 0x1004, INTERRUPT_STATUS = 0x100c };

int main(void);

static long system_call(long number, long first, const void *second, long third) {
#ifdef __aarch64__
  register long code __asm__("x8") = number, a __asm__("x0") = first;
  register long b __asm__("x1") = (long)second, c __asm__("x2") = third;
  __asm__ volatile("svc 0" : "+r"(a) : "r"(code), "r"(b), "r"(c) : "memory");
#else
  register long code __asm__("a7") = number, a __asm__("a0") = first;
  register long b __asm__("a1") = (long)second, c __asm__("a2") = third;
  __asm__ volatile("ecall" : "+r"(a) : "r"(code), "r"(b), "r"(c) : "memory");
#endif
  return a;
}

static void transfer(long call, long file, const char *bytes, size_t count) {
  for (long done; count > 0; bytes += done, count -= (size_t)done)
    if ((done = system_call(call, file, bytes, (long)count)) <= 0)
      system_call(EXIT, 100, 0, 0);
}

static void print(long file, const char *text) {
  for (; *text; ++text)
    transfer(WRITE, file, text, 1);
}

static void request(const char *verb, int count, uint32_t first, uint32_t second) {
  print(1, verb);
  for (uint32_t number = first; count-- > 0; number = second) {
    print(1, " ");
    for (int shift = 28; shift >= 0; shift -= 4)
      transfer(WRITE, 1, &"0123456789abcdef"[number >> shift & 15], 1);
  }
  print(1, "\n");
}

static uint32_t answer(void) {
  uint32_t number = 0;
  for (char digit = '0'; digit != '\n'; transfer(READ, 0, &digit, 1))
    number = number * 16 + (uint32_t)(digit <= '9' ? digit - '0' : (digit | 32) - 'a' + 10);
  return number;
}

uint32_t dlac_board_read(uint32_t offset) {
  request("read", 1, offset, 0);
  return answer();
}

void dlac_board_write(uint32_t offset, uint32_t value) {
  request("write", 2, offset, value);
}

uint64_t dlac_board_address(const void *memory, size_t bytes) {
  request("map dram", 2, (uintptr_t)memory, bytes);
  return (uintptr_t)memory;
}

void dlac_board_clean(const void *memory, size_t bytes) {
  request("load", 2, (uintptr_t)memory, bytes);
  transfer(WRITE, 1, memory, bytes);
}

void dlac_board_invalidate(void *memory, size_t bytes) {
  request("dump", 2, (uintptr_t)memory, bytes);
  transfer(READ, 0, memory, bytes);
}

// It gives up if the handler leaves the line high.
int dlac_board_wait(uint32_t attempt) {
  request("wait", 0, 0, 0);
  if (!answer() || attempt > 3)
    return 1;
  const uint32_t raised = dlac_board_read(INTERRUPT_STATUS);
  dlac_nvdla_interrupt();
  return (raised & ~dlac_board_read(INTERRUPT_MASK)) != 0;
}

void dlac_board_report(const char *problem, const char *subject) {
  print(2, problem);
  print(2, subject);
}

void console_print(const char *text) {
  print(2, text);
}

void _start(void) {
  system_call(EXIT, main(), 0, 0);
}
