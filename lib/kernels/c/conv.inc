// Convolutions of any rank, as matrix products.

// Packs rows `first` to `first + depth` of the matrix whose row c * taps + t is tap t of channel c.
static void pack_windows_T(T *restrict panel, const T *restrict x, ptrdiff_t first, ptrdiff_t depth,
                           const window_tile *tile, int rank, const window_axis *axes) {
  for (ptrdiff_t row = 0; row < depth && row < tile->taps; ++row) {
    ptrdiff_t offsets[16];
    find_tap(offsets, tile, (first + row) % tile->taps, rank, axes);
    const T *plane = x + (first + row) / tile->taps * tile->plane_size;
    for (ptrdiff_t k = row; k < depth; k += tile->taps, plane += tile->plane_size)
      for (int j = 0; j < 16; ++j)
        panel[k * 16 + j] = offsets[j] < 0 ? 0 : plane[offsets[j]];
  }
}

// A task is one tile of every output channel. `channels` and `filters` count those of one group.
static void conv_T(ptrdiff_t task, T *y, const T *x, const T *weights, const T *bias,
                   ptrdiff_t groups, ptrdiff_t channels, ptrdiff_t filters, int rank,
                   const window_axis *axes) {
  window_tile tile;
  find_tile(&tile, task, rank, axes);
  const ptrdiff_t depth = channels * tile.taps;
  x += tile.image * groups * channels * tile.plane_size;
  y += tile.image * groups * filters * tile.plane_positions + tile.first;
  for (ptrdiff_t filter = 0; filter < groups * filters; ++filter)
    for (ptrdiff_t j = 0; j < tile.count; ++j)
      y[filter * tile.plane_positions + j] = 0;
  for (ptrdiff_t group = 0; group < groups; ++group) {
    for (ptrdiff_t k = 0; k < depth; k += 64) {
      T panel[64 * 16];
      const ptrdiff_t part = depth - k < 64 ? depth - k : 64;
      pack_windows_T(panel, x + group * channels * tile.plane_size, k, part, &tile, rank, axes);
      multiply_panel_T(y + group * filters * tile.plane_positions, tile.plane_positions, filters,
                       tile.count, weights + group * filters * depth + k, depth, 1, panel, part);
    }
  }
  for (ptrdiff_t filter = 0; bias && filter < groups * filters; ++filter)
    add_bias_T(y + filter * tile.plane_positions, tile.count, bias + filter, 0);
}

// Adds what one tile of `depth` input channels gives to `rows` output channels.
static void spread_tile_T(T *y, ptrdiff_t rows, const T *weights, ptrdiff_t filters, const T *panel,
                          ptrdiff_t depth, const window_tile *tile, int rank,
                          const window_axis *axes) {
  for (ptrdiff_t tap = 0; tap < tile->taps; ++tap) {
    T sums[16 * 16] = {0};
    ptrdiff_t offsets[16];
    multiply_panel_T(sums, 16, rows, 16, weights + tap, tile->taps, filters * tile->taps, panel,
                     depth);
    find_tap(offsets, tile, tap, rank, axes);
    for (ptrdiff_t row = 0; row < rows; ++row, y += tile->plane_size)
      for (int j = 0; j < 16; ++j)
        if (offsets[j] >= 0)
          y[offsets[j]] = (T)((T_WRAPPING)y[offsets[j]] + sums[row * 16 + j]);
    y -= rows * tile->plane_size;
  }
}

// A task is up to 16 output channels of one group of one image. The windows slide over the
// output, with one position for each input element.
static void conv_transpose_T(ptrdiff_t task, T *y, const T *x, const T *weights, const T *bias,
                             ptrdiff_t groups, ptrdiff_t channels, ptrdiff_t filters,
                             ptrdiff_t x_plane, ptrdiff_t y_plane, int rank,
                             const window_axis *axes) {
  const ptrdiff_t blocks = (filters + 15) / 16;
  const ptrdiff_t first = task % blocks * 16, group = task / blocks % groups;
  const ptrdiff_t rows = filters - first < 16 ? filters - first : 16;
  x += task / blocks * channels * x_plane;
  y += (task / blocks * filters + first) * y_plane;
  for (ptrdiff_t i = 0; i < rows * y_plane; ++i)
    y[i] = 0;
  for (ptrdiff_t number = 0; number * 16 < x_plane; ++number) {
    window_tile tile;
    find_tile(&tile, number, rank, axes);
    for (ptrdiff_t c = 0; c < channels; c += 64) {
      T panel[64 * 16];
      const ptrdiff_t depth = channels - c < 64 ? channels - c : 64;
      pack_panel_T(panel, x + c * x_plane + tile.first, depth, x_plane, tile.count, 1);
      spread_tile_T(y, rows, weights + ((group * channels + c) * filters + first) * tile.taps,
                    filters, panel, depth, &tile, rank, axes);
    }
  }
  for (ptrdiff_t row = 0; bias && row < rows; ++row)
    add_bias_T(y + row * y_plane, y_plane, bias + group * filters + first + row, 0);
}
