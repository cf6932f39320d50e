// What the formats that are FlatBuffers files share.
#pragma once

#include "ir/Type.h"

#include <flatbuffers/flatbuffers.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/MathExtras.h>

namespace dlac::importer {

/// An absent string is empty, and so is an absent list.
inline StringRef stringOf(const flatbuffers::String *string) {
  return string ? StringRef(string->c_str(), string->size()) : "";
}

template <class T>
std::vector<T> elementsOf(const flatbuffers::Vector<T> *list) {
  // The verifier does not check that 64-bit elements are aligned.
  std::vector<T> copy(list ? list->size() : 0);
  if (!copy.empty())
    std::memcpy(copy.data(), list->Data(), copy.size() * sizeof(T));
  return copy;
}

template <class T>
Ints integersOf(const flatbuffers::Vector<T> *list) {
  const std::vector<T> elements = elementsOf(list);
  return Ints(elements.begin(), elements.end());
}

/// Appends a finished buffer, aligned, and returns where its root table starts.
inline size_t appendTable(std::string &bytes, const flatbuffers::FlatBufferBuilder &builder) {
  const size_t start = llvm::alignTo(bytes.size(), sizeof(int64_t));
  bytes.resize(start);
  bytes.append(reinterpret_cast<const char *>(builder.GetBufferPointer()), builder.GetSize());
  return start + llvm::support::endian::read32le(builder.GetBufferPointer());
}

} // namespace dlac::importer
