// Probabilities of classes from those of pairs, by the second method of Wu, Lin and Weng (2004):
// p minimises p'Qp and sums to 1.

static void coupling_matrix_T(T *q, const T *chances, ptrdiff_t classes) {
  memset(q, 0, (size_t)(classes * classes) * sizeof(T));
  for (ptrdiff_t i = 0; i < classes; ++i) {
    for (ptrdiff_t j = i + 1; j < classes; ++j) {
      const T wins = *chances++, loses = 1 - wins;
      q[i * classes + i] += loses * loses;
      q[j * classes + j] += wins * wins;
      q[i * classes + j] = q[j * classes + i] = -wins * loses;
    }
  }
}

// Sets `slope` to Qp, and gives p'Qp.
static T coupling_cost_T(T *slope, const T *q, const T *p, ptrdiff_t classes) {
  T cost = 0;
  for (ptrdiff_t i = 0; i < classes; ++i) {
    slope[i] = 0;
    for (ptrdiff_t j = 0; j < classes; ++j)
      slope[i] += q[i * classes + j] * p[j];
    cost += p[i] * slope[i];
  }
  return cost;
}

// It stops where LIBSVM does, well short of the minimum, since a model's users know those results.
// `work` holds classes * (classes + 1) numbers.
static void coupling_T(T *p, const T *chances, T *work, ptrdiff_t rows, ptrdiff_t classes) {
  T *slope = work, *q = work + classes;
  for (ptrdiff_t row = 0; row < rows; ++row, p += classes) {
    coupling_matrix_T(q, chances + row * (classes * (classes - 1) / 2), classes);
    for (ptrdiff_t i = 0; i < classes; ++i)
      p[i] = 1 / (T)classes;
    for (int sweep = 0; sweep < 100; ++sweep) {
      T cost = coupling_cost_T(slope, q, p, classes);
      int is_settled = 1;
      for (ptrdiff_t i = 0; i < classes; ++i)
        is_settled &= MATH(fabs)(slope[i] - cost) < (T)0.005 / (T)classes;
      if (is_settled)
        break;
      for (ptrdiff_t i = 0; i < classes; ++i) {
        const T *line = q + i * classes;
        const T step = (cost - slope[i]) / line[i], total = 1 + step;
        cost = (cost + step * (step * line[i] + 2 * slope[i])) / total / total;
        p[i] += step;
        for (ptrdiff_t j = 0; j < classes; ++j) {
          slope[j] = (slope[j] + step * line[j]) / total;
          p[j] /= total;
        }
      }
    }
  }
}
