#pragma once

#include "dlac/HostTensor.h"

#include <map>
#include <optional>
#include <string>

namespace dlac {

/// One size, or the bounds of a size that is known only at run time.
struct SizeRange {
  SizeRange(int64_t size = 0) : least(size), most(size) {}
  SizeRange(int64_t least, int64_t most) : least(least), most(most) {}

  int64_t least;
  int64_t most;
};

/// How a model is compiled and run. Each member is the option of `dlac` that has its name.
struct ModelOptions {
  /// "nvdla", "c", "reference", or the name of a registered target.
  std::string target = "nvdla";
  /// "none" or "c".
  std::string fallback = "none";
  /// One of NVIDIA's names, such as "nv_small", or the path of a .spec or JSON file.
  std::string config = "nv_full";
  /// "fp16", "int8", or empty for the target's choice.
  std::string precision = {};
  /// The path of a table that calibrate() wrote.
  std::string calibration = {};
  /// "nchw", "nhwc", or empty for the model's own. It changes the compiled files' interface only:
  /// a Session always takes and gives the model's layout.
  std::string ioLayout = {};

  std::map<std::string, std::vector<int64_t>> inputShapes = {};
  std::map<std::string, SizeRange> dims = {};
  /// Inputs that become constants.
  std::map<std::string, HostTensor> constants = {};

  /// The target's own options, without their dashes: {"optimize", "size"}. A flag is "on".
  std::map<std::string, std::string> targetOptions = {};

  /// 0 for as many as there are CPUs.
  int threads = 0;
  /// The words of a command that runs the compiled model elsewhere, such as on a board.
  std::vector<std::string> runner = {};
  /// The relative L2 error that a Session in fp16 or int8, and verify(), allow against the float
  /// model, in place of the usual bound. With infinity a Session checks nothing.
  std::optional<double> tolerance = {};

  /// The weights of a .prototxt, or empty for those beside it.
  std::string caffemodel = {};
  /// Of the random numbers that the model draws. Each run of a Session draws new ones.
  uint64_t seed = 0;
  /// The largest size that the model may compute from its data, or 0 for no such bound.
  int64_t maxDataDim = 0;
};

} // namespace dlac
