#include "targets/nvdla/export/registers/Fields.h"

#include <llvm/ADT/SmallString.h>

namespace dlac::nvdla::exporter {

void Fields::add(const llvm::Twine &name, Word word) {
  llvm::SmallString<48> buffer;
  writes.push_back({registerOf(block_, name.toStringRef(buffer)), word});
}

void Fields::set(const llvm::Twine &name, uint32_t number) {
  add(name, {.number = number});
}

void Fields::setAddress(const llvm::Twine &stem, Place place, StringRef suffix) {
  add(stem + "_LOW" + suffix, {Word::Kind::AddressLow, place.region, place.offset});
  if (config.addressBits > 32)
    add(stem + "_HIGH" + suffix, {Word::Kind::AddressHigh, place.region});
}

void Fields::setCube(const llvm::Twine &name, const DataCube &cube) {
  setAddress(name + "_BASE_ADDR", placeOf(cube));
  set(name + "_LINE_STRIDE", cube.lineStride);
  set(name + "_SURFACE_STRIDE", cube.surfStride);
}

Place Fields::placeOf(int16_t position, uint32_t offset, Location location) const {
  const std::vector<uint16_t> &addresses = loadable_.tasks[task_].addresses;
  if (position < 0 || size_t(position) >= addresses.size())
    refuse("it names address ", position, ", but the task has ", addresses.size());
  const Address &address = loadable_.addresses[addresses[position]];
  const Place place = memories_.placeOf(address.memory, address.offset + offset);
  if ((place.region == Region::Sram) != (location == Location::Sram))
    refuse("it looks for memory ", address.memory, " in ", name(location),
           ", but the loadable puts that in ", name(loadable_.memories[address.memory].domain));
  return place;
}

} // namespace dlac::nvdla::exporter
