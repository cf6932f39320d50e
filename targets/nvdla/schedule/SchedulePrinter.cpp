#include "targets/nvdla/schedule/Schedule.h"

namespace dlac::nvdla::backend {
namespace {

/// As ranges of channels, rows and columns if it is a box of its owner. Else as a byte offset, a
/// size, and the strides of surfaces and rows.
std::string printCube(const Network &network, const Cube &cube) {
  const std::string owner = text(cube.memory == Location::Dram ? "dram " : "sram ",
                                 cube.owner ? text("%", cube.owner->id) : "staging");
  if (Feature *feature = cube.owner) {
    const Cube whole = cubeOf(network, feature->whole());
    const int64_t lines = cube.offsetBytes / whole.lineBytes, row = lines % feature->storedHeight;
    const int64_t channel =
        lines / feature->storedHeight * network.hardware.at(feature->precision).atomLanes();
    const int64_t column =
        cube.offsetBytes % whole.lineBytes /
        (feature->pixels ? feature->pixels->bytes() : network.hardware.atomBytes());
    if ((cube.height == 1 || cube.lineBytes == whole.lineBytes) &&
        (cube.surfaces == 1 || cube.surfaceBytes == whole.surfaceBytes) &&
        row + cube.height <= feature->storedHeight && column + cube.width <= feature->storedWidth)
      return text(owner, "[", channel, ":", channel + cube.channels, ",", row, ":",
                  row + cube.height, ",", column, ":", column + cube.width, "]",
                  feature->heldRows > 0 ? text(" from row ", cube.firstHeldRow) : "");
  }
  return text(owner, "+", cube.offsetBytes, "[", cube.channels, "x", cube.height, "x", cube.width,
              " by ", cube.surfaceBytes, ",", cube.lineBytes, "]");
}

std::string printWeights(Span sramBytes) {
  return text("sram weights[", sramBytes.begin, ":", sramBytes.end(), "]");
}

} // namespace

std::string printSchedule(const Network &network, const Schedule &schedule) {
  static constexpr const char *kKinds[] = {"conv", "stream", "copy", "softmax", "slide"};
  std::string lines =
      text("// schedule: ", schedule.tiles.size(), " tiles, ", schedule.cycles(), " cycles, ",
           schedule.stagingBytes, " bytes of staging",
           schedule.sramBytes > 0 ? text(", ", schedule.sramBytes, " bytes of SRAM\n") : "\n");
  for (const Tile &tile : schedule.tiles) {
    if (tile.startsPass)
      lines += text("// pass of ", tile.layer->name, ": ", summarize(*tile.layer), "\n");
    lines += text("//   ", &tile - schedule.tiles.data(), ": ");
    if (tile.kind == Tile::Kind::Prefetch) {
      lines += text(printWeights(tile.sramWeights), " = prefetch(", tile.layer->name, ") {",
                    tile.cycles, " cycles}\n");
      continue;
    }
    lines += text(printCube(network, tile.output), " = ", kKinds[size_t(tile.kind)], "(",
                  printCube(network, tile.input));
    for (const Cube &operand : tile.operands)
      lines += text(", ", printCube(network, operand));
    if (tile.weights)
      lines += text(", weights ", printCube(network, *tile.weights));
    if (tile.sramWeights.size > 0)
      lines += text(", ", printWeights(tile.sramWeights));
    lines += ") {";
    if (const ConvBufferUse &buffer = tile.buffer; tile.kind == Tile::Kind::Convolution)
      lines += text("banks ", buffer.dataBanks, "+", buffer.weightBanks, ", ", buffer.sliceEntries,
                    " entries a slice, ", buffer.reusesWeights ? "reuses" : "fetches",
                    buffer.keepsWeights ? " and keeps" : "", " weights, ",
                    buffer.reusesInput ? "reuses its input, " : "",
                    buffer.keepsInput ? "keeps its input, " : "");
    lines += text(tile.cycles, " cycles}\n");
  }
  return lines;
}

} // namespace dlac::nvdla::backend
