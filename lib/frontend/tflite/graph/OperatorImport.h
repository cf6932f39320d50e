// What a rule sees of the operator that it imports.
#pragma once

#include "frontend/common/Emitter.h"
#include "frontend/tflite/graph/Scope.h"
#include "ir/ops/integer/FixedPoint.h"

namespace dlac::importer::tflite {

/// A tensor's value, and what the file says about it.
struct Operand {
  Value *value = nullptr;
  const TensorInfo *info = nullptr;

  explicit operator bool() const { return value != nullptr; }
};

/// The one scale and zero point of a tensor. Refuses one that has none, or many.
Encoding encodingOf(const TensorInfo &tensor);

/// The NCHW image of which the value is the NHWC form, or null.
Value *channelsFirstSource(const Value *x);

class OperatorImport : public Emitter {
public:
  OperatorImport(Scope &scope, const Operator &op, Origin origin)
      : Emitter(scope.resolver().graph(), origin), scope_(scope), op_(op),
        origin_(std::move(origin)) {}

  Scope &scope() const { return scope_; }
  const Operator &op() const { return op_; }
  const Origin &origin() const { return origin_; }

  /// An absent one is null.
  Values &operands() { return operands_; }
  bool has(size_t index) const { return index < operands_.size() && operands_[index]; }
  /// These two refuse an absent operand.
  Value *input(size_t index = 0) const;
  const TensorInfo &info(size_t index = 0) const;
  /// Empty if it is absent.
  Operand optional(size_t index) const { return has(index) ? operand(index) : Operand(); }
  Operand operand(size_t index) const { return {input(index), &info(index)}; }
  Values allInputs() const;
  const TensorInfo &resultInfo(size_t index = 0) const;
  ElementType resultElement(size_t index = 0) const { return resultInfo(index).element(); }

  /// Whether the operand is i8, u8 or i16, and has a scale.
  bool isQuantized(size_t index = 0) const;
  Encoding encoding(size_t index = 0) const { return encodingOf(info(index)); }
  Encoding resultEncoding() const { return encodingOf(resultInfo()); }

  /// The contents of an operand that decides a shape. These refuse one that only the run knows.
  Shape sizes(size_t index) const { return scope_.resolver().sizes(input(index)); }
  Ints integers(size_t index) const { return toInts(sizes(index)); }
  Dim size(size_t index) const;
  bool knowsSizes(size_t index) const { return scope_.resolver().isKnown(input(index)); }
  /// A constant in place of a value that follows from the model alone.
  Value *folded(Value *x);

  /// As LiteRT, it takes options of another kind as absent.
  template <class T>
  bool hasOptions() const {
    return op_.stored->options() &&
           op_.stored->options_type() == schema::OptionsTraits<T>::enum_value;
  }
  /// Absent options have their defaults.
  template <class T>
  const T &options() const {
    return *static_cast<const T *>(hasOptions<T>() ? op_.stored->options() : emptyTable());
  }

  /// From the channels last to the channels second, and back.
  Value *channelsFirst(Value *x);
  Value *channelsLast(Value *x) { return moveAxis(x, 1, x->rank() - 1); }

private:
  static const void *emptyTable();

  Scope &scope_;
  const Operator &op_;
  Origin origin_;
  Values operands_;
};

} // namespace dlac::importer::tflite
