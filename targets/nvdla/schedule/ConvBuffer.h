// What a convolution's weights and input take in the convolution buffer (CBUF).
#pragma once

#include "targets/nvdla/schedule/Tiling.h"

namespace dlac::nvdla::backend {

/// Chunks of kernels start at multiples of this: whole groups and atoms, and aligned weights.
int64_t kernelUnit(const Convolution &conv, const Hardware &hardware);

/// The ranges of kernels that the plan's tiles take.
std::vector<Span> kernelChunks(const Convolution &conv, const ConvPlan &plan,
                               const Hardware &hardware);
/// The places in a kernel, as the hardware sees it.
int64_t tapsIn(const Convolution &conv, ConvPlan::Mode mode);
/// The input lanes that these kernels read. Stacked rows each count with whole atoms.
Span lanesRead(const Layer &layer, const Connectivity &connectivity, Span kernels,
               ConvPlan::Mode mode, const Hardware &hardware);
/// The entries that one input row of a tile takes.
int64_t entriesPerSlice(const ReceptiveField &columns, int64_t lanes, ConvPlan::Mode mode,
                        const Hardware &hardware);

struct ChunkSize {
  int64_t kernels = 0, lanes = 0;
  /// Pairs of a kernel and a lane that have weights, in the chunk and in one of its groups.
  int64_t connections = 0, groupConnections = 0;
};

/// The largest of each size among the chunks.
ChunkSize largestChunk(const Layer &layer, const Connectivity &connectivity, ArrayRef<Span> chunks,
                       ConvPlan::Mode mode, const Hardware &hardware);

/// What a chunk's weights take in the buffer, and on the way there.
struct WeightBytes {
  /// A kernel counts with its zeros.
  int64_t kernel = 0, group = 0, chunk = 0, fetched = 0;
  bool maskFitsGroup = true, maskFitsChunk = true;
};

WeightBytes weightBytes(const Convolution &conv, const ConvPlan &plan, const ChunkSize &size,
                        const Hardware &hardware);
/// The banks that so many bytes of weights need.
int64_t banksFor(int64_t bytes, const Hardware &hardware);

} // namespace dlac::nvdla::backend
