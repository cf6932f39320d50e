// The inputs of a network, in each of the ways that a prototxt gives them.
#pragma once

#include "frontend/caffe/graph/Net.h"

namespace dlac::importer::caffe {

/// Whether its tops come from outside: an Input, a layer that reads data, or random DummyData.
bool givesInputs(const Layer &layer);

/// From the net's own `input` fields.
std::vector<NetInput> declaredInputs(Fields net);
/// One for each top. A layer that reads a data set gives one picture, whatever its batch size.
std::vector<NetInput> inputsOf(const Layer &layer);

/// The shape of a DummyData's top.
Ints dummyShape(const Layer &layer, size_t top);

/// Whether the layer takes a mean off its pictures or scales them, before they are its top.
bool normalizesPictures(const Layer &layer);

/// A float port, open along each axis whose size is not positive.
ModelPort portOf(const std::string &name, std::optional<Ints> sizes = {});

/// A list has one entry for all of `count` things, or one for each.
template <class List>
auto entryFor(const List &list, size_t index, size_t count, StringRef field) {
  if (list.size() != 1 && list.size() != count)
    refuse("it has ", list.size(), " of '", field, "', but needs 1",
           count > 1 ? text(" or ", count) : "");
  return list[list.size() == 1 ? 0 : index];
}

} // namespace dlac::importer::caffe
