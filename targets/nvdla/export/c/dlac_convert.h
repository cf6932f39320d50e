// Converts between dense tensors and NVDLA's buffers. With DLAC_BARE_METAL it needs no library.
#ifndef DLAC_CONVERT_H
#define DLAC_CONVERT_H

#include "dlac_half.h"

#include <stddef.h>

#ifdef DLAC_BARE_METAL
#include "dlac_board.h"
#else
#include <stdio.h>
#endif

// The tensor is [outer, channels, inner]. In the buffer, outer x inner are pixels in rows of
// `width`, and the channels lie in atoms of `lanes`, with a surface for each atom.
typedef struct {
  size_t outer, channels, inner, width, lanes;
  size_t pixel_bytes, line_bytes, surface_bytes, buffer_bytes;
  // With a scale of 0 the elements are fp16. Else they are int8, for scale * (q - zero_point).
  float scale, zero_point;
  // The model's own QuantizeLinear clips to its range, so that no number is out of range.
  int saturates;
  // Where there are scales, element i of the tensor is number * scales[k] + offsets[k], with k = i
  // / scale_stride % scale_count.
  size_t scale_stride, scale_count;
  const float *scales, *offsets;
  // For a tensor whose elements are not floats.
  float (*load)(const void *tensor, size_t i);
  void (*store)(void *tensor, size_t i, float x);
  const char *name;
} dlac_port;

// Loops, since a board need not have a C library.
static inline void dlac_copy(void *to, const void *from, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i)
    ((unsigned char *)to)[i] = ((const unsigned char *)from)[i];
}

static inline void dlac_clear(void *to, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i)
    ((unsigned char *)to)[i] = 0;
}

#define DLAC_ELEMENTS(NAME, TYPE, TO_FLOAT, FROM_FLOAT)                                            \
  static inline float dlac_load_##NAME(const void *tensor, size_t i) {                             \
    return TO_FLOAT(((const TYPE *)tensor)[i]);                                                    \
  }                                                                                                \
  static inline void dlac_store_##NAME(void *tensor, size_t i, float x) {                          \
    ((TYPE *)tensor)[i] = FROM_FLOAT(x);                                                           \
  }
#define DLAC_INTEGERS(NAME, TYPE) DLAC_ELEMENTS(NAME, TYPE, (float), (TYPE)(int64_t))
#define DLAC_SHORT_INTEGERS(NAME, TYPE) DLAC_ELEMENTS(NAME, TYPE, (float), (TYPE)(int32_t))

DLAC_ELEMENTS(f64, double, (float), (double))
DLAC_ELEMENTS(f16, uint16_t, dlac_from_half, dlac_to_half)
DLAC_ELEMENTS(bool, uint8_t, (float), 0 !=)
DLAC_INTEGERS(i64, int64_t)
DLAC_INTEGERS(u64, uint64_t)
DLAC_INTEGERS(i32, int32_t)
DLAC_INTEGERS(u32, uint32_t)
DLAC_SHORT_INTEGERS(i16, int16_t)
DLAC_SHORT_INTEGERS(u16, uint16_t)
DLAC_SHORT_INTEGERS(i8, int8_t)
DLAC_SHORT_INTEGERS(u8, uint8_t)

static inline int8_t dlac_to_int8(const dlac_port *port, float x) {
  const float steps = x / port->scale, limit = 0x1p21F, rounder = 0x1.8p23F;
  const float bounded = steps > limit ? limit : steps > -limit ? steps : -limit;
  // The sum's last bit is worth 1, so it holds the nearest integer.
  const int32_t nearest = (int32_t)dlac_bits_of(bounded + rounder) - (int32_t)dlac_bits_of(rounder);
  const float q = (float)nearest + port->zero_point;
  return (int8_t)(q > 127 ? 127 : q > -128 ? q : -128);
}

// One atom: where it is in the buffer, and where its first element is in the tensor.
typedef struct {
  size_t offset_bytes, element, lanes;
} dlac_atom;

static inline size_t dlac_surface_count(const dlac_port *port) {
  return (port->channels + port->lanes - 1) / port->lanes;
}

static inline dlac_atom dlac_atom_at(const dlac_port *port, size_t surface, size_t pixel) {
  const size_t channel = surface * port->lanes, left = port->channels - channel;
  const dlac_atom atom = {surface * port->surface_bytes + pixel / port->width * port->line_bytes +
                              pixel % port->width * port->pixel_bytes,
                          (pixel / port->inner * port->channels + channel) * port->inner +
                              pixel % port->inner,
                          left < port->lanes ? left : port->lanes};
  return atom;
}

static inline float dlac_element(const dlac_port *port, const void *tensor, size_t i) {
  return port->load ? port->load(tensor, i) : ((const float *)tensor)[i];
}

static inline float dlac_stored(const dlac_port *port, const void *tensor, size_t element) {
  const float real = dlac_element(port, tensor, element);
  if (port->scale_count == 0)
    return real;
  const size_t k = element / port->scale_stride % port->scale_count;
  return (float)(((double)real - port->offsets[k]) / port->scales[k]);
}

static inline float dlac_real(const dlac_port *port, size_t element, float stored) {
  if (port->scale_count == 0)
    return stored;
  const size_t k = element / port->scale_stride % port->scale_count;
  return (float)((double)stored * port->scales[k] + port->offsets[k]);
}

// Whether the port holds the tensor. If not, it says so. No port takes NaN, which
// the device would spread to other channels. Calibration means to clip rare values, so int8 takes
// those that are at most two ranges out and that together lose at most a tenth of the tensor's
// norm.
static inline int dlac_fits(const dlac_port *port, const void *tensor) {
  const int is_half = port->scale == 0;
  const float least = is_half ? -65519.0F : port->scale * (-128.5F - port->zero_point);
  const float most = is_half ? 65519.0F : port->scale * (127.5F - port->zero_point);
  double squares = 0, lost_squares = 0;
  float worst_loss = 0;
  size_t worst = 0;
  for (size_t i = 0; i < port->outer * port->channels * port->inner; ++i) {
    const float x = dlac_stored(port, tensor, i);
    // By its bits, so that the test survives -ffast-math.
    const int is_nan = (dlac_bits_of(x) & 0x7fffffff) > 0x7f800000;
    const float loss = port->saturates ? 0 : x < least ? least - x : x > most ? x - most : 0;
    if (is_nan || loss > (is_half ? 0 : 2 * (most - least))) {
      worst = i;
      squares = -1;
      break;
    }
    squares += (double)x * x;
    lost_squares += (double)loss * loss;
    if (loss > worst_loss) {
      worst_loss = loss;
      worst = i;
    }
  }
  if (lost_squares <= 0.01 * squares)
    return 1;
#ifdef DLAC_BARE_METAL
  (void)worst;
  dlac_board_report("a tensor holds NaN, or numbers beyond the range of its port", port->name);
#else
  fprintf(stderr, "dlac: element %zu of '%s' is %g, and its %s port holds %g to %g\n", worst,
          port->name, dlac_element(port, tensor, worst), is_half ? "fp16" : "int8",
          dlac_real(port, worst, least), dlac_real(port, worst, most));
#endif
  return 0;
}

// Returns 0, or 1 if a value does not fit. The device reads whole atoms, so the lanes that hold no
// channel are cleared.
static inline int dlac_pack(const dlac_port *port, const void *tensor, void *buffer) {
  if (!dlac_fits(port, tensor))
    return 1;
  dlac_clear(buffer, port->buffer_bytes);
  for (size_t surface = 0; surface < dlac_surface_count(port); ++surface)
    for (size_t pixel = 0; pixel < port->outer * port->inner; ++pixel) {
      const dlac_atom atom = dlac_atom_at(port, surface, pixel);
      void *to = (char *)buffer + atom.offset_bytes;
      for (size_t lane = 0, i = atom.element; lane < atom.lanes; ++lane, i += port->inner)
        if (port->scale == 0)
          ((uint16_t *)to)[lane] = dlac_to_half(dlac_stored(port, tensor, i));
        else
          ((int8_t *)to)[lane] = dlac_to_int8(port, dlac_stored(port, tensor, i));
    }
  return 0;
}

// Copies dense rows of pixels to the device's line stride. Returns 0, or 1 if a channel holds NaN.
// The hardware multiplies the components past the last channel by 0, so fp16 ones are cleared.
static inline int dlac_pack_pixels(const dlac_port *port, const void *pixels, void *buffer) {
  const size_t row_bytes = port->width * port->pixel_bytes, halves = port->pixel_bytes / 2;
  const int is_half = port->pixel_bytes == 2 || port->pixel_bytes == 8;
  dlac_clear(buffer, port->buffer_bytes);
  for (size_t row = 0; row < port->outer * port->inner / port->width; ++row) {
    uint16_t *line = (uint16_t *)((char *)buffer + row * port->line_bytes);
    dlac_copy(line, (const char *)pixels + row * row_bytes, row_bytes);
    for (size_t i = 0; is_half && i < row_bytes / 2; ++i)
      if (i % halves >= port->channels)
        line[i] = 0;
      else if ((line[i] & 0x7fff) > 0x7c00) {
#ifdef DLAC_BARE_METAL
        dlac_board_report("a pixel holds NaN", port->name);
#endif
        return 1;
      }
  }
  return 0;
}

static inline void dlac_unpack(const dlac_port *port, const void *buffer, void *tensor) {
  for (size_t surface = 0; surface < dlac_surface_count(port); ++surface)
    for (size_t pixel = 0; pixel < port->outer * port->inner; ++pixel) {
      const dlac_atom atom = dlac_atom_at(port, surface, pixel);
      const void *from = (const char *)buffer + atom.offset_bytes;
      for (size_t lane = 0, i = atom.element; lane < atom.lanes; ++lane, i += port->inner) {
        const float real = dlac_real(
            port, i,
            port->scale == 0 ? dlac_from_half(((const uint16_t *)from)[lane])
                             : port->scale * (((const int8_t *)from)[lane] - port->zero_point));
        if (port->store)
          port->store(tensor, i, real);
        else
          ((float *)tensor)[i] = real;
      }
    }
}

#endif
