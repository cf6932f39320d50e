// The two operations that NVIDIA's runtime performs on the CPU, with its roundings and without
// libm.
#include "dlac_half.h"
#include "dlac_nvdla.h"

#define LN2 0.69314718055994530942
#define FLOAT_INFINITY 0x7f800000U
#define FLOAT_NAN 0x7fc00000U

typedef union {
  double number;
  uint64_t bits;
} double_bits;

// In doubles, so that rounding it gives the nearest float.
static float exponential(double x) {
  static const double taylor[] = {
      1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720,
      1.0 / 120,      1.0 / 24,      1.0 / 6,      0.5,         1,          1};
  if (!(x > -110 && x < 90))
    return x > 0 ? dlac_float_of(FLOAT_INFINITY) : x < 0 ? 0 : (float)x;
  const int twos = (int)(x * (1 / LN2) + 200.5) - 200;
  const double rest = x - twos * LN2;
  double sum = 0;
  double_bits power;
  for (size_t i = 0; i < sizeof taylor / sizeof *taylor; ++i)
    sum = sum * rest + taylor[i];
  power.bits = (uint64_t)(twos + 1023) << 52;
  return (float)(sum * power.number);
}

// Of a finite number above 0.
static double logarithm(double x) {
  double_bits parts;
  parts.number = x;
  const int twos = (int)(parts.bits >> 52) - 1023;
  parts.bits = (parts.bits << 12 >> 12) | (uint64_t)1023 << 52;
  const double ratio = (parts.number - 1) / (parts.number + 1);
  double sum = 0;
  for (int odd = 33; odd > 0; odd -= 2)
    sum = 1.0 / odd + sum * ratio * ratio;
  return twos * LN2 + 2 * ratio * sum;
}

// As powf.
static float raised(float base, float power) {
  const uint32_t magnitude = dlac_bits_of(base) & 0x7fffffff;
  const int is_small = power > -0x1p24F && power < 0x1p24F;
  const int is_whole = !is_small || power == (float)(int32_t)power;
  const int is_odd = is_small && is_whole && (int32_t)power % 2 != 0;
  float result;
  if (power == 0 || base == 1)
    return 1;
  if (power == 1 || magnitude > FLOAT_INFINITY)
    return base;
  if (magnitude == 0 || magnitude == FLOAT_INFINITY)
    result = (magnitude == 0) == (power > 0) ? 0 : dlac_float_of(FLOAT_INFINITY);
  else if (base < 0 && !is_whole)
    return dlac_float_of(FLOAT_NAN);
  else
    result = exponential(power * logarithm(dlac_float_of(magnitude)));
  return is_odd && dlac_bits_of(base) >> 31 ? -result : result;
}

// The runtime rounds ties away from zero, and overflows to infinity.
static uint16_t runtime_half(float x) {
  const uint32_t bits = dlac_bits_of(x), magnitude = bits & 0x7fffffff;
  if (magnitude >= 0x477ff000)
    return (uint16_t)((bits >> 16 & 0x8000) | (magnitude > FLOAT_INFINITY ? 0x7e00 : 0x7c00));
  // The last bit breaks a tie upwards, and moves nothing else across a boundary.
  return dlac_to_half(dlac_float_of(bits | 1));
}

// An int8 softmax passes through fp16 on its way in and out.
static float staged(const dlac_cpu_task *task, float x) {
  return task->compute == dlac_softmax ? dlac_from_half(runtime_half(x)) : x;
}

static float load(const dlac_cpu_task *task, const void *buffer, size_t index) {
  return task->is_int8 ? staged(task, ((const int8_t *)buffer)[index] * task->input_scale)
                       : dlac_from_half(((const uint16_t *)buffer)[index]);
}

static void store(const dlac_cpu_task *task, void *buffer, size_t index, float x) {
  if (!task->is_int8) {
    ((uint16_t *)buffer)[index] = runtime_half(x);
    return;
  }
  const float q = staged(task, x) / task->output_scale;
  ((int8_t *)buffer)[index] = (int8_t)(q > 127 ? 127 : q > -128 ? q : q < 0 ? -128 : 0);
}

void dlac_softmax(const dlac_cpu_task *task, const void *source, void *destination) {
  float largest = -dlac_float_of(FLOAT_INFINITY), sum = 0;
  for (size_t i = 0; i < task->channels; ++i) {
    const float x = load(task, source, i);
    largest = x > largest ? x : largest;
  }
  for (size_t i = 0; i < task->channels; ++i)
    sum += exponential(load(task, source, i) - largest);
  for (size_t i = 0; i < task->channels; ++i)
    store(task, destination, i, exponential(load(task, source, i) - largest) / sum);
}

void dlac_power(const dlac_cpu_task *task, const void *source, void *destination) {
  const size_t lanes = task->is_int8 ? task->atom_bytes : task->atom_bytes / 2;
  for (size_t channel = 0; channel < task->channels; ++channel)
    for (size_t row = 0; row < task->height; ++row) {
      const char *from = (const char *)source + channel / lanes * task->source.surface_bytes +
                         row * task->source.line_bytes;
      char *to = (char *)destination + channel / lanes * task->destination.surface_bytes +
                 row * task->destination.line_bytes;
      for (size_t i = channel % lanes; i < task->width * lanes; i += lanes) {
        const float product = task->scale * load(task, from, i);
        store(task, to, i, raised(task->shift + product, task->power));
      }
    }
}
