// Decision trees. ir/ops/ml/Classical.h gives the layout of their nodes.

// Takes 8 trees from their roots to their leaves. They go in step and without branches, so that
// their loads overlap and no comparison is mispredicted.
static inline void descend_T(int32_t at[8], const T *x, const int32_t *nodes) {
  const ptrdiff_t width = 2 + sizeof(T) / 4;
  for (int32_t leaves = 0; leaves >= 0;) {
    leaves = -1;
    for (int j = 0; j < 8; ++j) {
      const int32_t *node = nodes + at[j] * width;
      const T value = x[node[1] >> 1];
      T threshold;
      memcpy(&threshold, node + 2, sizeof threshold);
      const int32_t second = (value > threshold) | ((value != value) & node[1]);
      const int32_t stays = -(int32_t)(node[0] < 0);
      at[j] = (at[j] & stays) | ((node[0] + second) & ~stays);
      leaves &= stays;
    }
  }
}

// The reductions are 0 for sum, 1 for minimum and 2 for maximum.
static inline void add_leaf_T(T *y, const int32_t *leaf, const int32_t *targets, const T *weights,
                              int reduction) {
  for (ptrdiff_t k = ~leaf[0], end = k + leaf[2]; k < end; ++k) {
    T *score = y + targets[k];
    if (reduction == 0)
      *score += weights[k];
    else if (!(reduction == 1 ? *score <= weights[k] : *score >= weights[k]))
      *score = weights[k];
  }
}

// A task is 128 rows, which all pass through a few trees while those are in the cache. Each row
// adds its trees in their order, so that tied votes round as they do in ONNX Runtime.
static void forest_T(ptrdiff_t task, T *y, const T *x, const int32_t *roots, const int32_t *nodes,
                     const int32_t *targets, const T *weights, ptrdiff_t rows, ptrdiff_t features,
                     ptrdiff_t trees, ptrdiff_t target_count, int reduction) {
  const ptrdiff_t width = 2 + sizeof(T) / 4, first = task * 128;
  const ptrdiff_t end = first + 128 < rows ? first + 128 : rows;
  for (ptrdiff_t i = first * target_count; i < end * target_count; ++i)
    y[i] = reduction == 0 ? 0 : (T)NAN;
  for (ptrdiff_t tree = 0; tree < trees; tree += 8) {
    for (ptrdiff_t row = first; row < end; ++row) {
      int32_t at[8];
      for (int j = 0; j < 8; ++j)
        at[j] = roots[tree + j < trees ? tree + j : tree];
      descend_T(at, x + row * features, nodes);
      for (int j = 0; j < 8 && tree + j < trees; ++j)
        add_leaf_T(y + row * target_count, nodes + at[j] * width, targets, weights, reduction);
    }
  }
  for (ptrdiff_t i = first * target_count; i < end * target_count && reduction != 0; ++i)
    y[i] = y[i] == y[i] ? y[i] : 0;
}
