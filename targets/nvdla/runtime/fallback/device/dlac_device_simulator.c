// The device as a program: nvdla-sim, or the shell command in $DLAC_SIMULATOR, which takes the same
// arguments. It needs POSIX.
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include "dlac_device.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

enum { PATH_BYTES = 4096, FIXED_WORDS = 12 };

// The files through which the buffers pass: the inputs, and then the outputs.
typedef struct {
  char folder[PATH_BYTES - 32];
  char output_prefix[PATH_BYTES];
  char (*paths)[PATH_BYTES];
} exchange;

static const char *loadable_folder;

static const char *setting(const char *variable, const char *fallback) {
  const char *value = getenv(variable);
  return value && *value ? value : fallback;
}

static int fail(const char *subject, const char *problem) {
  fprintf(stderr, "%s: %s\n", subject, problem);
  return 1;
}

static int write_buffer(const char *path, const void *buffer, size_t bytes) {
  FILE *file = fopen(path, "wb");
  const int is_whole = file && fwrite(buffer, 1, bytes, file) == bytes;
  return file && fclose(file) == 0 && is_whole ? 0 : fail(path, "cannot be written");
}

static int read_buffer(const char *path, void *buffer, size_t bytes) {
  FILE *file = fopen(path, "rb");
  const int is_whole = file && fread(buffer, 1, bytes, file) == bytes && fgetc(file) == EOF;
  if (file)
    fclose(file);
  return is_whole ? 0 : fail(path, "is missing or has the wrong size; is the loadable stale?");
}

// A file that cannot be opened here is left for the simulator to find or to miss.
static int is_another_loadable(const dlac_loadable *loadable, const char *path) {
  FILE *file = fopen(path, "rb");
  uint64_t fingerprint = DLAC_FINGERPRINT_START;
  char chunk[4096];
  if (!file)
    return 0;
  for (size_t count; (count = fread(chunk, 1, sizeof chunk, file)) > 0;)
    fingerprint = dlac_fingerprint(fingerprint, chunk, count);
  fclose(file);
  return fingerprint != loadable->fingerprint;
}

static int succeeds(const char **words) {
  pid_t child;
  int status;
  if (posix_spawn(&child, words[0], NULL, NULL, (char *const *)(void *)words, environ) != 0)
    return 0;
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR)
      return 0;
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

// The shell reads only the user's command. Paths reach it as arguments, and stay text.
static int simulate(const dlac_loadable *loadable, const exchange *files) {
  char script[PATH_BYTES], path[PATH_BYTES];
  const char *fixed[FIXED_WORDS - 1] = {"/bin/sh",
                                        "-c",
                                        script,
                                        "sh",
                                        path,
                                        "--output-prefix",
                                        files->output_prefix,
                                        "--config",
                                        loadable->config,
                                        "--descriptors",
                                        loadable->descriptors};
  snprintf(script, sizeof script, "%s \"$@\"", setting("DLAC_SIMULATOR", "nvdla-sim"));
  snprintf(path, sizeof path, "%s/%s",
           loadable_folder ? loadable_folder : setting("DLAC_LOADABLES", "."), loadable->file_name);
  if (is_another_loadable(loadable, path))
    return fail(path, "does not belong to this program; compile the model again");
  const char **words = calloc(FIXED_WORDS + 2 * (size_t)loadable->input_count, sizeof *words);
  int count = 0;
  if (!words)
    return fail(loadable->file_name, "there is not enough memory");
  for (; count < FIXED_WORDS - 1; ++count)
    words[count] = fixed[count];
  for (int i = 0; i < loadable->input_count; ++i) {
    words[count++] = "--input";
    words[count++] = files->paths[i];
  }
  const int has_run = succeeds(words);
  free(words);
  if (has_run)
    return 0;
  return fail(path, access(path, R_OK) == 0
                        ? "the simulator failed; DLAC_SIMULATOR names the command"
                        : "cannot be read; DLAC_LOADABLES names the folder");
}

static int run_through(exchange *files, const dlac_loadable *loadable, const void *const inputs[],
                       void *const outputs[]) {
  const int first_output = loadable->input_count;
  snprintf(files->output_prefix, PATH_BYTES, "%s/output_", files->folder);
  for (int i = 0; i < loadable->output_count; ++i)
    snprintf(files->paths[first_output + i], PATH_BYTES, "%s/output_%d.bin", files->folder, i);
  for (int i = 0; i < loadable->input_count; ++i) {
    snprintf(files->paths[i], PATH_BYTES, "%s/input_%d.bin", files->folder, i);
    if (write_buffer(files->paths[i], inputs[i], loadable->buffer_bytes[i]))
      return 1;
  }
  if (simulate(loadable, files))
    return 1;
  for (int i = first_output; i < first_output + loadable->output_count; ++i)
    if (read_buffer(files->paths[i], outputs[i - first_output], loadable->buffer_bytes[i]))
      return 1;
  return 0;
}

void dlac_device_open(const char *folder) {
  loadable_folder = folder;
}

int dlac_device_run(const dlac_loadable *loadable, const void *const inputs[],
                    void *const outputs[]) {
  const int count = loadable->input_count + loadable->output_count;
  exchange files;
  snprintf(files.folder, sizeof files.folder, "%s/dlac-XXXXXX", setting("TMPDIR", "/tmp"));
  if (!mkdtemp(files.folder))
    return fail(files.folder, "cannot be made");
  files.paths = calloc((size_t)count, PATH_BYTES);
  const int status = files.paths ? run_through(&files, loadable, inputs, outputs)
                                 : fail(loadable->file_name, "there is not enough memory");
  for (int i = 0; files.paths && i < count; ++i)
    unlink(files.paths[i]);
  free(files.paths);
  rmdir(files.folder);
  return status;
}

void dlac_device_close(void) {
  loadable_folder = NULL;
}
