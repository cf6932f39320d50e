/* One DRAM, which a loader fills and which NVDLA reaches too. */
MEMORY { DRAM (rwx) : ORIGIN = 0x80000000, LENGTH = 16M }
ENTRY(_start)

SECTIONS {
  .text : { KEEP(*(.text.start)) *(.text*) } > DRAM
  .rodata : { *(.rodata* .srodata*) } > DRAM
  .data : ALIGN(4K) { *(.data* .sdata*) } > DRAM
  .bss (NOLOAD) : ALIGN(8) { bss_start = .; *(.bss* .sbss* COMMON) . = ALIGN(8); bss_end = .; } > DRAM
  stack_top = ORIGIN(DRAM) + LENGTH(DRAM);
}
