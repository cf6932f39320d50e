// Fast Fourier transforms of any length, in double precision.

typedef struct {
  double re, im;
} fft_complex;

static inline fft_complex fft_times(fft_complex a, fft_complex b) {
  const fft_complex product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  return product;
}

static inline fft_complex fft_conjugate(fft_complex a) {
  a.im = -a.im;
  return a;
}

// exp(-2 pi i k / n) for k from 0 up to n. Whole quarter turns are exact.
static fft_complex fft_root(int64_t k, int64_t n) {
  const double angle = 1.5707963267948966 * (double)(4 * k % n) / (double)n;
  const double c = cos(angle), s = sin(angle);
  const fft_complex quarters[4] = {{c, -s}, {-s, -c}, {-c, s}, {s, c}};
  return quarters[4 * k / n];
}

// The length of the transforms that compute one of length n: n itself if it has only small
// factors, else a power of two that holds Bluestein's convolution.
static ptrdiff_t fft_size(ptrdiff_t n) {
  ptrdiff_t rest = n, size = 1;
  for (ptrdiff_t factor = 2; factor < 32; ++factor)
    while (rest > 1 && rest % factor == 0)
      rest /= factor;
  while (size < 2 * n - 1)
    size *= 2;
  return rest == 1 ? n : size;
}

// One pass of Stockham's method: `count` transforms of length radix * part, interleaved in x,
// become radix * count of length `part` in y.
static void fft_pass(fft_complex *restrict y, const fft_complex *restrict x,
                     const fft_complex *roots, ptrdiff_t radix, ptrdiff_t part, ptrdiff_t count) {
  const ptrdiff_t gap = part * count;
  for (ptrdiff_t p = 0; p < part; ++p, x += count, y += radix * count) {
    for (ptrdiff_t q = 0; q < count && radix == 2; ++q) {
      const fft_complex a = x[q], b = x[q + gap];
      const fft_complex sum = {a.re + b.re, a.im + b.im}, difference = {a.re - b.re, a.im - b.im};
      y[q] = sum;
      y[count + q] = fft_times(difference, roots[p * count]);
    }
    for (ptrdiff_t k = 0; k < radix && radix != 2; ++k) {
      for (ptrdiff_t q = 0; q < count; ++q) {
        fft_complex sum = x[q];
        for (ptrdiff_t j = 1, turn = k; j < radix; ++j, turn += turn + k < radix ? k : k - radix) {
          const fft_complex term = fft_times(x[q + j * gap], roots[turn * gap]);
          sum.re += term.re;
          sum.im += term.im;
        }
        y[k * count + q] = fft_times(sum, roots[p * k * count]);
      }
    }
  }
}

// Transforms x in place.
static void fft(fft_complex *x, fft_complex *spare, const fft_complex *roots, ptrdiff_t size) {
  fft_complex *from = x, *to = spare;
  for (ptrdiff_t count = 1, radix = 2; count < size; count *= radix) {
    while (size / count % radix != 0)
      ++radix;
    fft_pass(to, from, roots, radix, size / count / radix, count);
    to = from;
    from = to == x ? spare : x;
  }
  if (from != x)
    memcpy(x, from, (size_t)size * sizeof *x);
}

// All that a transform of `length` works with. The last two are for Bluestein's method.
typedef struct {
  ptrdiff_t length, size;
  fft_complex *data, *spare, *roots, *filter, *chirp;
} fft_plan;

// `work` holds 3 * size numbers, or 4 * size + length if the two differ.
static fft_plan fft_prepare(void *work, ptrdiff_t length) {
  const ptrdiff_t size = fft_size(length);
  fft_complex *data = (fft_complex *)work;
  fft_plan plan = {length, size, data, data + size, data + 2 * size, NULL, NULL};
  for (ptrdiff_t k = 0; k < size; ++k)
    plan.roots[k] = fft_root(k, size);
  if (size == length)
    return plan;
  plan.filter = data + 3 * size;
  plan.chirp = data + 4 * size;
  memset(plan.filter, 0, (size_t)size * sizeof *data);
  const int64_t period = 2 * (int64_t)length;
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % period, ++k) {
    plan.chirp[k] = fft_root(square, period);
    const fft_complex tap = {plan.chirp[k].re / (double)size, -plan.chirp[k].im / (double)size};
    plan.filter[k] = plan.filter[(size - k) % size] = tap;
  }
  fft(plan.filter, plan.spare, plan.roots, size);
  return plan;
}

// Transforms plan->data, which is 0 past the length.
static void fft_apply(const fft_plan *plan) {
  fft_complex *x = plan->data;
  for (ptrdiff_t k = 0; plan->chirp && k < plan->length; ++k)
    x[k] = fft_times(x[k], plan->chirp[k]);
  fft(x, plan->spare, plan->roots, plan->size);
  if (!plan->chirp)
    return;
  for (ptrdiff_t k = 0; k < plan->size; ++k)
    x[k] = fft_conjugate(fft_times(x[k], plan->filter[k]));
  fft(x, plan->spare, plan->roots, plan->size);
  for (ptrdiff_t k = 0; k < plan->length; ++k)
    x[k] = fft_times(fft_conjugate(x[k]), plan->chirp[k]);
}

// An inverse transform is a forward one between two conjugations.
static int fourier_T(T *y, const T *x, void *work, ptrdiff_t rows, ptrdiff_t samples, int parts,
                     ptrdiff_t length, int inverse, int onesided) {
  if (length < 1)
    return 1;
  const fft_plan plan = fft_prepare(work, length);
  const ptrdiff_t bins = onesided ? length / 2 + 1 : length;
  const ptrdiff_t inputs = inverse ? bins : length, outputs = inverse ? length : bins;
  const double sign = inverse ? -1 : 1, divisor = inverse ? (double)length : 1;
  for (ptrdiff_t row = 0; row < rows; ++row, x += samples * parts) {
    memset(plan.data, 0, (size_t)plan.size * sizeof *plan.data);
    for (ptrdiff_t k = 0; k < inputs && k < samples; ++k) {
      plan.data[k].re = x[k * parts];
      plan.data[k].im = parts == 2 ? sign * x[2 * k + 1] : 0;
    }
    for (ptrdiff_t k = inputs; k < length; ++k)
      plan.data[k] = fft_conjugate(plan.data[length - k]);
    fft_apply(&plan);
    // A real signal's first and middle bins are real, and must not get a phase from rounding.
    if (parts == 1)
      plan.data[0].im = plan.data[length % 2 == 0 ? length / 2 : 0].im = 0;
    for (ptrdiff_t k = 0; k < outputs; ++k) {
      *y++ = (T)(plan.data[k].re / divisor);
      if (!inverse || !onesided)
        *y++ = (T)(sign * plan.data[k].im / divisor);
    }
  }
  return 0;
}
