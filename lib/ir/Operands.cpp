#include "ir/Graph.h"

namespace dlac {
namespace {

[[noreturn]] void refuseOperand(const Operands &in, size_t index, StringRef wanted) {
  const std::string &name = in.values[index]->name;
  refuse("operand ", name.empty() ? text(index) : quoted(name), " is ", in[index], ", but ",
         wanted);
}

} // namespace

const TensorType &Operands::operator[](size_t index) const {
  if (!has(index))
    refuse("operand ", index, " is missing");
  return values[index]->type();
}

void Operands::expectCount(size_t least, size_t most) const {
  if (size() < least || size() > most)
    refuse("it has ", size(), " operands, but takes ",
           least == most    ? text(least)
           : size() < least ? text("at least ", least)
                            : text("at most ", most));
}

void Operands::expectRank(size_t index, int64_t rank) const {
  if ((*this)[index].rank() != rank)
    refuseOperand(*this, index, text("its shape must have rank ", rank));
}

void Operands::expectAxis(size_t index, int64_t axis) const {
  if (axis < 0 || axis >= (*this)[index].rank())
    refuseOperand(*this, index, text("it needs an axis ", axis));
}

void Operands::expectAxes(size_t index, ArrayRef<int64_t> axes) const {
  for (const int64_t axis : axes)
    expectAxis(index, axis);
  if (std::adjacent_find(axes.begin(), axes.end(), std::greater_equal()) != axes.end())
    refuse("the axes ", joined(axes), " are not distinct and rising");
}

void Operands::expectType(size_t index, const TensorType &type) const {
  if ((*this)[index] != type)
    refuseOperand(*this, index, text("its type and shape must be ", type));
}

void Operands::expectElement(size_t index, ElementType element) const {
  if ((*this)[index].element != element)
    refuseOperand(*this, index, text("its element type must be ", element));
}

void Operands::expectFloat(size_t index) const {
  const ElementType element = (*this)[index].element;
  if (!isFloat(element) || isStorageOnly(element))
    refuseOperand(*this, index, "its element type must be f32 or f64");
}

void Operands::expectArithmetic(size_t index) const {
  if (isStorageOnly((*this)[index].element))
    refuseOperand(*this, index, "that type must be cast before arithmetic");
}

void Operands::expectIndices(size_t index) const {
  const ElementType element = (*this)[index].element;
  if (element != ElementType::I32 && element != ElementType::I64)
    refuseOperand(*this, index, "its element type must be i32 or i64");
}

} // namespace dlac
