// The NVDLA target's options.
#pragma once

#include "target/Target.h"
#include "targets/nvdla/ir/Network.h"

#include <bitset>

namespace dlac::nvdla::backend {

/// Each has a switch, so that a fault on new hardware can be bisected.
enum class Optimization {
  FuseSteps,
  InPlace,
  ReuseMemory,
  WeightReuse,
  Overlap,
  Schedule,
  FusePooling,
  ImageMode,
  PostExtension,
  Compression,
  RowSkip,
  ZeroStride,
  SplitChannels,
  Winograd,
  DataReuse,
  Pipeline,
  NarrowTiles,
  PackTail,
  MergeSums,
  PoolRows,
  StackRows,
  Cascade,
  Prefetch,
  EngineSoftmax,
  Equalize,
  BiasCorrection,
  CarryRemainders,
  Count,
};

struct Settings {
  Hardware hardware;
  /// As the user gave it: a name or a path.
  std::string configName;
  DescriptorLayout descriptors = DescriptorLayout::Y2019;
  std::bitset<size_t(Optimization::Count)> optimizations;
  /// Whether images must stay features, and the pixels that they must be, if the user chose.
  bool featureInputs = false;
  std::optional<ImageInput> pixels;
  /// Whether int8 ports have the table's scale and no zero point.
  bool hasSymmetricPorts = false;
  /// Of a subgraph: the inputs that are the model's images, each with the axis of its channels.
  std::optional<std::map<size_t, int64_t>> imageChannelAxes;
  /// Nodes, operators and results that stay in fp16 when the rest is int8.
  std::vector<std::string> fp16Layers;
  /// For bare-metal code, the C target's --name and --main.
  std::string name = "model";
  bool hasMain = false;

  bool uses(Optimization optimization) const { return optimizations[size_t(optimization)]; }
};

std::vector<TargetOption> nvdlaOptions();
/// Refuses values that make no sense.
Settings readSettings(const CompileOptions &options);

} // namespace dlac::nvdla::backend
