// Gathers the statistics of a graph's tensors as the reference computes them.
#pragma once

#include "quant/ChannelAxes.h"
#include "quant/calibration/ChannelMeter.h"
#include "quant/calibration/Histogram.h"
#include "quant/calibration/Meter.h"

#include <llvm/ADT/StringMap.h>

#include <deque>

namespace dlac::quant {

class Calibrator {
public:
  /// The graph of the samples that follow, which must outlive them. It has been through the common
  /// passes and absorbQuantization(). Its sizes may differ from the last one's.
  void useGraph(const Graph &graph);
  void addSample(ArrayRef<Tensor> inputs, int threads = 0);

  CalibrationTable table(const RangeOptions &options) const;

private:
  struct Record {
    std::string key;
    Histogram histogram;
    /// The largest score is what a classifier is asked for, so it is never clipped.
    bool keepsExtremes = false;
    Meter meter;
    /// Decided at the first sample.
    std::optional<bool> measuresAxes;
    ChannelMeter channels;

    void observe(const Value &value, const Tensor &tensor, std::optional<int64_t> channelAxis);
  };

  Record &recordOf(const std::string &key);
  void observeMeans(const Node &norm, const Tensor &operand);

  const Graph *graph_ = nullptr;
  ChannelAxes axes_;
  llvm::DenseMap<const Value *, Record *> recordsByValue_;
  std::deque<Record> records_;
  llvm::StringMap<Record *> recordsByKey_;
  int64_t sampleCount_ = 0;
};

} // namespace dlac::quant
