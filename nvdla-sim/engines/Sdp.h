// The single data point processor. It works on tiles: some pixels by 16 channels.
#pragma once

#include "nvdla-sim/engines/EngineContext.h"
#include "nvdla-sim/plan/Jobs.h"

namespace dlac::nvdla::sim {

inline constexpr int tileChannels = panelKernels;

/// One SDP operation while it runs. Tiles that do not overlap may be computed at the same time.
class Sdp {
public:
  Sdp(const SdpJob &job, const EngineContext &context);

  /// The number of ranges of tileChannels channels.
  int32_t panelCount() const { return ceilDiv(job_.result.paddedChannels(), tileChannels); }

  /// Computes every tile from the operation's own source.
  void runFromMemory();
  /// The packed result.
  CubeData finish() { return {job_.result, std::move(result_)}; }

private:
  friend class SdpTile;

  /// One arithmetic unit that is switched on.
  struct Unit {
    enum class Kind { Alu, Multiplier, Relu, Lut };
    Kind kind;
    size_t stage;
  };

  const SdpJob &job_;
  const EngineContext &context_;
  std::vector<Unit> units_;
  std::vector<CubeData> operands_; ///< By stage.
  std::vector<uint8_t> result_;
};

/// A thread's working space. Values are indexed by pixel * tileChannels + channel.
class SdpTile {
public:
  explicit SdpTile(Sdp &sdp) : sdp_(sdp), job_(sdp.job_), kernels_(sdp.context_.kernels) {}

  /// Moves to a tile and fetches its operands. `pixels` must stay valid until it is processed.
  void select(ArrayRef<Pixel> pixels, int32_t panel);

  /// Each of these computes the tile and stores its results. They overwrite their arguments.
  void process(const CubeData &source);
  void process(int32_t *values);
  void process(float *values);
  /// For inputs known only to lie between `least` and `most`, or NaN if not even that. Where the
  /// result depends on more, it asks for a narrower interval, and failing that for the input.
  void process(float *least, float *most,
               llvm::function_ref<std::pair<float, float>(size_t index)> narrower,
               llvm::function_ref<float(size_t index)> exact);

private:
  size_t size() const { return pixels_.size() * tileChannels; }
  void fetch(const CubeData &cube, int components, int component);
  void fetchOperands(size_t unit);
  FloatOp floatOp(const Sdp::Unit &unit) const;
  void applyFloatUnit(size_t unit, float *values, size_t first, size_t count) const;
  void applyIntegerUnit(size_t unit, int64_t *values) const;
  void narrow(const float *values, size_t count, uint16_t *elements) const;
  void settle(float *least, float *most, size_t first, size_t count);
  void storeResults();

  Sdp &sdp_;
  const SdpJob &job_;
  const Kernels &kernels_;
  ArrayRef<Pixel> pixels_;
  int32_t firstChannel_ = 0;
  std::vector<std::vector<float>> floatOperands_; ///< By unit.
  std::vector<std::vector<int32_t>> integerOperands_;
  std::vector<uint16_t> elements_, otherElements_;
  std::vector<uint8_t> isOpen_;
  std::vector<float> floats_;
  std::vector<int32_t> outputScales_, integers_;
  std::vector<int64_t> wideIntegers_;
};

} // namespace dlac::nvdla::sim
