// Kernels that stop a run at numbers that later layers cannot take.

static int is_below(const int64_t *number, int64_t least) {
  return *number < least;
}

static int read_size(ptrdiff_t *size, const int64_t *number, int64_t most) {
  *size = (ptrdiff_t)*number;
  return *number > most;
}

static int copy_if_true(void *y, const void *x, ptrdiff_t bytes, const uint8_t *condition) {
  if (y != x && bytes > 0)
    memcpy(y, x, (size_t)bytes);
  return !*condition;
}
