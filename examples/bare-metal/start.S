/* From a loader's jump to main: a stack, cleared variables, and on Arm the floating-point unit. */
  .section .text.start, "ax"
  .global _start
_start:
#ifdef __aarch64__
  mov x0, #3 << 20
  msr cpacr_el1, x0
  isb
  ldr x0, =stack_top
  mov sp, x0
  ldr x0, =bss_start
  ldr x1, =bss_end
1:
  str xzr, [x0], #8
  cmp x0, x1
  b.lo 1b
  bl main
2:
  wfi
  b 2b
#else
  la sp, stack_top
  la t0, bss_start
  la t1, bss_end
1:
  sw zero, (t0)
  addi t0, t0, 4
  bltu t0, t1, 1b
  call main
2:
  wfi
  j 2b
#endif
