#include "api/Conversions.h"

namespace dlac {

HostTensor::HostTensor(ElementType element, std::vector<int64_t> shape)
    : element_(element), shape_(std::move(shape)) {
  const auto storage = std::make_shared<Tensor>(unpackedType(element_), shape_);
  data_ = {storage, reinterpret_cast<std::byte *>(storage->mutableBytes().data())};
  sizeBytes_ = storage->bytes().size();
}

HostTensor HostTensor::clone() const {
  HostTensor copy;
  copyInto(viewOf(*this), copy);
  return copy;
}

void HostTensor::resize(const std::vector<int64_t> &shape) {
  if (shape != shape_)
    *this = HostTensor(element_, shape);
}

void HostTensor::checkElement(ElementType wanted) const {
  if (wanted != element_)
    refuse("a tensor of ", element_, " cannot be read as ", wanted);
}

} // namespace dlac
