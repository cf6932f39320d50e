// The exact GEMMs.
#pragma once

#include "nvdla-sim/math/Float.h"
#include "nvdla-sim/math/Kernels.h"
#include "nvdla-sim/math/vector/Vectors.h"

namespace dlac::nvdla::sim {
namespace {

void widenOperands(const uint16_t *__restrict operands, bool areHalves, size_t count,
                   double *__restrict values) {
  for (size_t i = 0; areHalves && i < count; ++i)
    values[i] = floatOf(bitsOf(finiteMagnitude(operands[i])) | (operands[i] & 0x8000U) << 16);
  for (size_t i = 0; !areHalves && i < count; ++i)
    values[i] = int16_t(operands[i]);
}

/// Twelve accumulators, which leaves registers for the operands on every instruction set.
constexpr int tileVectors = vectorBytes == 64 ? 2 : 4, tileRows = 12 / tileVectors;
static_assert(rowMultiple % tileRows == 0);

void multiplyTile(const double *weights, int laneCount, const double *data, double *sums) {
  Doubles tile[tileRows][tileVectors];
  for (int row = 0; row < tileRows; ++row)
    for (int v = 0; v < tileVectors; ++v)
      tile[row][v] = load<Doubles>(sums + row * panelKernels + v * doubleLanes);
  for (int lane = 0; lane < laneCount; ++lane)
    for (int v = 0; v < tileVectors; ++v) {
      const auto weight = load<Doubles>(weights + lane * panelKernels + v * doubleLanes);
      for (int row = 0; row < tileRows; ++row)
        tile[row][v] = multiplyAdd(weight, data[row * stepLanes + lane], tile[row][v]);
    }
  for (int row = 0; row < tileRows; ++row)
    for (int v = 0; v < tileVectors; ++v)
      store(sums + row * panelKernels + v * doubleLanes, tile[row][v]);
}

constexpr int stepPairs = stepLanes / 2;

/// From weights[k][lane] to pairs[lane / 2][k], in blocks of four by four.
void transposePairs(const uint16_t *weights, int32_t *pairs) {
  using Quad = int32_t __attribute__((vector_size(16)));
  for (int pair = 0; pair < stepPairs; pair += 4)
    for (int k = 0; k < panelKernels; k += 4) {
      Quad rows[4], mixed[4];
      for (int i = 0; i < 4; ++i)
        rows[i] = load<Quad>(weights + (k + i) * stepLanes + 2 * pair);
      for (int i = 0; i < 2; ++i) {
        mixed[2 * i] = __builtin_shufflevector(rows[i], rows[i + 2], 0, 4, 1, 5);
        mixed[2 * i + 1] = __builtin_shufflevector(rows[i], rows[i + 2], 2, 6, 3, 7);
      }
      for (int i = 0; i < 2; ++i) {
        int32_t *to = pairs + (pair + 2 * i) * panelKernels + k;
        store(to, __builtin_shufflevector(mixed[i], mixed[i + 2], 0, 4, 1, 5));
        store(to + panelKernels, __builtin_shufflevector(mixed[i], mixed[i + 2], 2, 6, 3, 7));
      }
    }
}

void multiplyPanel(const uint16_t *weights, bool areHalves, int laneCount, const double *data,
                   size_t rowCount, double *sums) {
  alignas(64) int32_t pairs[stepPairs * panelKernels];
  alignas(64) uint16_t byLane[stepLanes * panelKernels];
  alignas(64) double values[stepLanes * panelKernels];
  transposePairs(weights, pairs);
  for (int pair = 0; 2 * pair < laneCount; ++pair)
    for (int k = 0; k < panelKernels; ++k) {
      byLane[2 * pair * panelKernels + k] = uint16_t(pairs[pair * panelKernels + k]);
      byLane[(2 * pair + 1) * panelKernels + k] = uint16_t(pairs[pair * panelKernels + k] >> 16);
    }
  widenOperands(byLane, areHalves, size_t(laneCount) * panelKernels, values);
  for (size_t row = 0; row < rowCount; row += tileRows)
    for (int k = 0; k < panelKernels; k += tileVectors * doubleLanes)
      multiplyTile(values + k, laneCount, data + row * stepLanes, sums + row * panelKernels + k);
}

void multiplyByteTile(const int32_t *weights, int pairCount, const uint16_t *data, int32_t *sums) {
  constexpr int vectors = intLanes == panelKernels ? 1 : 2;
  for (int k = 0; k < panelKernels; k += vectors * intLanes) {
    Ints tile[rowMultiple][vectors];
    for (int row = 0; row < rowMultiple; ++row)
      for (int v = 0; v < vectors; ++v)
        tile[row][v] = load<Ints>(sums + row * panelKernels + k + v * intLanes);
    for (int pair = 0; pair < pairCount; ++pair)
      for (int row = 0; row < rowMultiple; ++row) {
        const Ints both = Ints{} + load<int32_t>(data + row * stepLanes + 2 * pair);
        for (int v = 0; v < vectors; ++v)
          tile[row][v] +=
              multiplyPairs(load<Ints>(weights + pair * panelKernels + k + v * intLanes), both);
      }
    for (int row = 0; row < rowMultiple; ++row)
      for (int v = 0; v < vectors; ++v)
        store(sums + row * panelKernels + k + v * intLanes, tile[row][v]);
  }
}

void multiplyBytePanel(const uint16_t *weights, int laneCount, const uint16_t *data,
                       size_t rowCount, int32_t *sums) {
  alignas(64) int32_t pairs[stepPairs * panelKernels];
  transposePairs(weights, pairs);
  for (size_t row = 0; row < rowCount; row += rowMultiple)
    multiplyByteTile(pairs, (laneCount + 1) / 2, data + row * stepLanes, sums + row * panelKernels);
}

} // namespace
} // namespace dlac::nvdla::sim
