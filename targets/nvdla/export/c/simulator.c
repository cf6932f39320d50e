// A board on the host: it passes each access to `nvdla-sim --serve`, or to the shell command in
// $DLAC_SIMULATOR, which takes the same arguments. The device's memory is a copy of the program's,
// as behind a cache that never writes back by itself. It needs POSIX.
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include "dlac_board.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_MAPS = 1024, PAGE_BYTES = 4096, REFUSED = 2 };

typedef struct {
  uintptr_t memory;
  size_t bytes;
  uint64_t address;
} memory_map;

static memory_map maps[MOST_MAPS];
static int map_count;
static uint64_t next_address = SIMULATOR_DRAM_ADDRESS;
static size_t sram_bytes;
static FILE *requests, *answers;
static pid_t simulator;

static void stop(const char *problem) {
  fprintf(stderr, "error: %s\n", problem);
  fflush(NULL);
  _exit(REFUSED);
}

// The simulator makes its last checks when its input ends.
static void disconnect(void) {
  int status;
  fclose(requests);
  if (waitpid(simulator, &status, 0) != simulator || status != 0)
    stop("the simulator failed");
}

// The shell reads only the user's command. Paths reach it as arguments, and stay text.
static void become_simulator(const int to[2], const int from[2]) {
  static const char script[] = "PATH=$1${1:+:}$PATH; shift; "
                               "eval \"exec ${DLAC_SIMULATOR:-nvdla-sim}\" '\"$@\"'";
  dup2(to[0], STDIN_FILENO);
  dup2(from[1], STDOUT_FILENO);
  for (int end = 0; end < 2; ++end) {
    close(to[end]);
    close(from[end]);
  }
  execl("/bin/sh", "sh", "-c", script, "sh", SIMULATOR_FOLDER, "--serve", SIMULATOR_ARGUMENTS,
        (char *)NULL);
  _exit(REFUSED);
}

static FILE *connection(void) {
  int to[2], from[2];
  if (requests)
    return requests;
  if (pipe(to) != 0 || pipe(from) != 0 || (simulator = fork()) < 0)
    stop("the simulator cannot be started");
  if (simulator == 0)
    become_simulator(to, from);
  close(to[0]);
  close(from[1]);
  signal(SIGPIPE, SIG_IGN);
  requests = fdopen(to[1], "w");
  answers = fdopen(from[0], "r");
  atexit(disconnect);
  return requests;
}

static void require_answer(int has_come) {
  if (!has_come)
    stop("the simulator stopped; DLAC_SIMULATOR names its command");
}

static uint32_t answer(void) {
  char line[32];
  require_answer(fflush(requests) == 0 && fgets(line, sizeof line, answers));
  return (uint32_t)strtoul(line, NULL, 16);
}

static const memory_map *find_map(const void *memory, size_t bytes) {
  for (const memory_map *map = maps + map_count; map-- > maps;)
    if ((uintptr_t)memory >= map->memory && (uintptr_t)memory + bytes <= map->memory + map->bytes)
      return map;
  return NULL;
}

uint64_t dlac_board_address(const void *memory, size_t bytes) {
  const memory_map *map = find_map(memory, bytes);
  if (!map) {
    const memory_map added = {(uintptr_t)memory, bytes, next_address};
    if (map_count == MOST_MAPS)
      stop("the simulator's board has no room for another memory");
    fprintf(connection(), "map dram %" PRIx64 " %zx\n", next_address, bytes);
    // The gap makes an access past the end an error.
    next_address += (bytes / PAGE_BYTES + 2) * PAGE_BYTES;
    maps[map_count] = added;
    map = &maps[map_count++];
  }
  return map->address + ((uintptr_t)memory - map->memory);
}

uint64_t dlac_board_sram(size_t bytes) {
  const uint64_t address = 0x50000000;
  if (bytes > sram_bytes) {
    fprintf(connection(), "map sram %" PRIx64 " %zx\n", address + sram_bytes, bytes - sram_bytes);
    sram_bytes = bytes;
  }
  return address;
}

uint32_t dlac_board_read(uint32_t offset) {
  fprintf(connection(), "read %" PRIx32 "\n", offset);
  return answer();
}

void dlac_board_write(uint32_t offset, uint32_t value) {
  fprintf(connection(), "write %" PRIx32 " %" PRIx32 "\n", offset, value);
}

void dlac_board_clean(const void *memory, size_t bytes) {
  const uint64_t address = dlac_board_address(memory, bytes);
  fprintf(connection(), "load %" PRIx64 " %zx\n", address, bytes);
  fwrite(memory, 1, bytes, requests);
}

void dlac_board_invalidate(void *memory, size_t bytes) {
  const uint64_t address = dlac_board_address(memory, bytes);
  fprintf(connection(), "dump %" PRIx64 " %zx\n", address, bytes);
  require_answer(fflush(requests) == 0 && fread(memory, 1, bytes, answers) == bytes);
}

// It polls $DLAC_POLLS times, and then takes the interrupt.
int dlac_board_wait(uint32_t attempt) {
  const char *polls = getenv("DLAC_POLLS");
  if (polls && attempt < strtoul(polls, NULL, 10))
    return 0;
  fputs("wait\n", connection());
  return !answer();
}

void dlac_board_report(const char *problem, const char *subject) {
  fprintf(stderr, "error: %s%s%s\n", problem, *subject ? ": " : "", subject);
}
