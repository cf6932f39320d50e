// Pooling of any rank. A task is one tile of every channel.

// `indices` may be null. A NaN counts only as the last element of its window.
static void max_pool_T(ptrdiff_t task, T *y, int64_t *indices, const T *x, ptrdiff_t channels,
                       int rank, const window_axis *axes) {
  window_tile tile;
  ptrdiff_t last[16];
  for (int j = 0; j < 16; ++j)
    last[j] = -1;
  find_tile(&tile, task, rank, axes);
  const ptrdiff_t first = tile.image * channels, end = first + channels;
  for (ptrdiff_t c = first; c < end; ++c) {
    for (ptrdiff_t j = 0, to = c * tile.plane_positions + tile.first; j < tile.count; ++j) {
      y[to + j] = T_LOWEST;
      if (indices)
        indices[to + j] = -1;
    }
  }
  for (ptrdiff_t tap = 0; tap < tile.taps; ++tap) {
    ptrdiff_t offsets[16];
    find_tap(offsets, &tile, tap, rank, axes);
    for (ptrdiff_t c = first; c < end; ++c) {
      for (ptrdiff_t j = 0, to = c * tile.plane_positions + tile.first; j < tile.count; ++j) {
        if (offsets[j] < 0)
          continue;
        const ptrdiff_t from = c * tile.plane_size + offsets[j];
        if (indices && (last[j] < 0 || x[from] > y[to + j]))
          indices[to + j] = from;
        y[to + j] = x[from] > y[to + j] ? x[from] : y[to + j];
      }
    }
    for (int j = 0; j < 16; ++j)
      last[j] = offsets[j] >= 0 ? offsets[j] : last[j];
  }
  for (ptrdiff_t c = first; c < end && T_IS_FLOAT; ++c)
    for (ptrdiff_t j = 0, to = c * tile.plane_positions + tile.first; j < tile.count; ++j)
      if (last[j] >= 0 && isnan((double)x[c * tile.plane_size + last[j]]))
        y[to + j] = x[c * tile.plane_size + last[j]];
}

// How many taps of the tile's window j count towards its average.
static ptrdiff_t counted_taps(const window_tile *tile, ptrdiff_t j, int count_padding, int rank,
                              const window_axis *axes) {
  ptrdiff_t taps = 1;
  for (int a = 0; a < rank; ++a) {
    const ptrdiff_t end = axes[a].size + (count_padding ? axes[a].pad_end : 0);
    ptrdiff_t along = 0, at = tile->start[a][j];
    for (ptrdiff_t k = 0; k < axes[a].kernel; ++k, at += axes[a].dilation)
      along += (at >= 0 || count_padding) && at < end;
    taps *= along;
  }
  return taps;
}

static void average_pool_T(ptrdiff_t task, T *y, const T *x, ptrdiff_t channels, int count_padding,
                           int rank, const window_axis *axes) {
  window_tile tile;
  find_tile(&tile, task, rank, axes);
  x += tile.image * channels * tile.plane_size;
  y += tile.image * channels * tile.plane_positions + tile.first;
  for (ptrdiff_t c = 0; c < channels; ++c)
    memset(y + c * tile.plane_positions, 0, (size_t)tile.count * sizeof(T));
  for (ptrdiff_t tap = 0; tap < tile.taps; ++tap) {
    ptrdiff_t offsets[16];
    find_tap(offsets, &tile, tap, rank, axes);
    for (ptrdiff_t c = 0; c < channels; ++c)
      for (ptrdiff_t j = 0; j < tile.count; ++j)
        if (offsets[j] >= 0)
          y[c * tile.plane_positions + j] += x[c * tile.plane_size + offsets[j]];
  }
  for (ptrdiff_t j = 0; j < tile.count; ++j) {
    const ptrdiff_t taps = counted_taps(&tile, j, count_padding, rank, axes);
    for (ptrdiff_t c = 0; c < channels && taps > 0; ++c)
      y[c * tile.plane_positions + j] /= (T)taps;
  }
}
