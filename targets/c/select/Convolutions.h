// Lowers convolutions and GEMMs whose weights are known, as floats or as bytes.
#pragma once

#include "targets/c/ir/Cpu.h"
#include "targets/c/select/Accuracy.h"
#include "targets/c/select/Nhwc.h"

namespace dlac::tuned {

/// Whether the node is a ConvOp or a ConvTransposeOp that can be lowered.
bool isTunedConvolution(const Node &node);

/// The epilogue holds the node's bias.
View addConv(Builder &builder, const Node &node, const Epilogue &epilogue, const Accuracy &accuracy,
             const CpuModel &cpuModel);

/// Multiplies the rows by the known matrix of a MatMulOp.
View addGemm(Builder &builder, const Node &node, View rows, const Epilogue &epilogue,
             const Accuracy &accuracy, const CpuModel &cpuModel);

} // namespace dlac::tuned
