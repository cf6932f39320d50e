// Plays a register program. It keeps no state between runs, and needs no library.
#include "dlac_nvdla.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "NVDLA's buffers are little-endian"
#endif

enum { VERSION = 0, NV_FULL_VERSION = 0x303031, ROM_SIZES = 0x38, SCALABLE_GLB = 0x1000 };
enum { INTERRUPT_MASK = 4, INTERRUPT_STATUS = 0xc, ALL_INTERRUPTS = 0x3f03ff };
// The buffer clears itself in a few thousand cycles.
#define MOST_FLUSH_POLLS 1000000U

typedef struct {
  const dlac_program *program;
  const unsigned char *weights;
  unsigned char *arena;
  uint64_t addresses[DLAC_REGION_COUNT];
  uint32_t glb;
  // The blocks that start at their group 1, a bit for each 4 KiB, and those blocks' interrupts.
  uint32_t odd_blocks, odd_interrupts;
  const dlac_cpu_task *next_task;
} run_state;

static int fail(int status, const char *problem, const char *subject) {
  dlac_board_report(problem, subject);
  return status;
}

static int rom_holds(const uint32_t *sizes) {
  for (uint32_t i = 0; i < DLAC_ROM_WORDS; ++i)
    if (dlac_board_read(ROM_SIZES + 4 * i) != sizes[i])
      return 0;
  return 1;
}

static int check_hardware(run_state *run) {
  static const uint32_t nv_small[DLAC_ROM_WORDS] = {8, 8, 8, 32, 8, 512};
  const uint32_t *rom = run->program->rom;
  const int is_nv_full = dlac_board_read(VERSION) == NV_FULL_VERSION;
  run->glb = is_nv_full ? 0 : SCALABLE_GLB;
  if (is_nv_full ? rom[0] == 0 : rom[0] != 0 && rom_holds(rom))
    return DLAC_OK;
  // NVIDIA's RTL has nv_small's ROM whatever it was built as.
  if (!is_nv_full && rom[0] != 0 && rom_holds(nv_small))
#ifdef DLAC_STOCK_ROM
    return DLAC_OK;
#else
    return fail(DLAC_WRONG_HARDWARE,
                "the configuration ROM says nv_small; if it is wrong, define DLAC_STOCK_ROM", "");
#endif
  return fail(DLAC_WRONG_HARDWARE, "the device is not what --config named", "");
}

int dlac_nvdla_check(const dlac_program *program, const void *weights, const void *arena) {
  if (!arena || ((uintptr_t)weights | (uintptr_t)arena) % DLAC_ALIGNMENT)
    return fail(DLAC_BAD_ADDRESS, "the weights and the arena must be aligned to 256 bytes", "");
  for (int i = 0; i < DLAC_HEADER_WORDS; ++i)
    if (!weights || ((const uint32_t *)weights)[i] != program->weight_header[i])
      return fail(DLAC_BAD_WEIGHTS, "the weights do not belong to this code", "");
  return DLAC_OK;
}

static int locate_memories(run_state *run) {
  const dlac_program *program = run->program;
  const size_t *bytes = program->region_bytes;
  run->addresses[DLAC_WEIGHTS] = dlac_board_address(run->weights, bytes[DLAC_WEIGHTS]);
  run->addresses[DLAC_ARENA] = dlac_board_address(run->arena, bytes[DLAC_ARENA]);
  run->addresses[DLAC_SRAM] = program->sram ? program->sram(bytes[DLAC_SRAM]) : 0;
  for (int i = 0; i < DLAC_REGION_COUNT; ++i) {
    const uint64_t first = run->addresses[i], last = first + (bytes[i] ? bytes[i] - 1 : 0);
    if (first % DLAC_ALIGNMENT || last >> 32 != (program->address_bits > 32 ? first >> 32 : 0))
      return fail(DLAC_BAD_ADDRESS,
                  "a device address is misaligned, too high, or crosses a multiple of 4 GiB", "");
  }
  return DLAC_OK;
}

static int open_block(run_state *run, uint32_t status, uint32_t interrupts) {
  if (dlac_board_read(status) != 0)
    return fail(DLAC_BUSY, "the device is busy; reset it", "");
  if (dlac_board_read(status + 4) >> 16 & 1) {
    run->odd_blocks |= (uint32_t)1 << (status >> 12);
    run->odd_interrupts |= interrupts;
  }
  return DLAC_OK;
}

static uint32_t in_real_groups(const run_state *run, uint32_t interrupts) {
  const uint32_t odd = interrupts & run->odd_interrupts;
  return (interrupts ^ odd) | (odd & 0x55555555) << 1 | (odd >> 1 & 0x55555555);
}

// Other interrupts stay in the status register until their own step clears them.
static int await(const run_state *run, const uint32_t *words) {
  const uint32_t awaited = in_real_groups(run, words[0]);
  uint32_t missing, unmasked = 0;
  for (uint32_t attempt = 0; (missing = awaited & ~dlac_board_read(run->glb + INTERRUPT_STATUS));
       ++attempt) {
    if (missing != unmasked)
      dlac_board_write(run->glb + INTERRUPT_MASK, ALL_INTERRUPTS & ~missing);
    unmasked = missing;
    if (dlac_board_wait(attempt) != 0)
      return fail(DLAC_TIMED_OUT, "a layer timed out", run->program->layers[words[2]]);
  }
  dlac_board_write(run->glb + INTERRUPT_STATUS, in_real_groups(run, words[1]));
  return DLAC_OK;
}

static int await_flush(uint32_t offset) {
  for (uint32_t polls = 0; polls < MOST_FLUSH_POLLS; ++polls)
    if (dlac_board_read(offset) & 1)
      return DLAC_OK;
  return fail(DLAC_TIMED_OUT, "the convolution buffer did not clear itself after reset", "");
}

// Gives the start of the cache lines that the cube lies in, and their size.
static unsigned char *lines_of(const run_state *run, const dlac_cube *cube, size_t *bytes) {
  const uint32_t before = cube->offset % DLAC_ALIGNMENT;
  *bytes = (before + cube->span_bytes + DLAC_ALIGNMENT - 1) / DLAC_ALIGNMENT * DLAC_ALIGNMENT;
  return run->arena + (cube->offset - before);
}

static void run_cpu_task(const run_state *run, const dlac_cpu_task *task) {
  const int reads_arena = task->source.region == DLAC_ARENA;
  size_t bytes;
  unsigned char *lines;
  if (reads_arena) {
    lines = lines_of(run, &task->source, &bytes);
    dlac_board_invalidate(lines, bytes);
  }
  // What the device wrote beside the result goes back to memory with it.
  lines = lines_of(run, &task->destination, &bytes);
  dlac_board_invalidate(lines, bytes);
  task->compute(task, (reads_arena ? run->arena : run->weights) + task->source.offset,
                run->arena + task->destination.offset);
  dlac_board_clean(lines, bytes);
}

static void restore(const run_state *run, const uint32_t *words) {
  for (uint32_t i = 0; i < words[2]; ++i)
    run->arena[words[1] + i] = run->weights[words[0] + i];
  dlac_board_clean(run->arena + words[1], words[2]);
}

static int play(run_state *run) {
  int status = DLAC_OK;
  for (const uint32_t *next = run->program->steps; status == DLAC_OK;) {
    const uint32_t step = *next++, offset = (step >> 13 & 0x7fff) * 4, number = step & 0x1fff;
    switch (step >> 28) {
    case DLAC_OPEN_BLOCK:
      status = open_block(run, offset, *next++);
      break;
    case DLAC_SELECT_GROUP:
      dlac_board_write(offset, number ^ (run->odd_blocks >> (offset >> 12) & 1));
      break;
    case DLAC_WRITE_NUMBER:
      dlac_board_write(offset, number);
      break;
    case DLAC_WRITE_WORD:
      dlac_board_write(offset, *next++);
      break;
    case DLAC_WRITE_LOW:
      dlac_board_write(offset, (uint32_t)run->addresses[number] + *next++);
      break;
    case DLAC_WRITE_HIGH:
      dlac_board_write(offset, (uint32_t)(run->addresses[number] >> 32));
      break;
    case DLAC_WRITE_TABLE:
      for (uint32_t i = 0; i < number; ++i)
        dlac_board_write(offset, next[i / 2] >> i % 2 * 16 & 0xffff);
      next += (number + 1) / 2;
      break;
    case DLAC_AWAIT_FLUSH:
      status = await_flush(offset);
      break;
    case DLAC_AWAIT:
      status = await(run, next);
      next += 3;
      break;
    case DLAC_RUN_CPU_TASK:
      run_cpu_task(run, run->next_task++);
      break;
    case DLAC_RESTORE:
      restore(run, next);
      next += 3;
      break;
    default:
      return DLAC_OK;
    }
  }
  return status;
}

int dlac_nvdla_run(const dlac_program *program, const void *weights, void *arena) {
  const size_t arena_bytes = program->region_bytes[DLAC_ARENA];
  run_state run;
  run.program = program;
  run.weights = weights;
  run.arena = arena;
  run.odd_blocks = run.odd_interrupts = 0;
  run.next_task = program->cpu_tasks;
  int status = dlac_nvdla_check(program, weights, arena);
  if (status || (status = locate_memories(&run)) || (status = check_hardware(&run)))
    return status;

  dlac_board_clean(weights, program->region_bytes[DLAC_WEIGHTS]);
  // All of it, or a line that the CPU once wrote could be evicted over a layer's result.
  dlac_board_clean(arena, arena_bytes);
  dlac_board_write(run.glb + INTERRUPT_STATUS, ALL_INTERRUPTS);
  status = play(&run);
  dlac_board_write(run.glb + INTERRUPT_MASK, ALL_INTERRUPTS);
  if (status == DLAC_OK)
    dlac_board_invalidate(arena, program->port_bytes);
  return status;
}

void dlac_nvdla_interrupt(void) {
  const uint32_t glb = dlac_board_read(VERSION) == NV_FULL_VERSION ? 0 : SCALABLE_GLB;
  dlac_board_write(glb + INTERRUPT_MASK,
                   dlac_board_read(glb + INTERRUPT_MASK) | dlac_board_read(glb + INTERRUPT_STATUS));
}
